// The product of two vectors of vectors, returned by value, with the bounds asked of the first rows.
#include "harness.h"
#include <vector>

using Matrix = std::vector<std::vector<double>>;

KERNEL Matrix multiply(const Matrix &a, const Matrix &b) {
  Matrix c(a.size(), std::vector<double>(b[0].size()));
  for (size_t i = 0; i < a.size(); ++i)
    for (size_t j = 0; j < b[0].size(); ++j)
      for (size_t k = 0; k < a[i].size(); ++k) c[i][j] += a[i][k] * b.at(k).at(j);
  return c;
}

int main() {
  size_t n = bench_size(67, 650), m = bench_size(75, 700);
  Matrix a(n, std::vector<double>(m)), b(m, std::vector<double>(n));
  unsigned seed = 1;
  for (Matrix *each : {&a, &b})
    for (auto &row : *each) bench_fill_f64(row.data(), row.size(), seed++);
  bench_start();
  Matrix c = multiply(a, b);
  bench_stop();
  for (auto &row : c) bench_hash_f64(row.data(), row.size());
}
