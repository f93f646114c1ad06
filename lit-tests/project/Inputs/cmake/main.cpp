#include <chrono>
#include <cstdio>
#include <vector>

using M = std::vector<std::vector<double>>;
void mul(M &c, const M &a, const M &b);

int main() {
  M a(500, std::vector<double>(500, 1.5)), b = a, c = a;
  mul(c, a, b);
  printf("%a\nat %lld\n", c[3][4], (long long)std::chrono::steady_clock::now().time_since_epoch().count());
}
