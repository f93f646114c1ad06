#include <stdio.h>
void product(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}
void unused_product(int n, double *c, const double *a, const double *b) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}
void filter(int w, int h, int k, float *out, const float *in, const float *taps) {
  for (int y = 0; y < h - k; y++)
    for (int x = 0; x < w - k; x++) {
      float s = 0;
      for (int dy = 0; dy < k; dy++)
        for (int dx = 0; dx < k; dx++)
          s += taps[dy * k + dx] * in[(y + dy) * w + x + dx];
      out[y * w + x] = s;
    }
}
double noisy(int n, double *a) {
  double s = 0;
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      s += a[i * n + j] / (s + 1);
      if (s < -1) printf("negative\n");
    }
  return s;
}
void columns(int n, double *sum, const double *a, double limit) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (a[i * n + j] > limit) sum[j] += a[i * n + j];
}
