// An exception passes through functions with fast versions, and finds the state of the source's order.
// RUN: SCOPTILE_OPTIONS='force;trace;only=guarded|checked' %same %s -fverify-intermediate-code 2>&1 | FileCheck %s
// CHECK-DAG: scoptile: guarded{{.*}}: fast 2, original 0
// CHECK-DAG: scoptile: checked{{.*}}: fast 1, original 1
#include <cstdio>
#include <stdexcept>
#include <vector>

using Matrix = std::vector<unsigned>;

struct Witness {
  const Matrix &seen;
  [[gnu::noinline]] ~Witness() {
    unsigned hash = 0;
    for (unsigned element : seen)
      hash = hash * 31 + element;
    std::printf("%u\n", hash);
  }
};

[[gnu::noinline]] void refuse(bool wanted) {
  if (wanted)
    throw std::runtime_error("refused");
}

// The handler uses a value that the nest computes.
[[gnu::noinline]] unsigned guarded(long n, Matrix &to, const Matrix &from, bool fails) {
  unsigned sum = 0;
  try {
    Witness witness{to};
    for (long j = 0; j < n; j++)
      for (long i = 0; i < n; i++)
        sum += to[i * n + j] += from[i * n + j];
    refuse(fails);
  } catch (const std::runtime_error &) {
    return ~sum;
  }
  return sum;
}

// The throw comes from the middle of the nest.
[[gnu::noinline]] void checked(long n, Matrix &to, const Matrix &from) {
  Witness witness{to};
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      to[i * n + j] = 3 * to[i * n + j] + from.at(i + 2 * j);
}

int main() {
  volatile long n = 37;
  Matrix to(n * n, 1), from(n * n, 2);
  for (bool fails : {false, true})
    std::printf("%u\n", guarded(n, to, from, fails));
  checked(n, to, from);
  try {
    checked(n, to, Matrix(2 * n, 5));
  } catch (const std::out_of_range &) {
    std::puts("out of range");
  }
}
