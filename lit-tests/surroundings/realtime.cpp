// A function that promises not to block makes no system call. RealtimeSanitizer stops the program
// if the fast version maps or allocates a buffer.
// REQUIRES: llvm-22
// RUN: SCOPTILE_OPTIONS=trace %clangxx -O2 -march=native -fsanitize=realtime -fpass-plugin=%plugin %s -o %t
// RUN: %t 2>&1 | FileCheck %s
// CHECK: scoptile: {{.*}}process{{.*}}: fast {{[1-9]}}
#include "Inputs/product.h"
__attribute__((noinline)) void process(int n, float *c, float *a, float *b) noexcept [[clang::nonblocking]] {
  PRODUCT(n, c, a, b)
}
float a[1 << 18], b[1 << 18], c[1 << 18];
int main(int count, char **) {
  for (int n = 16; n <= 512; n *= 2) process(n + 1 - count, c, a, b);
}
