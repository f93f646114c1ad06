// The `memset` on the way that the model leaves out must stay in the fallback.
#include <cstdio>
#include <cstring>
__attribute__((noinline)) void blur(float *out, const float *in, long w, long h, bool mute) {
  float *t = new float[w * h]();
  for (long y = 0; y < h; y++) {
    for (long x = 0; x < w; x++) t[y * w + x] = in[y * w + x] / 3 + 1;
    if (mute) {
      fputs("", stderr), fflush(stderr);
      memset(t + y * w, 0, 4 * w);
    }
    for (long x = 1; x < w - 1; x++) out[x * h + y] = t[y * w + x - 1] + t[y * w + x + 1];
  }
  delete[] t;
}
float in[1600], out[1600];
volatile long side = 40;
int main() { blur(out, in, side, side, side > 0); printf("%g\n", out[805]); }
