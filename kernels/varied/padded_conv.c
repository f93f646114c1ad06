/* A convolution layer, channels last, with a run-time stride. Taps outside the image are skipped by
 * `continue`, and all sizes sit in a struct. */
#include "harness.h"

typedef struct { int height, width, inputs, outputs, taps, stride, pad; } Layer;

KERNEL void convolve(const Layer *l, const float *in, const float *weights, float *out) {
  int rows = (l->height + 2 * l->pad - l->taps) / l->stride + 1;
  int columns = (l->width + 2 * l->pad - l->taps) / l->stride + 1;
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++)
      for (int o = 0; o < l->outputs; o++) {
        float sum = 0;
        for (int v = 0; v < l->taps; v++)
          for (int u = 0; u < l->taps; u++) {
            int sy = y * l->stride + v - l->pad, sx = x * l->stride + u - l->pad;
            if (sy < 0 || sy >= l->height || sx < 0 || sx >= l->width) continue;
            for (int c = 0; c < l->inputs; c++)
              sum += in[(sy * l->width + sx) * l->inputs + c] *
                     weights[((v * l->taps + u) * l->inputs + c) * l->outputs + o];
          }
        out[(y * columns + x) * l->outputs + o] = sum;
      }
}

int main(void) {
  Layer l = {bench_size(19, 90),  bench_size(23, 100), bench_size(9, 64), bench_size(70, 96),
             bench_opaque(3), bench_opaque(1), bench_opaque(1)};
  size_t pixels = l.height * l.width, count = l.taps * l.taps * l.inputs * l.outputs;
  float *in = bench_alloc(4 * pixels * l.inputs), *out = bench_alloc(4 * pixels * l.outputs);
  float *weights = bench_alloc(4 * count);
  bench_fill_f32(in, pixels * l.inputs, 1);
  bench_fill_f32(weights, count, 2);
  bench_start();
  convolve(&l, in, weights, out);
  bench_stop();
  bench_hash_f32(out, pixels * l.outputs);
}
