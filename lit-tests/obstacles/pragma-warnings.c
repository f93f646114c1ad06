// LLVM can obey these pragmas in the plain build, so the plugin must bring no warning that it cannot.
// RUN: %clang -O3 -march=haswell -fopenmp-simd -Werror -fpass-plugin=%plugin -c %s -o %t.o
void f(double *a, double *b, double *c, int h, int w) {
#pragma omp simd collapse(2)
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) a[y * w + x] = b[y] * c[x];
}
void g(double *a, double *b, int n, int w) {
#pragma clang loop vectorize(enable)
  for (int i = 0; i < n; i++) a[i] = b[i] * (i / w) + i % w;
}
void h(double *a, double *b, double *c, int n, int w) {
#pragma unroll
  for (int i = 0; i < n; i++) a[i] = b[i / w] * c[i % w];
}
void transposed(double *a, double *b, double *c, int w) {
  for (int j = 0; j < w; j++)
#pragma clang loop vectorize(enable)
    for (int i = 0; i < w; i++) a[j * w + i] = b[i * w + j] > 0 ? b[j] / c[i] : a[j * w + i];
}
