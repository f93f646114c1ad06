// A finite-volume step of the 2-D shallow-water equations: Lax-Friedrichs fluxes through the x
// faces, then through the y faces, then the update. The outermost cells are a fixed boundary.
#include "harness.h"
#include <utility>
#include <vector>

constexpr float gravity = 9.81f;

// Depth and the two momenta, or their fluxes.
struct Fields {
  std::vector<float> h, hu, hv;
  explicit Fields(std::size_t cells) : h(cells), hu(cells), hv(cells) {}
};

// `ratio` is the time step over a cell's side, and no wave is faster than `speed`.
KERNEL void step(const Fields &q, Fields &next, int nx, int ny, float ratio, float speed) {
  // Each face has the index of the cell before it.
  Fields fx(q.h.size()), fy(q.h.size());

  for (int j = 1; j < ny - 1; ++j)
    for (int i = 0; i < nx - 1; ++i) {
      int l = j * nx + i, r = l + 1;
      float ul = q.hu[l] / q.h[l], ur = q.hu[r] / q.h[r];
      float pressure = 0.5f * gravity * (q.h[l] * q.h[l] + q.h[r] * q.h[r]);
      fx.h[l] = 0.5f * (q.hu[l] + q.hu[r] - speed * (q.h[r] - q.h[l]));
      fx.hu[l] = 0.5f * (q.hu[l] * ul + q.hu[r] * ur + pressure - speed * (q.hu[r] - q.hu[l]));
      fx.hv[l] = 0.5f * (q.hv[l] * ul + q.hv[r] * ur - speed * (q.hv[r] - q.hv[l]));
    }

  for (int j = 0; j < ny - 1; ++j)
    for (int i = 1; i < nx - 1; ++i) {
      int l = j * nx + i, r = l + nx;
      float vl = q.hv[l] / q.h[l], vr = q.hv[r] / q.h[r];
      float pressure = 0.5f * gravity * (q.h[l] * q.h[l] + q.h[r] * q.h[r]);
      fy.h[l] = 0.5f * (q.hv[l] + q.hv[r] - speed * (q.h[r] - q.h[l]));
      fy.hu[l] = 0.5f * (q.hu[l] * vl + q.hu[r] * vr - speed * (q.hu[r] - q.hu[l]));
      fy.hv[l] = 0.5f * (q.hv[l] * vl + q.hv[r] * vr + pressure - speed * (q.hv[r] - q.hv[l]));
    }

  for (int j = 1; j < ny - 1; ++j)
    for (int i = 1; i < nx - 1; ++i) {
      int c = j * nx + i;
      next.h[c] = q.h[c] - ratio * (fx.h[c] - fx.h[c - 1] + fy.h[c] - fy.h[c - nx]);
      next.hu[c] = q.hu[c] - ratio * (fx.hu[c] - fx.hu[c - 1] + fy.hu[c] - fy.hu[c - nx]);
      next.hv[c] = q.hv[c] - ratio * (fx.hv[c] - fx.hv[c - 1] + fy.hv[c] - fy.hv[c - nx]);
    }
}

int main() {
  int nx = bench_size(123, 2400), ny = bench_size(81, 1800), frames = bench_size(3, 5);
  std::size_t cells = std::size_t(nx) * ny;
  Fields q(cells);
  bench_fill_f32(q.h.data(), cells, 1);
  bench_fill_f32(q.hu.data(), cells, 2);
  bench_fill_f32(q.hv.data(), cells, 3);
  Fields next = q;
  bench_start();
  for (int f = 0; f < frames; ++f) {
    step(q, next, nx, ny, 0.05f, 7.0f);
    std::swap(q, next);
  }
  bench_stop();
  bench_hash_f32(q.h.data(), cells);
  bench_hash_f32(q.hu.data(), cells);
  bench_hash_f32(q.hv.data(), cells);
}
