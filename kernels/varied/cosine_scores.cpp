// Cosine similarities between all rows of a table, by std::inner_product over iterators. The upper
// triangle is computed and mirrored.
#include "harness.h"
#include <cmath>
#include <numeric>
#include <vector>

KERNEL void similarities(const std::vector<float> &table, std::size_t n, std::size_t dim,
                         std::vector<float> &scores) {
  std::vector<float> norms(n);
  for (std::size_t i = 0; i < n; ++i) {
    auto row = table.begin() + i * dim;
    norms[i] = std::sqrt(std::inner_product(row, row + dim, row, 0.0f));
  }
  for (std::size_t i = 0; i < n; ++i)
    for (std::size_t j = i; j < n; ++j) {
      auto row = table.begin() + i * dim;
      float dot = std::inner_product(row, row + dim, table.begin() + j * dim, 0.0f);
      scores[i * n + j] = scores[j * n + i] = dot / (norms[i] * norms[j]);
    }
}

int main() {
  std::size_t n = bench_size(93, 1700), dim = bench_size(57, 384);
  std::vector<float> table(n * dim), scores(n * n);
  bench_fill_f32(table.data(), table.size(), 1);
  bench_start();
  similarities(table, n, dim, scores);
  bench_stop();
  bench_hash_f32(scores.data(), scores.size());
}
