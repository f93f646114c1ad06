// With several sizes on one base, an element is the smallest, and a wider access covers several.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: Element size 2
// CHECK: MemRef_A[o0] : 4i0 <= o0 <= 3 + 4i0
// CHECK: MemRef_A[i0]

void f(long n, void *A) {
  for (long i = 0; i < n; i++)
    ((short *)A)[i] = ((double *)A)[i];
}
