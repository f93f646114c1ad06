#include <stdio.h>
#include <stdlib.h>

void product(int n, double *c, const double *a, const double *b);
void filter(int w, int h, int k, float *out, const float *in, const float *taps);
void columns(int n, double *sum, const double *a, double limit);
double noisy(int n, double *a);

int main(int count, char **arguments) {
  int n = 400, window = count > 1 ? atoi(arguments[1]) : 3;
  double *a = malloc(8 * n * n), *b = malloc(8 * n * n), *c = calloc(8, n * n), s = 0;
  float *f = malloc(4 * n * n), *g = calloc(4, n * n);
  for (int i = 0; i < n * n; i++) a[i] = i % 7, b[i] = i % 5, f[i] = i % 11;
  for (int t = 0; t < 4; t++) product(n, c, a, b);
  product(2, c, a, b);
  product(40, c, c + 1, b);
  for (int t = 0; t < 40; t++) filter(n, n, window, g, f, f + 20), s += noisy(n, a), columns(n, c, a, 4.5);
  printf("%a %a %a\n", c[1234], g[4321], s);
}
