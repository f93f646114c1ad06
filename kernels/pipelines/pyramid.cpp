// One level of a Laplacian pyramid: blur, downsample by 2, upsample bilinearly, and subtract from
// the input. Each stage is a function that returns a new image, and edges are replicated.
#include "harness.h"
#include <algorithm>
#include <vector>

struct Image {
  int width, height;
  std::vector<float> pixels;
  Image(int w, int h) : width(w), height(h), pixels(std::size_t(w) * h) {}
  float &operator()(int x, int y) { return pixels[y * width + x]; }
  float operator()(int x, int y) const { return pixels[y * width + x]; }
};

static Image blur_rows(const Image &in) {
  Image out(in.width, in.height);
  for (int y = 0; y < in.height; ++y)
    for (int x = 0; x < in.width; ++x) {
      int left = std::max(x - 1, 0), right = std::min(x + 1, in.width - 1);
      out(x, y) = 0.25f * in(left, y) + 0.5f * in(x, y) + 0.25f * in(right, y);
    }
  return out;
}

static Image blur_columns(const Image &in) {
  Image out(in.width, in.height);
  for (int y = 0; y < in.height; ++y) {
    int above = std::max(y - 1, 0), below = std::min(y + 1, in.height - 1);
    for (int x = 0; x < in.width; ++x)
      out(x, y) = 0.25f * in(x, above) + 0.5f * in(x, y) + 0.25f * in(x, below);
  }
  return out;
}

static Image upsample(const Image &in, int width, int height) {
  Image out(width, height);
  for (int y = 0; y < height; ++y) {
    int y0 = y / 2, y1 = std::min((y + 1) / 2, in.height - 1);
    for (int x = 0; x < width; ++x) {
      int x0 = x / 2, x1 = std::min((x + 1) / 2, in.width - 1);
      out(x, y) = 0.25f * (in(x0, y0) + in(x1, y0) + in(x0, y1) + in(x1, y1));
    }
  }
  return out;
}

KERNEL void laplacian_level(const Image &in, Image &coarse, Image &detail) {
  Image across = blur_rows(in);
  Image blurred = blur_columns(across);
  for (int y = 0; y < coarse.height; ++y)
    for (int x = 0; x < coarse.width; ++x) coarse(x, y) = blurred(2 * x, 2 * y);
  Image expanded = upsample(coarse, in.width, in.height);
  for (int y = 0; y < in.height; ++y)
    for (int x = 0; x < in.width; ++x) detail(x, y) = in(x, y) - expanded(x, y);
}

int main() {
  int w = bench_size(119, 3840), h = bench_size(86, 2160), frames = bench_size(2, 5);
  Image in(w, h), coarse((w + 1) / 2, (h + 1) / 2), detail(w, h);
  bench_fill_f32(in.pixels.data(), in.pixels.size(), 1);
  bench_start();
  for (int f = 0; f < frames; ++f) laplacian_level(in, coarse, detail);
  bench_stop();
  bench_hash_f32(coarse.pixels.data(), coarse.pixels.size());
  bench_hash_f32(detail.pixels.data(), detail.pixels.size());
}
