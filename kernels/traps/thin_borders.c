/* Catches running an image's interior apart from its borders where there is none: the filter is as wide
 * as the image or wider, so both borders clamp the same pixel. */
#include "harness.h"

static int clamp(int value, int last) { return value < 0 ? 0 : value > last ? last : value; }

KERNEL void blur(int w, int h, int radius, float *out, const float *in, const float *taps) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float sum = 0;
      for (int u = -radius; u <= radius; u++) sum += taps[u + radius] * in[y * w + clamp(x + u, w - 1)];
      out[y * w + x] = sum;
    }
}

/* A border pixel reads the interior's results, and the interior the border's. */
KERNEL void in_place(int w, int h, float *image) {
  for (int x = 0; x < w; x++)
    for (int y = 0; y < h; y++)
      image[y * w + x] = 0.25f * image[y * w + clamp(x - 2, w - 1)] + 0.5f * image[y * w + clamp(x + 1, w - 1)];
}

int main(void) {
  const int shapes[][3] = {{150, 9, 3}, {7, 40, 3}, {6, 40, 3}, {2, 40, 5}, {1, 1, 4}, {70, 1, 0}, {70, 3, 35}, {70, 3, -1}};
  float *taps = bench_alloc(4 * 71);
  bench_fill_f32(taps, 71, 1);
  for (int t = 0; t < 8; t++) {
    int w = bench_opaque(shapes[t][0]), h = bench_opaque(shapes[t][1]);
    float *in = bench_alloc_fenced(4 * w * h), *out = bench_alloc_fenced(4 * w * h);
    bench_fill_f32(in, w * h, 2);
    blur(w, h, bench_opaque(shapes[t][2]), out, in, taps);
    in_place(w, h, out);
    bench_hash_f32(out, w * h);
  }
}
