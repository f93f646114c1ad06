// The source clears only what `realloc` has added, so the fallback must not clear the whole allocation.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
float in[300 * 300], out[300 * 300];
__attribute__((noinline)) void f(float *old, int w, int h, int passes) {
  float *t = realloc(old, 4 * 300 * 300);
  memset(t + 300 * 150, 0, 4 * 300 * 150);
  for (int y = 0; y < h; y++)
    for (int k = 0; k < passes; k++)
      for (int x = 0; x < w; x++) t[y * w + x] = in[y * w + x] / 3 + k;
  for (int y = 1; y < h - 1; y++)
    for (int x = 0; x < w; x++) out[y * w + x] = t[(y - 1) * w + x] + t[(y + 1) * w + x];
  free(t);
}
int main() {
  volatile int n = 300, none = 0;
  float *old = malloc(4 * 300 * 150);
  for (int i = 0; i < 300 * 150; i++) old[i] = 7;
  f(old, n, n, none);
  printf("%g\n", out[1505]);
}
