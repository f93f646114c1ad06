// An allocation is not moved ahead of a stage that reads what `operator new` changes.
// RUN: %clangxx -O2 -DALLOCATOR -c %s -o %t.o
// RUN: %same %s %t.o
#include <cstdio>
#include <cstdlib>
#include <vector>
extern int allocations;
#ifdef ALLOCATOR
int allocations;
void *operator new(size_t size) { return allocations++, malloc(size); }
void operator delete(void *memory) noexcept { free(memory); }
#else
__attribute__((noinline)) void blur(float *out, const float *in, long w, long h) {
  std::vector<float> a(w * h);
  for (long y = 0; y < h; y++)
    for (long x = 0; x < w; x++) a[y * w + x] = in[y * w + x] + allocations;
  std::vector<float> b(w * h);
  for (long y = 1; y < h - 1; y++)
    for (long x = 0; x < w; x++) b[y * w + x] = a[(y - 1) * w + x] + a[(y + 1) * w + x];
  for (long y = 2; y < h - 2; y++)
    for (long x = 0; x < w; x++) out[y * w + x] = (b[(y - 1) * w + x] + b[(y + 1) * w + x]) / 2;
}
float in[1600], out[1600];
volatile long side = 40;
int main() { allocations = 0; blur(out, in, side, side); printf("%g\n", out[800]); }
#endif
