// The longest common subsequence of two strings, in a vector of vectors, with a branch for each cell.
#include "harness.h"
#include <algorithm>
#include <string>
#include <vector>

KERNEL int longest(const std::string &a, const std::string &b, std::vector<std::vector<int>> &table) {
  for (size_t i = 1; i <= a.size(); i++)
    for (size_t j = 1; j <= b.size(); j++)
      if (a[i - 1] == b[j - 1])
        table[i][j] = table[i - 1][j - 1] + 1;
      else
        table[i][j] = std::max(table[i - 1][j], table[i][j - 1]);
  return table[a.size()][b.size()];
}

static std::string text(size_t length, unsigned seed) {
  std::string made(length, ' ');
  bench_fill_u8(reinterpret_cast<uint8_t *>(made.data()), length, seed);
  for (char &letter : made) letter = 'a' + (letter & 3);
  return made;
}

int main() {
  size_t n = bench_size(113, 2200), m = bench_size(139, 2500);
  std::vector<std::vector<int>> table(n + 1, std::vector<int>(m + 1));
  for (int pair = 0; pair < bench_size(2, 12); pair++) {
    std::string a = text(n, 2 * pair), b = text(m, 2 * pair + 1);
    bench_start();
    int length = longest(a, b, table);
    bench_stop();
    bench_hash(&length, sizeof length);
  }
  for (auto &row : table) bench_hash(row.data(), 4 * row.size());
}
