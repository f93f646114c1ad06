/* An RGGB Bayer mosaic to packed RGB: green is interpolated along edges, red and blue from their
 * differences to green, and a colour matrix comes last. A border of two pixels is left as it is. */
#include "harness.h"
#include <math.h>
#include <stdlib.h>

static inline uint8_t to_byte(float v) { return v < 0 ? 0 : v > 255 ? 255 : (uint8_t)(v + 0.5f); }

/* The width and the height must be even. */
KERNEL int demosaic(const uint8_t *raw, uint8_t *rgb, int width, int height,
                    const float matrix[3][3]) {
  size_t pixels = (size_t)width * height;
  float *red = malloc(sizeof(float) * pixels);
  float *green = malloc(sizeof(float) * pixels);
  float *blue = malloc(sizeof(float) * pixels);
  int status = -1;
  if (!red || !green || !blue) goto done;

  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      int i = y * width + x;
      if ((x + y) & 1) {
        green[i] = raw[i];
      } else {
        float left = raw[i - 1], right = raw[i + 1], up = raw[i - width], down = raw[i + width];
        green[i] = fabsf(left - right) < fabsf(up - down) ? (left + right) / 2 : (up + down) / 2;
      }
    }

#define CHROMA(i) (raw[i] - green[i])
#define ACROSS(i) ((CHROMA(i - 1) + CHROMA(i + 1)) / 2)
#define DOWN(i) ((CHROMA(i - width) + CHROMA(i + width)) / 2)
#define CORNERS(i) ((ACROSS(i - width) + ACROSS(i + width)) / 2)
  for (int y = 2; y < height - 2; y += 2)
    for (int x = 2; x < width - 2; x += 2) {
      int r = y * width + x, gr = r + 1, gb = r + width, b = gb + 1;
      red[r] = raw[r];
      red[gr] = green[gr] + ACROSS(gr);
      red[gb] = green[gb] + DOWN(gb);
      red[b] = green[b] + CORNERS(b);
      blue[r] = green[r] + CORNERS(r);
      blue[gr] = green[gr] + DOWN(gr);
      blue[gb] = green[gb] + ACROSS(gb);
      blue[b] = raw[b];
    }

  for (int y = 2; y < height - 2; y++)
    for (int x = 2; x < width - 2; x++) {
      int i = y * width + x;
      for (int c = 0; c < 3; c++)
        rgb[3 * i + c] =
            to_byte(matrix[c][0] * red[i] + matrix[c][1] * green[i] + matrix[c][2] * blue[i]);
    }
  status = 0;

done:
  free(red);
  free(green);
  free(blue);
  return status;
}

int main(void) {
  static const float camera_to_srgb[3][3] = {
      {1.62f, -0.48f, -0.14f}, {-0.27f, 1.51f, -0.24f}, {0.03f, -0.56f, 1.53f}};
  int width = bench_size(134, 4000), height = bench_size(78, 3000), frames = bench_size(1, 2);
  size_t pixels = (size_t)width * height;
  uint8_t *raw = bench_alloc(pixels), *rgb = bench_alloc(3 * pixels);
  bench_fill_u8(raw, pixels, 1);
  bench_start();
  for (int f = 0; f < frames; f++)
    if (demosaic(raw, rgb, width, height, camera_to_srgb) != 0) return 1;
  bench_stop();
  bench_hash(rgb, 3 * pixels);
}
