// Options in the source hold for their function alone, also where it is inlined.
// RUN: rm -rf %t && split-file %s %t && cd %t
// RUN: SCOPTILE_OPTIONS=force %same src/app.cpp -I %S/../optimize/Inputs -Rpass=scoptile 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='app.cpp:6:' --implicit-check-not=threads
// CHECK-DAG: app.cpp:7:{{.*}} tiled the loop at line 7 by 24
// CHECK-DAG: app.cpp:8:{{.*}} transformed: permute
// CHECK-DAG: app.cpp:9:{{.*}} tiled the loop at line 9 by 48

// RUN: %clang -O2 -fpass-plugin=%plugin -c threads.c -o threads.o && llvm-nm threads.o | grep GOMP_parallel

// RUN: %clangxx -O2 -fopenmp -fpass-plugin=%plugin -c inner.cpp -Rpass=scoptile 2>&1 | count 0
// RUN: %clangxx -O2 -fopenmp -fpass-plugin=%plugin -c inner.cpp -Rpass=scoptile -DSKIP= 2>&1 | grep -c transformed | grep 2

// RUN: refuses() { ! %clang -O2 -fpass-plugin=%plugin -c bad.c "${@:2}" 2> text && grep "$1" text; }
// RUN: refuses "bad.c:1: 'trace' is no option for one function" -DOPTIONS='"scoptile: trace"'
// RUN: refuses "bad.c:1: bad value '0' for option 'tile-sizes'" -DOPTIONS='"scoptile:tile-sizes=0"'
// RUN: %clang -O2 -fpass-plugin=%plugin -c bad.c -DOPTIONS='"for another tool"'

//--- src/app.cpp
#include "check.h"
#define COLUMNS(name) \
  void name(int n, double (*a)[64]) { \
    for (int j = 1; j < n; j++) for (int i = 1; i < n; i++) a[i][j] += a[i - 1][j] / 3 + a[i][j - 1] / 5; \
  }
[[clang::annotate("scoptile: skip")]] static inline COLUMNS(skipped)
[[clang::annotate("scoptile: contract=free; tile-sizes=24x24")]] static COLUMNS(tiled)
[[clang::annotate("scoptile: script=order.py")]] NOINLINE COLUMNS(scripted)
NOINLINE COLUMNS(usual)

int main() {
  auto *a = static_cast<double (*)[64]>(doubles(64 * 64));
  skipped(opaque(60), a), tiled(opaque(61), a), scripted(opaque(62), a), usual(opaque(63), a);
  digest(a, 8 * 64 * 64);
}

//--- src/order.py
procedure("scripted")
loop(0)
permute([2, 1])

//--- threads.c
__attribute__((annotate("scoptile: parallel"))) void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

//--- inner.cpp
#ifndef SKIP
#define SKIP [[clang::annotate("scoptile: skip")]]
#endif
#define COLUMNS for (int j = 0; j < 500; j++) for (int i = 1; i < 500; i++) a[i][j] /= a[i - 1][j];
void later(void (*)(double (*)[512]));
SKIP void outer(double (*a)[512]) {
  later([](double (*a)[512]) { COLUMNS });
#pragma omp parallel firstprivate(a)
  { COLUMNS }
}

//--- bad.c
__attribute__((annotate(OPTIONS))) void f(void) {}
