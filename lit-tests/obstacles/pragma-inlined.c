// One caller's step of 0 turns the loop into a sum, which the pragma lets the plain build reorder.
// RUN: %same %s -O3 -march=native
#include <stdio.h>
static inline void add(float *restrict s, long inc, const float *restrict b, int n, int m) {
  for (int j = 0; j < m; j++)
#pragma clang loop vectorize(enable)
    for (int i = 0; i < n; i++) s[j + i * inc] += b[j * n + i];
}
__attribute__((noinline)) void sums(float *s, float *b, int n, int m) { add(s, 0, b, n, m); }
__attribute__((noinline)) void each(float *s, float *b, int n, int m) { add(s, m, b, n, m); }
float s[40000], t[40000], b[40000];
volatile int n = 200;
int main(void) {
  for (int i = 0; i < 40000; i++) b[i] = 1.f / (i % 97 + 1);
  sums(s, b, n, n);
  each(t, b, n, n);
  printf("%a %a %a\n", s[0], s[1], s[2]);
}
