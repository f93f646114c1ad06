// Scattered lanes are loaded one by one, which is faster than the gathers of x86.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;only=kernel' %clang -O3 -march=icelake-server -fpass-plugin=%plugin -S %s -o - \
// RUN:   | FileCheck %s --check-prefix=ASM
// CHECK: kernel{{.*}} fast 1, original 0
// ASM: {{^}}kernel.scoptile{{.*}}:
// ASM-NOT: gather
// ASM: .cfi_endproc
#include "Inputs/check.h"

NOINLINE void kernel(long n, double *restrict out, const double *weights, const double (*coarse)[n]) {
  for (long j = 0; j < n; j++)
    for (long k = 0; k < n; k++) out[j] += weights[k] * coarse[k][j / 2];
}

int main(void) {
  long n = opaque(101);
  double *out = doubles(n);
  kernel(n, out, doubles(n), (const double (*)[n])doubles(n * n));
  digest(out, n * sizeof *out);
}
