// A clone for AVX2 would expect the 256 bits that `spread` returns in ymm0, and not in xmm0 and xmm1.
// RUN: %same %s -Wno-psabi
// RUN: SCOPTILE_OPTIONS=force %same %s -Wno-psabi
#include <stdio.h>
typedef double v4 __attribute__((vector_size(32)));
__attribute__((noinline, const)) v4 spread(double v) { return (v4){v, v + 1, v + 2, v + 3}; }
#define FIVE(F, k) F(k) F(k + 1) F(k + 2) F(k + 3) F(k + 4)
#define EACH(F) FIVE(F, 0) FIVE(F, 5) FIVE(F, 10) FIVE(F, 15) FIVE(F, 20)
#define FILL(k) t[k] = 1 / (in[i][k] + 1) / (in[i][k] + 3);
#define USE(k) out[i][k] = t[24 - (k)] / t[k];
double in[300][32], out[300][32], t[25];
__attribute__((noinline)) void f(int n, double (*out)[32], double (*in)[32], double *t) {
  for (int i = 0; i < n; i++) {
    EACH(FILL) EACH(USE)
    out[i][25] = spread(t[3])[3];
  }
}
int main() { volatile int n = 300; f(n, out, in, t); printf("%g\n", out[1][25]); }
