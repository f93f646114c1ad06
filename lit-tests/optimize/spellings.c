// Spellings that the normal form takes in, each also with sizes for which its guess is false.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -g 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS=trial=off %same %s -O3 -march=native
#include "Inputs/check.h"

// CHECK-DAG: unrolled at {{.*}}: fast 3, original 0
NOINLINE void unrolled(size_t n, size_t m, const double *a, const double *x, double *y) {
  for (size_t i = 0; i < n; i++) {
    double sum = 0;
    size_t j = 0;
    for (; j + 3 <= m; j += 3) {
      sum += a[i * m + j] * x[j];
      sum += a[i * m + j + 1] * x[j + 1];
      sum += a[i * m + j + 2] * x[j + 2];
    }
    for (; j < m; j++) sum += a[i * m + j] * x[j];
    y[i] += sum;
  }
}

// The columns are equally long only if `size` is a multiple of `m`.
// CHECK-DAG: by_rows at {{.*}}: fast 1, original 1
NOINLINE void by_rows(long size, long m, const double *a, double *c) {
  for (long j = 0; j < m; j++)
    for (long at = j; at < size; at += m) c[at] += a[at] * (j + 1);
}

// A negative odd width rounds towards zero, which the guess does not allow for.
// CHECK-DAG: bordered at {{.*}}: fast 2, original 1
NOINLINE void bordered(int n, int width, const double *a, double *c) {
  int r = width / 2;
  for (int y = 8; y < n - 8; y++)
    for (int x = 8; x < n - 8; x++)
      if (y >= r + 8 && x >= r + 8 && x < n - r - 8) c[x * n + y] += a[(y - r) * n + x + r];
}

// CHECK-DAG: solve at {{.*}}: fast 1, original 0
NOINLINE void solve(long n, long m, const double *l, double *x) {
  for (long side = 0; side < m; side++)
    for (long i = 0; i < n; i++) {
      double sum = x[i * m + side];
      for (long k = 0; k < i; k++) sum -= l[i * n + k] * x[k * m + side];
      x[i * m + side] = sum / (n * l[i * n + i]);
    }
}

// The old value of the element is needed after the sum, so the sum cannot take its place.
// CHECK-DAG: blend at {{.*}}: fast 1, original 0
NOINLINE void blend(long n, long m, const double *l, double *x) {
  for (long side = 0; side < m; side++)
    for (long i = 0; i < n; i++) {
      double sum = 0;
      for (long k = 0; k < i; k++) sum += l[i * n + k] * x[k * m + side];
      x[i * m + side] = sum / n + x[i * m + side];
    }
}

// One version is for a step of 1, and one for all others.
// CHECK-DAG: sampled at {{.*}}: fast 2, original 0
NOINLINE void sampled(long n, long k, long step, long pitch, const double *in, const double *taps, double *out) {
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++) {
      double sum = 0;
      for (long v = 0; v < k; v++)
        for (long u = 0; u < k; u++) sum += in[(y * step + v) * pitch + x * step + u] * taps[v * k + u];
      out[y * n + x] += sum;
    }
}

// RUN: %clang -O3 -march=haswell -fpass-plugin=%plugin -Rpass=scoptile -c %s -o %t.o 2>&1 | FileCheck %s --check-prefix=PLAN
// PLAN: separated each tile's bulk
// PLAN: specialised on a step of 1; {{.*}}{{vectorised|interchanged}}

int main(void) {
  long n = opaque(131), size = n * n;
  double *a = doubles(size), *b = doubles(size), *c = doubles(size);
  for (long m = n - 2; m <= n; m++) unrolled(n, m, a, b, c);
  by_rows(size, n, a, c), by_rows(size - 5, n, a, c);
  bordered(n, opaque(5), a, c), bordered(n, opaque(6), a, c), bordered(n, opaque(-3), a, c);
  digest(c, 8 * size);
  solve(n, n - 20, a, b);
  digest(b, 8 * size);
  blend(n, n - 20, a, c);
  sampled(opaque(100), opaque(4), opaque(1), n, a, b, c), sampled(opaque(60), opaque(4), opaque(2), n, a, b, c);
  digest(c, 8 * size);
}
