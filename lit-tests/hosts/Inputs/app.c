/* Valid as C and as C++. Compares a matrix product with the same loops left unoptimised. */
#include <stdio.h>
#include <string.h>

enum { SIDE = 80 };
typedef double Row[SIDE];
static Row a[SIDE], b[SIDE], actual[SIDE], expected[SIDE];
static volatile int side = SIDE - 3;

#define PRODUCT                                                                                    \
  for (int i = 0; i < n; i++)                                                                      \
    for (int j = 0; j < n; j++)                                                                    \
      for (int k = 0; k < n; k++)                                                                  \
        z[i][j] += x[i][k] * y[k][j];

__attribute__((noinline)) void product(int n, Row *z, Row *x, Row *y) { PRODUCT }
__attribute__((noinline, optnone)) static void reference(int n, Row *z, Row *x, Row *y) { PRODUCT }

__attribute__((noinline, optnone)) int main(void) {
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
      a[i][j] = 1.0 / (1 + i + 2 * j);
      b[i][j] = 1.0 / (3 + 5 * i + j);
    }
  product(side, actual, a, b);
  reference(side, expected, a, b);
  int differs = memcmp(actual, expected, sizeof actual) != 0;
  puts(differs ? "other bits" : "same bits");
  return differs;
}
