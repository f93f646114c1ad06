// Jacobi sweeps as a member function. The two grids are vectors that std::swap exchanges.
#include "harness.h"
#include <vector>

class Plate {
public:
  Plate(int rows, int columns) : rows_(rows), columns_(columns), now_(rows * columns) {
    bench_fill_f64(now_.data(), now_.size(), 1);
    next_ = now_;
  }
  KERNEL void relax(int sweeps) {
    for (int s = 0; s < sweeps; ++s) {
      for (int i = 1; i + 1 < rows_; ++i)
        for (int j = 1; j + 1 < columns_; ++j)
          next_[at(i, j)] =
              0.25 * (now_[at(i - 1, j)] + now_[at(i + 1, j)] + now_[at(i, j - 1)] + now_[at(i, j + 1)]);
      std::swap(now_, next_);
    }
  }
  void hash() const { bench_hash_f64(now_.data(), now_.size()); }

private:
  std::size_t at(int i, int j) const { return std::size_t(i) * columns_ + j; }
  int rows_, columns_;
  std::vector<double> now_, next_;
};

int main() {
  Plate plate(bench_size(83, 2600), bench_size(101, 2900));
  bench_start();
  plate.relax(bench_size(19, 50));
  bench_stop();
  plate.hash();
}
