#include <stdio.h>

#define KERNEL __attribute__((noinline))

KERNEL void scaled(long n, float by, float *restrict y, float *restrict x) {
  for (long e = 0; e < n; e++)
    y[e] = x[e] * by;
}

KERNEL void fixed(float y[restrict 90][70]) {
  for (long r = 0; r < 90; r++)
    for (long c = 0; c < 70; c++)
      y[r][c] += r;
}

KERNEL void sized(int n, float y[restrict n][n]) {
  for (int r = 0; r < n; r++)
    for (int c = 0; c < n; c++)
      y[r][c] += c;
}

KERNEL void diagonal(long n, float *y) {
  for (long e = 0; e < n; e++)
    y[e * n + e] += 1;
}

KERNEL long total(long m, long n, float *y) {
  long sum = m;
  for (long r = 0; r < m; r++)
    for (long c = 0; c < n; c++)
      sum = 3 * (sum & 0xffff) + (long)y[r * n + c];
  return sum;
}

int main(int count, char **words) {
  static float x[90 * 70], y[90 * 70];
  for (int e = 0; e < 90 * 70; e++)
    x[e] = e % 17;
  scaled(6299 + count, 1.5, y, x);
  fixed((void *)y);
  sized(60 + count, (void *)y);
  diagonal(50 + count, y);
  printf("%ld\n", total(30 + count, 40 + count, y));
  for (int e = 0; e < 90 * 70; e++)
    printf("%a\n", y[e]);
}
