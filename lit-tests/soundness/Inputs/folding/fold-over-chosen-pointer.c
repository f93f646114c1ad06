// If `t` were folded, it would use its first rows, which lie outside the range that the guard tests. `top` reads row 0.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
float in[300 * 300], out[300 * 300], first[300] = {[5] = 7};
__attribute__((noinline)) void f(int w, int h, int flag) {
  float *t = malloc(4l * w * h);
  memcpy(t, first, 4l * w);
  for (int y = 1; y < h; y++)
    for (int x = 0; x < w; x++) t[y * w + x] = in[y * w + x] / 3;
  const float *top = flag ? t : in;
  for (int y = 2; y < h - 1; y++)
    for (int x = 0; x < w; x++) out[y * w + x] = t[(y - 1) * w + x] + t[(y + 1) * w + x] + top[x];
  free(t);
}
int main() { volatile int n = 300; f(n, n, n); printf("%g\n", out[300 * 50 + 5]); }
