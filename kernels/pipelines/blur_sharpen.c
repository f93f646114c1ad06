/* Unsharp mask of a float image: a separable 5-tap Gaussian blur, then the detail that the blur
 * removed is amplified and added back. A border of two pixels is left as it is. */
#include "harness.h"
#include <stdlib.h>

KERNEL int sharpen(const float *src, float *dst, int width, int height, float amount) {
  size_t pixels = (size_t)width * height;
  float *across = malloc(sizeof(float) * pixels);
  float *blurred = malloc(sizeof(float) * pixels);
  if (!across || !blurred) {
    free(across);
    free(blurred);
    return -1;
  }

  for (int y = 0; y < height; y++)
    for (int x = 2; x < width - 2; x++) {
      const float *p = src + y * width + x;
      across[y * width + x] = (p[-2] + 4 * p[-1] + 6 * p[0] + 4 * p[1] + p[2]) / 16;
    }
  for (int y = 2; y < height - 2; y++)
    for (int x = 2; x < width - 2; x++) {
      const float *p = across + y * width + x;
      blurred[y * width + x] =
          (p[-2 * width] + 4 * p[-width] + 6 * p[0] + 4 * p[width] + p[2 * width]) / 16;
    }
  for (int y = 2; y < height - 2; y++)
    for (int x = 2; x < width - 2; x++) {
      int i = y * width + x;
      dst[i] = src[i] + amount * (src[i] - blurred[i]);
    }

  free(across);
  free(blurred);
  return 0;
}

int main(void) {
  int width = bench_size(131, 3840), height = bench_size(77, 2160), frames = bench_size(2, 8);
  size_t pixels = (size_t)width * height;
  float *src = bench_alloc(sizeof(float) * pixels), *dst = bench_alloc(sizeof(float) * pixels);
  bench_fill_f32(src, pixels, 1);
  bench_start();
  for (int f = 0; f < frames; f++)
    if (sharpen(src, dst, width, height, 1.5f) != 0) return 1;
  bench_stop();
  bench_hash_f32(dst, pixels);
}
