// Filters a grey A4 page of 300 dots an inch with Leptonica.

#include "cases.h"
#include <allheaders.h>

// Rows of dark marks on a light, noisy ground.
static PIX *scanned_page(void) {
  PIX *page = pixCreate(2480, 3508, 8);
  random_state = 1;
  for (int y = 0; y < pixGetHeight(page); y++)
    for (int x = 0; x < pixGetWidth(page); x++)
      pixSetPixel(page, x, y, (y % 50 < 30 && x % 23 < 6 ? 50 : 220) + 25 * noise());
  return page;
}

// Pixel by pixel, because the padding of a row is not part of the result.
static void hash_pixels(PIX *image) {
  for (int y = 0; y < pixGetHeight(image); y++)
    for (int x = 0; x < pixGetWidth(image); x++) {
      l_uint32 pixel;
      pixGetPixel(image, x, y, &pixel);
      hash(&pixel, 1);
    }
}

#define FILTER(name, repeats, call)                                                                \
  CASE(name) for (int i = 0; i < repeats; i++) {                                                   \
    PIX *result;                                                                                   \
    TIMED(result = call);                                                                          \
    require(result != NULL);                                                                       \
    if (i == 0)                                                                                    \
      hash_pixels(result);                                                                         \
    pixDestroy(&result);                                                                           \
  }

int main(int argc, char **argv) {
  PIX *page = scanned_page();
  L_KERNEL *square = makeGaussianKernel(2, 2, 1.5, 1), *row, *column;
  makeGaussianKernelSep(4, 4, 2, 1, &row, &column);
  FILTER("convolve", 1, pixConvolve(page, square, 8, 1))
  FILTER("convolve-separable", 1, pixConvolveSep(page, row, column, 8, 1))
  FILTER("block-convolve", 5, pixBlockconvGray(page, NULL, 7, 7))
  FILTER("scale-linear", 3, pixScaleGrayLI(page, 1.3, 1.3))
  FILTER("scale-area", 6, pixScaleAreaMap(page, 0.4, 0.4))
  FILTER("sobel", 6, pixSobelEdgeFilter(page, L_ALL_EDGES))
  FILTER("erode", 3, pixErodeGray(page, 7, 7))
  FILTER("rotate", 3, pixRotateAMGray(page, 0.05, 255))
  FILTER("rotate-90", 10, pixRotate90(page, 1))
  FILTER("sharpen", 4, pixUnsharpMaskingGray(page, 2, 0.5))
}
