// A 2-D filter over an image of RGB structs, with a run-time radius, std::clamp at the borders and
// saturation.
#include "harness.h"
#include <algorithm>
#include <vector>

struct Pixel { uint8_t r, g, b; };

KERNEL void filter(const Pixel *in, Pixel *out, int w, int h, const std::vector<float> &taps, int radius) {
  const int side = 2 * radius + 1;
  for (int y = 0; y < h; ++y)
    for (int x = 0; x < w; ++x) {
      float r = 0, g = 0, b = 0;
      for (int v = -radius; v <= radius; ++v)
        for (int u = -radius; u <= radius; ++u) {
          const Pixel &p = in[std::clamp(y + v, 0, h - 1) * w + std::clamp(x + u, 0, w - 1)];
          const float tap = taps[(v + radius) * side + u + radius];
          r += tap * p.r;
          g += tap * p.g;
          b += tap * p.b;
        }
      out[y * w + x] = {uint8_t(std::min(r, 255.f)), uint8_t(std::min(g, 255.f)), uint8_t(std::min(b, 255.f))};
    }
}

int main() {
  int w = bench_size(151, 2400), h = bench_size(45, 1600), radius = bench_opaque(3);
  std::vector<Pixel> in(w * h), out(w * h);
  std::vector<float> taps(49);
  bench_fill_u8(&in[0].r, 3 * in.size(), 1);
  bench_fill_f32(taps.data(), taps.size(), 2);
  for (float &tap : taps) tap /= 49;
  bench_start();
  filter(in.data(), out.data(), w, h, taps, radius);
  bench_stop();
  bench_hash(out.data(), 3 * out.size());
}
