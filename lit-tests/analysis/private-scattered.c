// Writes at unknown places define nothing, and need not overwrite each other.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

// CHECK: Loop %for.cond: MemRef_t is not private: the elements that it writes have a subscript that is not affine
// CHECK-NEXT: def: none

void f(long n, long *where, float *t) {
  for (long i = 0; i < n; i++)
    t[where[i]] = i;
}
