// The block in use is smaller than the last one that the same call has made.
#include <cstdio>
volatile long tries = 2, wanted = 0;
__attribute__((noinline)) void blur(float *out, const float *in, long w, long h) {
  float *t = nullptr;
  for (long i = 0; i < tries; i++) {
    float *candidate = new float[w * h + i * 10000000]();
    if (i == wanted) t = candidate; else delete[] candidate;
  }
  for (long y = 0; y < h; y++)
    for (long x = 0; x < w; x++) t[y * w + x] = in[y * w + x] / 3 + 1;
  for (long y = 1; y < h - 1; y++)
    for (long x = 0; x < w; x++) out[y * w + x] = t[(y - 1) * w + x] + t[y * w + x] / 2 + t[(y + 1) * w + x];
  delete[] t;
}
float image[40 * 40];
volatile long side = 40;
int main() { blur(image, image, side, side); printf("done %g\n", image[50]); }
