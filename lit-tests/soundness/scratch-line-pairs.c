// The second statement reads the line twice, once as the own element of a reduction. That gives two
// dependences of one kind between the same statements, and both lie within the life of the buffer.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -O3 -Rpass-missed=scoptile 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=[Bug]
// CHECK: kernel{{.*}}fast 1
#include <stdio.h>
__attribute__((noinline)) void kernel(int *restrict image, int *restrict line, long pairs, long cols) {
  for (long x = 0; x < cols; x++) {
    for (long y = 0; y < 2 * pairs; y++) line[y] = image[y * cols + x];
    for (long k = 0; k < pairs; k++) line[2 * k + 1] -= line[2 * k];
    for (long y = 0; y < 2 * pairs; y++) image[y * cols + x] = line[y];
  }
}
int main(void) {
  static int image[38 * 53], line[38];
  for (int i = 0; i < 38 * 53; i++) image[i] = i * i % 251;
  volatile long pairs = 19, cols = 53;
  kernel(image, line, pairs, cols);
  unsigned hash = 0;
  for (int i = 0; i < 38 * 53; i++) hash = (hash * 31 + image[i]) * 31 + line[i % 38];
  printf("%u\n", hash);
}
