/* Times level-3 routines of the BLAS that it is linked with: blas ROUTINE N. Prints the seconds and
 * a hash of the result. scripts/blas links it with the reference sources. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void Product(const char *, const char *, int *, int *, int *, double *, double *, int *,
                     double *, int *, double *, double *, int *, size_t, size_t);
typedef void Triangular(const char *, const char *, const char *, const char *, int *, int *, double *,
                        double *, int *, double *, int *, size_t, size_t, size_t, size_t);
Product dgemm_, zgemm_;
Triangular dtrmm_, dtrsm_;
void dsyrk_(const char *, const char *, int *, int *, double *, double *, int *, double *, double *,
            int *, size_t, size_t);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  const char *routine = arguments[1], *flags = routine + 6;
  int n = atoi(arguments[2]);
  size_t cells = 2 * (size_t)n * n;
  double *a = malloc(3 * cells * sizeof *a), *b = a + cells, *c = b + cells;
  double alpha[] = {0.7, 0.2}, beta[] = {1.3, 0.1};
  uint32_t state = 1;
  for (size_t i = 0; i < 3 * cells; i++) a[i] = 0.5 + (state = state * 69069 + 1) / 4294967311.0;
  for (int i = 0; i < n; i++) a[(size_t)i * n + i] += 2 * n;

  double start = now();
  if (!strncmp(routine + 1, "gemm", 4))
    (*routine == 'd' ? dgemm_ : zgemm_)(flags, flags + 1, &n, &n, &n, alpha, a, &n, b, &n, beta, c, &n, 1, 1);
  else if (!strncmp(routine, "dsyrk", 5))
    dsyrk_(flags, flags + 1, &n, &n, alpha, a, &n, beta, c, &n, 1, 1);
  else
    (!strncmp(routine, "dtrmm", 5) ? dtrmm_ : dtrsm_)(flags, flags + 1, flags + 2, flags + 3, &n, &n, alpha, a, &n, c, &n, 1, 1, 1, 1);
  double seconds = now() - start;

  uint64_t hash = 0;
  for (size_t i = 0; i < cells * sizeof *c; i++) hash = hash * 1099511628211u + ((unsigned char *)c)[i];
  printf("%f %llx\n", seconds, (unsigned long long)hash);
}
