// Finds the travel times of a wave through layered ground with eikonalfm's fast marching.

#include "cases.h"
#include <factoredmarcher.hpp>

template <class Method> static void march(std::vector<usize> shape) {
  MarcherInfo grid(shape.size(), shape.data());
  std::vector<double> speeds(grid.size), times(grid.size), spacing(shape.size(), 0.1);
  for (usize i = 0; i < grid.size; i++)
    speeds[i] = 1 + 0.2 * (5 * i / grid.size) + 0.01 * noise();
  Method method(speeds.data(), grid, spacing.data(), 2);
  TIMED(method.solve(shape.back() / 2, times.data()));
  hash(times.data(), grid.size * sizeof(double));
}

int main(int argc, char **argv) {
  CASE("plane") march<Marcher>({1000, 1000});
  CASE("volume") march<Marcher>({80, 80, 80});
  CASE("factored") march<FactoredMarcher>({800, 800});
}
