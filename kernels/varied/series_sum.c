/* A polynomial at many points by Horner's rule, and a cascade of biquad filters over several
 * channels. Each is one long chain of dependent operations. */
#include "harness.h"

typedef struct { float b0, b1, b2, a1, a2; } Biquad;

KERNEL void evaluate(const double *terms, int degree, const double *x, double *y, long n) {
  for (long i = 0; i < n; i++) {
    double value = terms[degree];
    for (int d = degree - 1; d >= 0; d--) value = value * x[i] + terms[d];
    y[i] = value;
  }
}

KERNEL void equalise(float **channels, int count, int length, const Biquad *stages, int depth) {
  for (int c = 0; c < count; c++)
    for (int s = 0; s < depth; s++) {
      float z1 = 0, z2 = 0;
      for (int t = 0; t < length; t++) {
        float in = channels[c][t], out = stages[s].b0 * in + z1;
        z1 = stages[s].b1 * in - stages[s].a1 * out + z2;
        z2 = stages[s].b2 * in - stages[s].a2 * out;
        channels[c][t] = out;
      }
    }
}

int main(void) {
  int n = bench_size(333, 1000000), degree = bench_size(30, 150), count = bench_opaque(32);
  int length = bench_size(211, 200000), depth = bench_opaque(6);
  double *terms = bench_alloc(8 * (degree + 1)), *x = bench_alloc(8 * n), *y = bench_alloc(8 * n);
  float **channels = bench_alloc(sizeof *channels * count);
  Biquad *stages = bench_alloc(sizeof *stages * depth);
  bench_fill_f64(terms, degree + 1, 1);
  bench_fill_f64(x, n, 2);
  for (int c = 0; c < count; c++) bench_fill_f32(channels[c] = bench_alloc(4 * length), length, c);
  for (int s = 0; s < depth; s++) stages[s] = (Biquad){0.5f, 0.2f, 0.1f, -0.3f + 0.01f * s, 0.1f};
  bench_start();
  evaluate(terms, degree, x, y, n);
  equalise(channels, count, length, stages, depth);
  bench_stop();
  bench_hash_f64(y, n);
  for (int c = 0; c < count; c++) bench_hash_f32(channels[c], length);
}
