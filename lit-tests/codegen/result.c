// A value that is used after the nest comes back from the fast version.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -g -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: fast 1, original 0
#include "../optimize/Inputs/check.h"

NOINLINE long kernel(long n, long a[n][n]) {
  long most = 0;
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) most = a[i][j] > most ? a[i][j] : most;
  return most;
}

int main(void) {
  long n = opaque(203);
  void *a = doubles(n * n);
  printf("%ld\n", kernel(n, a));
  digest(a, 8 * n * n);
}
