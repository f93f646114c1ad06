/* Catches loading whole vectors where the loops read every second or third element, or a piece of each
 * row: the last element that they read lies just before an unreadable page. */
#include "harness.h"

KERNEL void decimate(long n, long count, float *out, const float *in, const float *taps) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < count; k++) out[i] += taps[k] * in[2 * i + k];
}

KERNEL void red_channel(long n, long count, unsigned *out, const uint8_t *pixels, const unsigned *taps) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < count; k++) out[i] = 3 * out[i] + taps[k] * pixels[3 * (i + k)];
}

KERNEL void where_wanted(long n, long count, float *out, const float *in, const int *wanted) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < count; k++)
      if (wanted[i]) out[i] += in[2 * i + k];
}

KERNEL void row_sums(long n, long m, float *out, const float *a, const float *x) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++) out[i] += a[i * m + j] * x[j];
}

KERNEL void transpose(long n, long m, float *out, const float *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++) out[j * n + i] += a[i * m + j];
}

static float *floats(long count) {
  float *data = bench_alloc_fenced(4 * count);
  bench_fill_f32(data, count, count);
  return data;
}

int main(void) {
  const long shapes[][2] = {{128, 32}, {129, 33}, {127, 31}, {64, 3}, {5, 64}, {1, 1}};
  for (int t = 0; t < 6; t++) {
    long n = bench_opaque(shapes[t][0]), m = bench_opaque(shapes[t][1]), some = (2 * n + 2) / 3;
    float *out = floats(n), *turned = floats(n * m);
    unsigned *sums = bench_alloc_fenced(4 * n);
    uint8_t *pixels = bench_alloc_fenced(3 * (n + m - 2) + 1);
    int *wanted = bench_alloc_fenced(4 * n);
    bench_fill_u8(pixels, 3 * (n + m - 2) + 1, t);
    for (long i = 0; i < some; i++) wanted[i] = 1;
    decimate(n, m, out, floats(2 * n + m - 2), floats(m));
    red_channel(n, m, sums, pixels, (unsigned *)floats(m));
    where_wanted(n, m, out, floats(2 * some + m - 2), wanted);
    row_sums(n, m, out, floats(n * m), floats(m));
    transpose(n, m, turned, floats(n * m));
    bench_hash_f32(out, n);
    bench_hash_f32(turned, n * m);
    bench_hash(sums, 4 * n);
  }
}
