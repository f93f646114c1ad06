// memset, memcpy and memmove touch ranges.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: set
// CHECK: MustWriteAccess
// CHECK-NEXT: MemRef_A[i0, o1] : 0 <= o1 < m
// CHECK-LABEL: Function: copy
// CHECK: MustWriteAccess
// CHECK-NEXT: MemRef_A[i0]
// CHECK-NEXT: ReadAccess
// CHECK-NEXT: MemRef_B[1 + i0]
// CHECK-LABEL: Function: move
// CHECK: MustWriteAccess
// CHECK-NEXT: MemRef_A[o0] : i0 <= o0 <= 99 + i0
// CHECK-NEXT: ReadAccess
// CHECK-NEXT: MemRef_A[o0] : i0 < o0 <= 100 + i0

void set(long n, long m, char A[][m]) {
  for (long i = 0; i < n; i++)
    __builtin_memset(A[i], 0, m);
}

void copy(long n, char A[][100], char B[][100]) {
  for (long i = 0; i < n; i++)
    __builtin_memcpy(A[i], B[i + 1], 100);
}

void move(long n, char *A) {
  for (long i = 0; i < n; i++)
    __builtin_memmove(A + i, A + i + 1, 100);
}
