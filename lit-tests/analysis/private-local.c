// A local array is live-out only if something can read it afterwards.
// RUN: %ir %s | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s

#define MIRROR                                                                                     \
  float t[64];                                                                                     \
  for (long i = 0; i < n; i++) {                                                                   \
    for (long j = 0; j < 64; j++)                                                                  \
      t[j] = A[i][j];                                                                              \
    for (long j = 0; j < 64; j++)                                                                  \
      A[i][j] = t[63 - j];                                                                         \
  }

// CHECK-LABEL: Function: dead
// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def: MemRef_t[0:1:64]
// CHECK-NEXT: use: none
// CHECK-NEXT: live-out: none
void dead(long n, float A[][64]) { MIRROR }

// CHECK-LABEL: Function: read
// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def
// CHECK-NEXT: use
// CHECK-NEXT: live-out: MemRef_t[0:1:64]
float read(long n, float A[][64]) { MIRROR return t[n]; }

// CHECK-LABEL: Function: passed
// CHECK: Loop %for.cond: MemRef_t is private
// CHECK-NEXT: def
// CHECK-NEXT: use
// CHECK-NEXT: live-out: MemRef_t[0:1:64]
void show(float *);
void passed(long n, float A[][64]) { MIRROR show(t); }
