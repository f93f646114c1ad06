// A call sets errno even where a choice then drops its result, so it must get its real operand there.
// RUN: SCOPTILE_OPTIONS='force;trace;skip=^(main|fill)$' %same %s 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS='force;trace;skip=^(main|fill)$' %same %s -O3 -ffp-contract=off 2>&1 | FileCheck %s
// CHECK-COUNT-6: fast 1, original 0
#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 61 };
double x[N], y[N], sums[N], table[N][N];

#define KERNEL(name, call, use)                  \
  __attribute__((noinline)) void name(int n) {   \
    for (int i = 0; i < n; i++) {                \
      double sum = 0;                            \
      for (int j = 0; j < n; j++) {              \
        double gap = x[i] - y[j], result = call; \
        use;                                     \
      }                                          \
      sums[i] = sum;                             \
    }                                            \
  }
// LLVM makes a select of the short arm, and leaves a branch around the long one.
#define SHORT if (gap > 1) sum += result
#define LONG if (gap > 1) sum += result / gap / (gap + 1) / (gap + 2) + table[j][i]

KERNEL(root_in_select, sqrt(2 * gap + 1), SHORT)
KERNEL(root_in_branch, sqrt(2 * gap + 1), LONG)
KERNEL(root_in_store, sqrt(2 * gap + 1), if (gap > 1) table[i][j] = result)
KERNEL(logarithm_in_select, log(2 * gap + 1), SHORT)
KERNEL(logarithm_in_branch, log(2 * gap + 1), LONG)
KERNEL(two_calls, sqrt(2 * gap + 1) + exp(gap * -100), LONG)

__attribute__((noinline)) int fill(void) {
  for (int i = 0; i < N; i++) x[i] = i % 11, y[i] = i % 13 + 0.25;
  volatile int n = N;
  return n;
}

int main(void) {
  void (*kernels[])(int) = {root_in_select, root_in_branch, root_in_store, logarithm_in_select, logarithm_in_branch, two_calls};
  int n = fill();
  for (int kernel = 0; kernel < 6; kernel++) {
    errno = 0;
    kernels[kernel](n);
    printf("%d %a %a\n", errno, sums[9], table[9][1]);
  }
}
