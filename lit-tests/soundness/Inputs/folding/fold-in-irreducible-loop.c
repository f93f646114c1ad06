// The nests lie on a cycle that is no natural loop, and their second run reads rows of the first.
#include <stdio.h>
#include <stdlib.h>
volatile long resume = 0, rounds = 1;
__attribute__((noinline)) void blur(float *out, const float *in, long w, long h) {
  float *t = calloc(w * h, 4);
  long rows = h, round = 0;
  if (resume) goto next;
again:
  for (long y = 0; y < rows; y++)
    for (long x = 0; x < w; x++) t[y * w + x] = in[y * w + x] + round;
  for (long y = 1; y < h - 1; y++)
    for (long x = 0; x < w; x++) out[y * w + x] = t[(y - 1) * w + x] + t[(y + 1) * w + x];
next:
  rows = resume + 3;
  if (round++ < rounds) goto again;
  free(t);
}
float a[1600], b[1600];
volatile long side = 40;
int main(void) {
  for (int i = 0; i < 1600; i++) b[i] = i / 40;
  blur(a, b, side, side);
  printf("%g %g %g %g\n", a[80], a[280], a[440], a[1240]);
}
