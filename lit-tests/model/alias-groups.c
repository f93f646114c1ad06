// Arrays that may overlap are listed with their ends, as Polly does: a line for each that is only read.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: unknown
// CHECK: Alias Groups (2):
// CHECK-NEXT: {{\[\[}} <[n] -> { MemRef_B[(1)] : n > 0 }, [n] -> { MemRef_B[(1 + n)] : n > 0 }> <[n] -> { MemRef_A[(0)] : n > 0 }, [n] -> { MemRef_A[(n)] : n > 0 }> <{{.*}}MemRef_D[(-1 + 2n)] : n > 0 }> ]]
// CHECK-NEXT: {{\[\[}} <MemRef_C> <{{.*}}MemRef_A{{.*}}> <{{.*}}MemRef_D{{.*}}> ]]
// CHECK-LABEL: Function: apart
// CHECK: Alias Groups (0):

void unknown(long n, float *A, float *B, float *C, float *D) {
  for (long i = 0; i < n; i++) {
    A[i] = B[i + 1] + C[i * i];
    D[2 * i] = 1;
  }
}

void apart(long n, float *restrict A, float *B) {
  for (long i = 0; i < n; i++)
    A[i] = B[i];
}
