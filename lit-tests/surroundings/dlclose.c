// A library gives back the buffers that it kept when it is unloaded. This catches an address space
// that grows with each dlopen, and an exit handler left pointing into the unloaded code.
// RUN: %clang -O2 %s -ldl -o %t
// DEFINE: %{library} = %clang -O2 -shared -fPIC -fpass-plugin=%plugin %S/Inputs/nests.c -o %t.so
// RUN: %{library} && %t %t.so
// RUN: env SCOPTILE_OPTIONS=trace %{library} && %t %t.so 2>&1 | FileCheck %s
// CHECK-COUNT-12: scoptile: product{{.*}}: fast 1, original 0
#include "Inputs/product.h"
#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>

enum { N = 320 };
double a[N * N], c[N * N];

static long pages(void) {
  long count;
  FILE *file = fopen("/proc/self/statm", "r");
  assert(fscanf(file, "%ld", &count) == 1);
  fclose(file);
  return count;
}

int main(int count, char **words) {
  fill(a, N * N, 0);
  long settled = 0;
  for (int round = 0; round < 12; round++) {
    void *library = dlopen(words[1], RTLD_NOW);
    void (*product)(int, double *, double *, double *) = dlsym(library, "product");
    product(N, c, a, a);
    dlclose(library);
    assert(!dlopen(words[1], RTLD_NOW | RTLD_NOLOAD));
    if (round == 1) settled = pages();
  }
  assert(pages() <= settled);
}
