// Constants that arrive by inlining change how the plain build rounds: it folds a product, drops a
// factor of 1, or rewrites a power. This catches a fast version that was made before they arrived.
// REQUIRES: avx2
// RUN: %same %s
// RUN: %same %s -march=haswell
// RUN: %same %s -march=haswell -ffp-contract=fast
#include "Inputs/product.h"
#include <math.h>
#include <stdio.h>

enum { N = 301 };
double a[N][N], b[N][N], c[N][N];
#define COLUMNS for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
#define CUBE for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++)

NOINLINE void show(const char *route) {
  printf("%s %llx\n", route, hash(c[0], N * N));
  fill(a[0], N * N, 0), fill(b[0], N * N, 1), fill(c[0], N * N, 2);
}

struct Settings { double gain, level; } global;
static inline void scale(int n, double gain, double level) { COLUMNS c[i][j] = (gain * level + a[i][j]) * b[i][j]; }
static inline void from_global(int n) { COLUMNS c[i][j] = (global.gain * global.level + a[i][j]) * b[i][j]; }
static inline void from_struct(int n, struct Settings *settings) {
  double gain = settings->gain, level = settings->level;
  COLUMNS c[i][j] = (gain * level + a[i][j]) * b[i][j];
}
static inline void set(struct Settings *settings) { settings->gain = 0.9, settings->level = 0.3; }
static inline double get(int which) { return which ? 0.3 : 0.9; }
static inline void taps(int n, int count) {
  COLUMNS for (int k = 0; k < count; k++) c[i][j] += (k * 0.1 + a[i][j]) * b[i][j];
}
static inline void power(int n, double exponent) { COLUMNS c[i][j] = pow(a[i][j], exponent); }
static inline void exponential(int n, double base) { COLUMNS c[i][j] = pow(base, a[i][j]); }
static inline void affine(int n, double x, double y, double z) { CUBE c[i][j] += (x * y + z) * a[i][k] * b[k][j]; }
static inline void scaled_product(int n, double alpha) { CUBE c[i][j] += a[i][k] * b[k][j] * alpha; }
static inline void product(int n) { CUBE c[i][j] += a[i][k] * b[k][j]; }

NOINLINE void stored_globally(int n) { global = (struct Settings){0.9, 0.3}, from_global(n); }
NOINLINE void stored_by_setter(int n, struct Settings *settings) { set(settings), from_struct(n, settings); }
NOINLINE void tested(int n, double gain) {
  if (gain == 0.9) CUBE c[i][j] += (gain * 0.3 + a[i][k]) * b[k][j];
}
__attribute__((target("avx2,fma"))) NOINLINE void wider_cpu(int n) { product(n); }
NOINLINE void same_cpu(int n) { product(n); }

int main(void) {
  volatile int n = N;
  volatile double gain = 0.9;
  struct Settings settings;
  show("start");
  stored_globally(n), show("global");
  stored_by_setter(n, &settings), show("setter");
  scale(n, get(1), 0.7), show("getter"), scale(n, get(0), 0.3), show("getter");
  taps(n, 7), taps(n, 8), show("trips");
  tested(n, gain), show("test");
  power(n, 2), show("square"), power(n, -1), show("reciprocal");
  exponential(n, 8), show("eight"), exponential(n, 0.5), show("half");
  affine(n, 0.1, 0.7, -0.06), affine(n, 0.3, 0.9, -0.26), show("all constant");
  scaled_product(n, 1), scaled_product(n, -1), show("unit");
  wider_cpu(n), same_cpu(n), show("caller");
}
