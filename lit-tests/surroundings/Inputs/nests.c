/* A nest that wants large buffers, and two that need their tables of rows checked. It has no headers,
   so it compiles for any target. */
#include "product.h"

void product(int n, double *c, double *a, double *b) { PRODUCT(n, c, a, b) }

void by_rows(int n, double **c, double **a, double **b) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];
}

void by_columns(int n, double **c, double **a) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) c[i][j] = c[i][j] / 2 + a[i][j];
}
