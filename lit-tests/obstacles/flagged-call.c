// A call under a flag that the nest does not change goes into the guard.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: logged at {{.*}}: fast 1, original 1
//
// The nest that a flag's loop holds keeps its own fast version, which runs with the flag set too.
// CHECK-DAG: scoptile: steps at {{.*}}: fast 3, original 0
//
// A nest that sets the flag has to make the call.
// CHECK-DAG: scoptile: by_pointer at {{.*}}: fast 1, original 1
#include "../optimize/Inputs/check.h"

int chatty;

NOINLINE void logged(int n, double *a) {
  for (int j = 0; j < n; j++) {
    if (chatty) printf("%g\n", a[j]);
    for (int i = 1; i < n; i++) a[i * n + j] += a[(i - 1) * n + j];
  }
}

NOINLINE void steps(int n, int count, double *a) {
  for (int t = 0; t < count; t++) {
    if (chatty) printf("%g\n", a[t]);
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) a[i * n + j] *= 0.5;
  }
}

NOINLINE void by_pointer(int n, int *a, const int *flag) {
  for (int j = 0; j < n; j++) {
    if (*flag) printf("column %d\n", j);
    for (int i = 0; i < n; i++) a[i * n + j] += 1;
  }
}

int main(void) {
  int n = opaque(37), *counts = calloc(n * n + 1, sizeof *counts);
  double *a = doubles(n * n);
  logged(n, a);
  chatty = 1;
  logged(n, a);
  steps(n, opaque(3), a);
  digest(a, 8 * n * n);
  by_pointer(n, counts, counts + n * n);
  counts[5] = 0;
  by_pointer(n, counts, counts + 5);
  digest(counts, 4 * n * n);
}
