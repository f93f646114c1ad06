// Factorises matrices with LAPACK on the reference BLAS.

#include "cases.h"

// Fortran passes the length of each string after the other arguments.
void dgetrf_(int *, int *, double *, int *, int *, int *);
void dpotrf_(const char *, int *, double *, int *, int *, size_t);
void dgeqrf_(int *, int *, double *, int *, double *, double *, int *, int *);
void dsyev_(const char *, const char *, int *, double *, int *, double *, double *, int *, int *,
            size_t, size_t);
void dgesvd_(const char *, const char *, int *, int *, double *, int *, double *, double *, int *,
             double *, int *, double *, int *, int *, size_t, size_t);

// The workspace is large enough for the blocked form of every routine.
enum { LARGEST_SIDE = 1100, WORK = 1 << 20 };
static double values[LARGEST_SIDE], work[WORK];
static int pivots[LARGEST_SIDE], work_size = WORK, info;

static void finish(double *a, int n) {
  require(!info);
  hash(a, n * n * sizeof *a);
  free(a);
}

static void cholesky(const char *triangle, int n) {
  double *a = positive_definite(n);
  TIMED(dpotrf_(triangle, &n, a, &n, &info, 1));
  finish(a, n);
}

int main(int argc, char **argv) {
  CASE("dgetrf") {
    int n = LARGEST_SIDE;
    double *a = noisy_doubles(n * n);
    TIMED(dgetrf_(&n, &n, a, &n, pivots, &info));
    hash(pivots, sizeof pivots);
    finish(a, n);
  }
  CASE("dpotrf-upper") cholesky("U", LARGEST_SIDE);
  CASE("dpotrf-lower") cholesky("L", LARGEST_SIDE);
  CASE("dgeqrf") {
    int n = 800;
    double *a = noisy_doubles(n * n);
    TIMED(dgeqrf_(&n, &n, a, &n, values, work, &work_size, &info));
    hash(values, n * sizeof *values);
    finish(a, n);
  }
  CASE("dsyev") {
    int n = 500;
    double *a = positive_definite(n);
    TIMED(dsyev_("V", "L", &n, a, &n, values, work, &work_size, &info, 1, 1));
    hash(values, n * sizeof *values);
    finish(a, n);
  }
  CASE("dgesvd") {
    int n = 300;
    double *a = noisy_doubles(n * n), *u = noisy_doubles(n * n), *v = noisy_doubles(n * n);
    TIMED(dgesvd_("A", "A", &n, &n, a, &n, values, u, &n, v, &n, work, &work_size, &info, 1, 1));
    hash(values, n * sizeof *values);
    finish(u, n);
    finish(v, n);
  }
}
