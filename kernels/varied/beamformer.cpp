// Weighted sums of complex signals. std::complex's product hides a library call for NaNs.
#include "harness.h"
#include <complex>
#include <vector>

using Sample = std::complex<float>;

KERNEL void steer(const std::vector<Sample> &weights, const std::vector<Sample> &signals,
                  std::vector<Sample> &beams, int count, int sensors, int samples) {
  for (int b = 0; b < count; ++b)
    for (int t = 0; t < samples; ++t) {
      Sample sum = 0;
      for (int s = 0; s < sensors; ++s) sum += std::conj(weights[b * sensors + s]) * signals[s * samples + t];
      beams[b * samples + t] = sum;
    }
}

int main() {
  int count = bench_size(21, 256), sensors = bench_size(33, 192), samples = bench_size(99, 4100);
  std::vector<Sample> weights(count * sensors), signals(sensors * samples), beams(count * samples);
  bench_fill_f32(reinterpret_cast<float *>(weights.data()), 2 * weights.size(), 1);
  bench_fill_f32(reinterpret_cast<float *>(signals.data()), 2 * signals.size(), 2);
  bench_start();
  steer(weights, signals, beams, count, sensors, samples);
  bench_stop();
  bench_hash_f32(reinterpret_cast<float *>(beams.data()), 2 * beams.size());
}
