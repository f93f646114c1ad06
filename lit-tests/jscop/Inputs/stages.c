#include <stdio.h>

#define KERNEL __attribute__((noinline))

/* The nests share a local image. */
KERNEL void stages(long n, long in[restrict 64][64], long out[restrict 64][64]) {
  long t[64][64];
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      t[i][j] = 3 * in[i][j] + j;
  for (long i = 1; i < n; i++)
    for (long j = 0; j < n; j++)
      out[i][j] = t[i][j] - 2 * t[i - 1][j];
}

/* Each row reuses the caller's scratch. */
KERNEL void mirror(long n, long *restrict t, long out[restrict 64][64]) {
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      t[j] = out[i][j] + i;
    for (long j = 0; j < n; j++)
      out[i][j] = t[n - 1 - j];
  }
}

/* The same with local scratch. */
KERNEL void local(long n, long out[restrict 64][64]) {
  long t[64];
  for (long i = 0; i < n; i++) {
    for (long j = 0; j < n; j++)
      t[j] = 5 * out[i][j];
    for (long j = 0; j < n; j++)
      out[i][j] = t[n - 1 - j] + j;
  }
}

KERNEL void sums(long n, long *restrict sums, long in[restrict 64][64]) {
  for (long i = 0; i < n; i++) {
    long sum = 1;
    for (long j = 0; j < n; j++)
      sum = (sum >> 1) + in[j][i];
    sums[i] = sum;
  }
}

int main(void) {
  static long in[64][64], out[64][64], scratch[64], totals[64];
  for (int e = 0; e < 64 * 64; e++)
    in[e / 64][e % 64] = e * e % 101;
  for (volatile long n = 21; n < 64; n += 40) {
    stages(n, in, out);
    mirror(n, scratch, out);
    local(n, out);
    sums(n, totals, out);
    for (int e = 0; e < 64 * 64; e++)
      printf("%ld %ld %ld\n", out[e / 64][e % 64], scratch[e % 64], totals[e % 64]);
  }
}
