// A file may give its own statics the names of what generated code calls. This catches generated
// code that binds to one: a function traps, and a variable cannot be run.
// DEFINE: %{check} = -w 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS=trace %same %s %{check}
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s %{check}
// RUN: SCOPTILE_OPTIONS=trace %same %s -DVARIABLES %{check}
// CHECK-DAG: scoptile: product{{.*}}: fast 2, original 0
// CHECK-DAG: scoptile: roots{{.*}}: fast 1, original 0
#include "Inputs/product.h"
int printf(const char *, ...);
double sqrt(double);

#ifdef VARIABLES
#define OWN(name) __attribute__((used)) static int name = 1;
#else
#define OWN(name) __attribute__((used)) static void name(void) { __builtin_trap(); }
#endif
OWN(mmap) OWN(mmap64) OWN(munmap) OWN(madvise) OWN(malloc) OWN(aligned_alloc) OWN(free) OWN(qsort)
OWN(memset) OWN(memmove) OWN(__errno_location)
OWN(write) OWN(dprintf) OWN(fprintf) OWN(snprintf) OWN(atexit) OWN(abort)

enum { N = 400 };
double a[N * N], b[N * N], c[N * N];

NOINLINE void product(int n, double *c, double *a, double *b) { PRODUCT(n, c, a, b) }

NOINLINE void roots(int n, double *c, double *a, double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sqrt(sum);
    }
}

int main(void) {
  volatile int n = N;
  fill(a, N * N, 0), fill(b, N * N, 1);
  roots(n, c, a, b), product(n, c, a, b), product(n / 4, c, a, b);
  printf("%llx\n", hash(c, N * N));
}
