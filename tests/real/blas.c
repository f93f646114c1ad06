/* blas ROUTINE FORM N ZEROS: times one routine of the CBLAS that it is linked with, on matrices of N a side.
 * FORM holds BLAS's letters, after R or C for the layout. ZEROS is the share of the elements that
 * are zero, which the reference BLAS tests for. Prints the seconds and a hash of the result. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void Triangular(int, int, int, int, int, int, int, double, double *, int, double *, int);
Triangular cblas_dtrmm, cblas_dtrsm;
void cblas_dgemm(int, int, int, int, int, int, double, double *, int, double *, int, double, double *, int);
void cblas_zgemm(int, int, int, int, int, int, void *, void *, int, void *, int, void *, void *, int);
void cblas_dsyrk(int, int, int, int, int, double, double *, int, double, double *, int);

/* The values of CBLAS's enumerations. */
static int layout(char letter) { return letter == 'R' ? 101 : 102; }
static int transposition(char letter) { return letter == 'N' ? 111 : letter == 'T' ? 112 : 113; }
static int triangle(char letter) { return letter == 'U' ? 121 : 122; }
static int side(char letter) { return letter == 'L' ? 141 : 142; }
enum { NON_UNIT = 131 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **arguments) {
  if (count != 5) return 2;
  const char *routine = arguments[1], *form = arguments[2] + 1;
  int order = layout(arguments[2][0]), n = atoi(arguments[3]);
  size_t cells = 2 * (size_t)n * n;
  double *a = malloc(3 * cells * sizeof *a), *b = a + cells, *c = b + cells;
  double alpha[] = {0.7, 0.2}, beta[] = {1.3, 0.1};
  uint32_t state = 1;
  for (size_t i = 0; i < 3 * cells; i++) a[i] = 0.5 + (state = state * 69069 + 1) / 4294967311.0;
  double zeros = atof(arguments[4]);
  for (size_t i = 0; i < 3 * cells; i++)
    if ((state = state * 69069 + 1) / 4294967296.0 < zeros) a[i] = 0;
  for (int i = 0; i < n; i++) a[(size_t)i * n + i] += 2 * n;

  double start = now();
  if (!strcmp(routine, "dgemm"))
    cblas_dgemm(order, transposition(form[0]), transposition(form[1]), n, n, n, *alpha, a, n, b, n, *beta, c, n);
  else if (!strcmp(routine, "zgemm"))
    cblas_zgemm(order, transposition(form[0]), transposition(form[1]), n, n, n, alpha, a, n, b, n, beta, c, n);
  else if (!strcmp(routine, "dsyrk"))
    cblas_dsyrk(order, triangle(form[0]), transposition(form[1]), n, n, *alpha, a, n, *beta, c, n);
  else
    (!strcmp(routine, "dtrmm") ? cblas_dtrmm : cblas_dtrsm)(
        order, side(form[0]), triangle(form[1]), transposition(form[2]), NON_UNIT, n, n, *alpha, a, n, c, n);
  double seconds = now() - start;

  uint64_t hash = 0;
  for (size_t i = 0; i < cells * sizeof *c; i++) hash = hash * 1099511628211u + ((unsigned char *)c)[i];
  printf("%f %llx\n", seconds, (unsigned long long)hash);
}
