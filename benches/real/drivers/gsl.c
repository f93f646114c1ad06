// Factorises matrices with GSL on its own CBLAS. GSL itself aborts on an error.

#include "cases.h"
#include <gsl/gsl_eigen.h>
#include <gsl/gsl_linalg.h>

static gsl_matrix *square(const double *elements, int n) {
  gsl_matrix *a = gsl_matrix_alloc(n, n);
  memcpy(a->data, elements, n * n * sizeof *elements);
  return a;
}

static void hash_block(const gsl_block *block) { hash(block->data, block->size * sizeof(double)); }

int main(int argc, char **argv) {
  CASE("lu") {
    int n = 1100, sign;
    gsl_matrix *a = square(noisy_doubles(n * n), n);
    gsl_permutation *rows = gsl_permutation_alloc(n);
    TIMED(gsl_linalg_LU_decomp(a, rows, &sign));
    hash_block(a->block);
    hash(rows->data, n * sizeof *rows->data);
  }
  CASE("cholesky") {
    int n = 1100;
    gsl_matrix *a = square(positive_definite(n), n);
    TIMED(gsl_linalg_cholesky_decomp1(a));
    hash_block(a->block);
  }
  CASE("qr") {
    int n = 1000;
    gsl_matrix *a = square(noisy_doubles(n * n), n);
    gsl_vector *tau = gsl_vector_calloc(n);
    TIMED(gsl_linalg_QR_decomp(a, tau));
    hash_block(a->block);
    hash_block(tau->block);
  }
  CASE("symmv") {
    int n = 500;
    gsl_matrix *a = square(positive_definite(n), n), *vectors = gsl_matrix_calloc(n, n);
    gsl_vector *values = gsl_vector_calloc(n);
    TIMED(gsl_eigen_symmv(a, values, vectors, gsl_eigen_symmv_alloc(n)));
    hash_block(values->block);
    hash_block(vectors->block);
  }
  CASE("svd") {
    int n = 400;
    gsl_matrix *a = square(noisy_doubles(n * n), n), *v = gsl_matrix_calloc(n, n);
    gsl_vector *values = gsl_vector_calloc(n);
    TIMED(gsl_linalg_SV_decomp(a, v, values, gsl_vector_calloc(n)));
    hash_block(a->block);
    hash_block(v->block);
    hash_block(values->block);
  }
}
