// Helpers that are too large for LLVM's inliner are taken into the model, and round as they do on their own.
// RUN: SCOPTILE_OPTIONS='force;trace;dispatch=off' %same %s -g 2>&1 | FileCheck %s --implicit-check-not='scoptile: calls_{{.*}}: fast {{[1-9]}}'
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -march=native 2>&1 | FileCheck %s --implicit-check-not='scoptile: calls_{{.*}}: fast {{[1-9]}}'
#include "../optimize/Inputs/check.h"

#define STEP(k) r[k] = (r[k] + r[(k + 1) % 20]) / (r[(k + 7) % 20] + 1) + 0.25;
#define FIVE(k) STEP(k) STEP(k + 1) STEP(k + 2) STEP(k + 3) STEP(k + 4)
#define BULK FIVE(0) FIVE(5) FIVE(10) FIVE(15)
#define KERNEL(name) NOINLINE void name(int n, int m, double (*cells)[4][32])
#define CELLS for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)

// With constant factors, LLVM would round the product or the whole in another way.
void multiply_add(double *r, double first, double second) {
  BULK
  r[20] = first * second + r[0];
  r[21] = first * second - 0.07;
}

// CHECK-DAG: scoptile: constants at {{.*}}: fast 1, original 0
KERNEL(constants) { CELLS multiply_add(cells[i][j], 0.1, 0.7); }

void remember(double *r) {
  static double last = 1;
  BULK
  r[20] = last;
  last = r[3];
}

// CHECK-DAG: scoptile: static_local at {{.*}}: fast 1, original 0
KERNEL(static_local) { CELLS remember(cells[i][j]); }

struct six {
  double at[6];
};

// Each call changes its own copy.
void change_copy(double *r, struct six copy) {
  BULK
  copy.at[(int)r[0] & 3] += r[1];
  r[20] = copy.at[0] + copy.at[1];
}

// CHECK-DAG: scoptile: by_value at {{.*}}: fast 1, original 0
KERNEL(by_value) { CELLS change_copy(cells[i][j], *(struct six *)cells[n]); }

// The linker may choose another body.
__attribute__((weak)) void replaceable(double *r) { BULK }
KERNEL(calls_weak) { CELLS replaceable(cells[i][j]); }

NOINLINE void kept_apart(double *r) { BULK }
KERNEL(calls_noinline) { CELLS kept_apart(cells[i][j]); }

int main(void) {
  int n = opaque(11), m = opaque(3), count = (n + 1) * 4 * 32;
  void *cells = doubles(count);
#define RUN(kernel) (kernel(n, m, cells), digest(cells, 8 * count))
  RUN(constants);
  RUN(static_local);
  remember(cells);
  RUN(by_value);
  RUN(calls_weak);
  RUN(calls_noinline);
}
