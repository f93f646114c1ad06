// Catches dropping the check of `at()` because the first row is long enough: a later one is not, and
// the handler sees exactly the cells written before the throw.
#include "harness.h"
#include <stdexcept>
#include <vector>

using Matrix = std::vector<std::vector<unsigned>>;

KERNEL void multiply(Matrix &c, const Matrix &a, const Matrix &b) {
  for (size_t i = 0; i < a.size(); ++i)
    for (size_t j = 0; j < b[0].size(); ++j)
      for (size_t k = 0; k < a[i].size(); ++k) c[i].at(j) += a[i][k] * b.at(k).at(j);
}

KERNEL void add_columns(std::vector<unsigned> &sums, const Matrix &a) {
  for (const auto &row : a) {
    unsigned *sum = sums.data();
    for (unsigned cell : row) *sum = 3 * *sum + cell, ++sum;
  }
}

// Each row's length picks the next row.
KERNEL void hop(std::vector<unsigned> &sums, const std::vector<std::vector<char>> &a) {
  for (size_t i = 0; i < a.size(); i += a[i].size() + 1)
    for (size_t k = 0; k < a[i].size(); ++k) sums[k] += a[i][k];
}

static Matrix filled(size_t rows, size_t columns, unsigned seed) {
  Matrix made(rows, std::vector<unsigned>(columns));
  for (auto &row : made) bench_fill_u8((uint8_t *)row.data(), 4 * columns, seed++);
  return made;
}

int main() {
  size_t n = bench_opaque(45), m = bench_opaque(51), p = bench_opaque(39);
  for (int t = 0; t < 9; t++) {
    Matrix a = filled(n, p, 1), b = filled(p, m, 100), c = filled(n, m, 200);
    if (t == 1) a[30].pop_back();
    if (t == 2) a[30].push_back(7);
    if (t == 3) a[0].clear();
    if (t == 4) b[p - 1].pop_back();
    if (t == 5) b[0].pop_back();
    if (t == 6) b[9] = {};
    if (t == 7) c[n - 1].pop_back();
    if (t == 8) b.pop_back();
    try {
      multiply(c, a, b);
    } catch (const std::out_of_range &) {
      bench_hash(&t, sizeof t);
    }
    add_columns(c[0], a);
    hop(c[1], {n, std::vector<char>(t, 'a')});
    for (auto &row : c) bench_hash(row.data(), 4 * row.size());
  }
}
