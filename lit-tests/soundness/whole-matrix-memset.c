// A memset of a whole matrix covers its rows, so the nests around it still run their fast version.
// RUN: SCOPTILE_OPTIONS='force;trace;only=batch' %same %s 2>&1 | FileCheck %s
// CHECK: batch{{.*}}: fast 1, original 0
#include <stdio.h>
#include <string.h>

enum { N = 37, COUNT = 3 };
float a[COUNT * N * N], c[COUNT * N * N];

__attribute__((noinline)) void batch(int count, int n, const float *a, float *c) {
  for (int b = 0; b < count; b++) {
    memset(c + b * n * n, 0, sizeof(float) * n * n);
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        for (int k = 0; k < n; k++)
          c[(b * n + i) * n + j] += a[(b * n + i) * n + k] * a[(b * n + k) * n + j];
  }
}

int main(void) {
  volatile int n = N, count = COUNT;
  for (int i = 0; i < COUNT * N * N; i++) a[i] = c[i] = i % 11 / 7.0f;
  batch(count, n, a, c);
  for (int i = 0; i < COUNT * N * N; i += 13) printf("%a\n", c[i]);
}
