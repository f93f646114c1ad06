// A failed check names its loop or its arrays, with the numbers.
// RUN: SCOPTILE_OPTIONS='trace;trial=off' %same %s -g 2>&1 | FileCheck %s
// CHECK: columns at {{.*}}: fast 1, original 3
// CHECK-DAG: failed 1: loop `{{[ij]}}` ran {{[23]}} times{{.*}}; this version needs
// CHECK-DAG: failed 1: a subscript would have left its row{{.*}}, with {{.*}}`pitch` = 7
// CHECK-DAG: failed 1: `{{a` and `b|b` and `a}}` overlapped by 80 bytes

// The option changes no verdict, also not that of a caller into which the nest is inlined.
// RUN: verdicts() { SCOPTILE_OPTIONS=$1 %clang -O2 -mllvm -inline-threshold=3000 -c %s -o /dev/null -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile 2> $2; }
// RUN: verdicts '' %t.plain && verdicts trace %t.traced && diff %t.plain %t.traced
// RUN: grep 'it holds a nest that has a fast version already' %t.plain
#include "../optimize/Inputs/check.h"

void columns(long n, long m, long pitch, double *b, const double *a) {
  for (long j = 0; j < n; j++)
    for (long i = 1; i < m; i++) b[i * pitch + j] = b[(i - 1) * pitch + j] / a[i * pitch + j];
}

void repeated(int times, long n, double *b, const double *a) {
  for (int t = 0; t < times; t++) columns(n, n, n, b, a);
}

int main(void) {
  void (*volatile call)(long, long, long, double *, const double *) = columns;
  double *a = doubles(3 * 200 * 200);
  call(200, 200, 200, a, a + 200 * 200);
  call(2, 3, 200, a, a + 200 * 200);
  call(200, 200, 7, a, a + 200 * 200);
  call(200, 200, 200, a, a + 200 * 199 - 10);
  digest(a, 8 * 200 * 200);
}
