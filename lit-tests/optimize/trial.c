// A nest that is called often runs both versions at some time, with the same bits. Which wins is not tested.
// RUN: SCOPTILE_OPTIONS=trace %same %s -g -march=native 2>&1 | FileCheck %s --check-prefix=BOTH
// BOTH: fast {{[1-9][0-9]*}}, original {{[1-9][0-9]*$}}

// RUN: %clang -O2 -march=haswell -fpass-plugin=%plugin -S %s -o - | FileCheck %s --check-prefix=TIMED
// TIMED: rdtsc

// There is no trial if the user turns it off, or if the versions may differ in their bits.
// DEFINE: %{untimed} = -O2 -march=haswell -fpass-plugin=%plugin -S %s -o - | FileCheck %s --check-prefix=UNTIMED
// RUN: SCOPTILE_OPTIONS=trial=off %clang %{untimed}
// RUN: SCOPTILE_OPTIONS=contract=free %clang %{untimed}
// RUN: %clang -ffast-math %{untimed}
// RUN: %clang -freciprocal-math %{untimed}
// UNTIMED-NOT: rdtsc
// UNTIMED: scoptile.fast
// UNTIMED-NOT: rdtsc
#include "Inputs/check.h"

NOINLINE void by_columns(long n, const double *a, double *c) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) c[i * n + j] = 0.5 * c[i * n + j] + a[i * n + j];
}

int main(void) {
  long n = opaque(64);
  double *a = doubles(n * n), *c = doubles(n * n);
  for (long call = 0; call < 400000; call++) by_columns(n, a, c);
  digest(c, 8 * n * n);
}
