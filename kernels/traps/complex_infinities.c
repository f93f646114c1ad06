/* Catches leaving out the library's repair of a complex product or quotient, which turns two NaNs
 * back into an infinity, or applying it to the wrong lane. */
#include "harness.h"
#include <complex.h>
#include <math.h>

KERNEL void product(long n, double complex *c, const double complex *a, const double complex *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

KERNEL void summed(long n, float complex *c, const float complex *a, const float complex *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      float complex sum = 0;
      for (long k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

KERNEL void quotients(long n, double complex *c, const double complex *a, const double complex *b) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) c[i * n + j] = a[i * n + j] / b[i * n + j];
}

/* Which NaN an operation gives is not defined. */
static void hash_part(double part) { bench_hash(isnan(part) ? &(double){NAN} : &part, 8); }

int main(void) {
  long n = bench_opaque(37), parts = 2 * n * n;
  const double odd[][2] = {{1, 1}, {INFINITY, INFINITY}, {INFINITY, NAN}, {NAN, NAN}, {0, -0.0}, {1e308, -1e308}};
  double *wide[4];
  float *narrow[3];
  for (int t = 0; t < 6; t++) {
    for (int m = 0; m < 4; m++) bench_fill_f64(wide[m] = bench_alloc_fenced(8 * parts), parts, m);
    for (int part = 0; part < 2; part++)
      wide[1][2 * (5 * n + 6) + part] = wide[2][parts - 2 + part] = wide[2][2 * (9 * n + 3) + part] = odd[t][part];
    wide[2][2 * (6 * n + 10) + 1] = 0;
    for (int m = 0; m < 3; m++) {
      narrow[m] = bench_alloc_fenced(4 * parts);
      for (long at = 0; at < parts; at++) narrow[m][at] = wide[m][at];
    }
    product(n, (void *)wide[0], (void *)wide[1], (void *)wide[2]);
    summed(n, (void *)narrow[0], (void *)narrow[1], (void *)narrow[2]);
    quotients(n, (void *)wide[3], (void *)wide[1], (void *)wide[2]);
    for (long at = 0; at < parts; at++) hash_part(wide[0][at]), hash_part(narrow[0][at]), hash_part(wide[3][at]);
  }
}
