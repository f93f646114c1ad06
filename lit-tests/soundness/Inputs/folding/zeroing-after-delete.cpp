// The fallback must not zero a block that has been freed, and that its loops do not touch.
#include <cstdio>
__attribute__((noinline)) void blur(float *out, const float *in, long w, long h, bool cancelled) {
  float *t = new float[w * h]();
  if (cancelled) delete[] t, h = 0;
  for (long y = 0; y < h; y++)
    for (long x = 0; x < w; x++) t[y * w + x] = in[y * w + x] / 3 + 1;
  for (long y = 1; y < h - 1; y++)
    for (long x = 0; x < w; x++) out[y * w + x] = t[(y - 1) * w + x] + t[y * w + x] / 2 + t[(y + 1) * w + x];
  if (!cancelled) delete[] t;
}
float a[1000 * 1000], b[1000 * 1000];
volatile long side = 1000;
int main() { blur(a, b, side, side, side > 0); puts("done"); }
