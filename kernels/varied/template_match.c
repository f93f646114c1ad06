/* Sums of squared differences between a patch and every place of an 8-bit image. The result is
 * written through a pointer that only ever moves on. */
#include "harness.h"

KERNEL void match(const uint8_t *image, int width, int height, const uint8_t *patch, int side,
                  float *out) {
  for (int y = 0; y + side <= height; y++)
    for (int x = 0; x + side <= width; x++) {
      float sum = 0;
      const uint8_t *p = patch;
      for (int v = 0; v < side; v++) {
        const uint8_t *row = image + (y + v) * width + x;
        for (int u = 0; u < side; u++) {
          float gap = row[u] - *p++;
          sum += gap * gap;
        }
      }
      *out++ = sum;
    }
}

int main(void) {
  int width = bench_size(141, 1600), height = bench_size(77, 1200), side = bench_opaque(13);
  size_t places = (size_t)(width - side + 1) * (height - side + 1);
  uint8_t *image = bench_alloc(width * height), *patch = bench_alloc(side * side);
  float *out = bench_alloc(sizeof *out * places);
  bench_fill_u8(image, width * height, 1);
  bench_fill_u8(patch, side * side, 2);
  bench_start();
  match(image, width, height, patch, side, out);
  bench_stop();
  bench_hash_f32(out, places);
}
