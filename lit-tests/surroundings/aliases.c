// Two names for one array are one array, and an ifunc is called through its resolver. A copy of the
// module that turned either into a plain declaration would reorder the sweep, or fail to link.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -fPIC -fsemantic-interposition 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS=trace %same %s 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: by_alias{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: by_weak_alias{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: chosen{{.*}}: fast 1, original 0
// CHECK-DAG: scoptile: around_ifunc{{.*}}: fast 1, original 0
#include "Inputs/product.h"
#include <stdio.h>

enum { N = 101 };
double a[N * N], b[N * N], c[N * N];
extern double also_a[N * N] __attribute__((alias("a")));
extern double maybe_a[N * N] __attribute__((weak, alias("a")));

// Swapping these loops is legal only if the two arrays differ.
#define SWEEP(n, to, from)      \
  for (int j = 1; j < n; j++)   \
    for (int i = 0; i < n - 1; i++) to[i * N + j] += from[(i + 1) * N + j - 1];

NOINLINE void by_alias(int n) { PRODUCT(n, c, also_a, b) }
NOINLINE void by_weak_alias(int n) { PRODUCT(n, c, maybe_a, b) }
NOINLINE void sweep_alias(int n) { SWEEP(n, a, also_a) }
NOINLINE void sweep_weak_alias(int n) { SWEEP(n, maybe_a, a) }

static void chosen(int n) { PRODUCT(n, c, b, a) }
static void *choose_product(void) { return chosen; }
void dispatched(int) __attribute__((ifunc("choose_product")));

static double third(double x) { return x / 3; }
static void *choose_scale(void) { return third; }
__attribute__((const)) double scale(double) __attribute__((ifunc("choose_scale")));

NOINLINE void around_ifunc(int n) {
  dispatched(n);
  PRODUCT(n, c, a, b)
}

NOINLINE void ifunc_inside(int n) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) c[i * N + j] += scale(b[i * N + j]);
}

int main(void) {
  volatile int n = N;
  fill(a, N * N, 0), fill(b, N * N, 1);
  sweep_alias(n), sweep_weak_alias(n), by_alias(n), by_weak_alias(n), around_ifunc(n), ifunc_inside(n);
  printf("%llx %llx\n", hash(a, N * N), hash(c, N * N));
}
