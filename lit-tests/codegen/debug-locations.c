// The fast version keeps the lines of the statements, under a subprogram of its own.
// RUN: %clang -O2 -g -fpass-plugin=%plugin -S -emit-llvm %s -o - | opt -passes=verify -S | FileCheck %s
// CHECK: define internal {{.*}}@kernel.scoptile.fast({{.*}} !dbg ![[OWN:[0-9]+]]
// CHECK: fadd {{.*}} !dbg ![[SUM:[0-9]+]]
// CHECK: ![[OWN]] = distinct !DISubprogram(name: "kernel.scoptile.fast"
// CHECK: ![[SUM]] = !DILocation(line: [[@LINE+3]],
void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i][j] += b[i][j];
}
