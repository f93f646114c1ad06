// A portable build has clones for AVX2 and AVX-512. They round as the build's CPU does, and older CPUs run none.
// REQUIRES: qemu-aarch64
// RUN: %clang -O2 -ffp-contract=fast %s -o %t.plain
// RUN: %t.plain > %t.expected
// RUN: SCOPTILE_OPTIONS='force;trace' %clang -O2 -ffp-contract=fast -fPIC -fpass-plugin=%plugin -S %s -o %t.s
// RUN: grep -q ymm %t.s
// RUN: grep -q zmm %t.s
// RUN: not grep -E 'vfn?m(add|sub)' %t.s
//
// No function but a fast version has an AVX instruction.
// RUN: awk '/^[A-Za-z_][^ ]*:/ { name = $1 } $1 ~ /^v/ && name !~ /scoptile\.fast/ { exit 1 }' %t.s
//
// RUN: %clang -static %t.s -o %t.static
// RUN: %clang -shared %t.s -o %t.so
// RUN: %clang %t.so -o %t.shared
// RUN: %t.static 2>&1 > %t.out | FileCheck %s
// RUN: diff %t.expected %t.out
// RUN: %t.shared 2>&1 > %t.out | FileCheck %s
// RUN: diff %t.expected %t.out
//
// The last CPU has AVX2, but its system does not save the registers.
// RUN: for cpu in Nehalem SandyBridge Haswell Haswell,-xsave; do \
// RUN:   qemu-x86_64 -cpu $cpu %t.static 2>&1 > %t.out | FileCheck %s && diff %t.expected %t.out || exit 1; \
// RUN: done
//
// Each of these rules the clones out.
// RUN: for flag in -mno-avx -mno-avx2 -mprefer-vector-width=128 -mllvm=-scoptile-options=dispatch=off; do \
// RUN:   SCOPTILE_OPTIONS='force;trace;only=product' %clang -O2 $flag -fplugin=%plugin -fpass-plugin=%plugin -S %s -o %t.narrow.s && \
// RUN:   grep -q scoptile.fast %t.narrow.s && not grep -E '[yz]mm|cpuid' %t.narrow.s || exit 1; \
// RUN: done
#include "Inputs/check.h"

#define KERNEL(name) NOINLINE void name(int n, double *c, const double *a, const double *b)
#define CUBE for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)

// CHECK-DAG: scoptile: product at {{.*}}: fast 1, original 1
KERNEL(product) { CUBE c[i * n + j] += a[i * n + k] * b[k * n + j]; }

// CHECK-DAG: scoptile: negated at {{.*}}: fast 1, original 0
KERNEL(negated) { CUBE c[i * n + j] = -(a[i * n + k] * b[k * n + j]) - c[i * n + j] * 0.3; }

int main(void) {
  int n = opaque(37);
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  product(n, c, a, b);
  digest(c, 8 * n * n);
  negated(n, c, a, b);
  product(3, c, c, b);
  digest(c, 8 * n * n);
}
