// Where nothing is transformed, the object file is the plain build's.
// RUN: %clang -O3 -g -c %s -o %t.plain.o
// RUN: SCOPTILE_OPTIONS=only=nothing %clang -O3 -g -fpass-plugin=%plugin -c %s -o %t.none.o
// RUN: cmp %t.plain.o %t.none.o
// RUN: SCOPTILE_OPTIONS='skip=kernel;dispatch=off' %clang -O3 -g -fpass-plugin=%plugin -Rpass-missed=scoptile -c %s -o %t.left.o 2>&1 | FileCheck %s
// RUN: %clang -O3 -g -Rpass-missed=scoptile -c %s -o %t.remarks.o
// RUN: cmp %t.remarks.o %t.left.o
// RUN: %clang -O3 -g -fpass-plugin=%plugin -c %s -o %t.changed.o
// RUN: not cmp %t.plain.o %t.changed.o
// CHECK: remark: loop nest left as it is: it is bound by memory, and the best other order would be
void in_order(long n, double a[n][n], double b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) a[i][j] += b[i][j];
}

void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i][j] += b[i][j];
}
