// A product, and a sweep that clears a local array.
#include <stdio.h>
#include <string.h>

enum { N = 53 };
unsigned a[N * N], b[N * N], c[N * N];

__attribute__((noinline)) void product(int n, unsigned *c, const unsigned *a, const unsigned *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      unsigned sum = 0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

#ifndef ALONE
__attribute__((noinline)) void sweep(int n) {
  for (int j = 0; j < n; j++) {
    unsigned column[N];
    memset(column, 0, sizeof column);
    for (int i = 0; i < n - 1; i++)
      column[i + 1] = c[i * N + j];
    for (int i = 0; i < n; i++)
      c[i * N + j] += column[i];
  }
}

int main(void) {
  volatile int n = N;
  unsigned hash = 0;
  for (int i = 0; i < N * N; i++)
    a[i] = i % 11, b[i] = i % 7;
  product(n, c, a, b);
  sweep(n);
  for (int i = 0; i < N * N; i++)
    hash = hash * 31 + c[i];
  printf("%u\n", hash);
}
#endif
