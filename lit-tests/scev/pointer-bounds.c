// Pointers may be compared and subtracted.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: compared
// CHECK: Stmt_for_body[i0] : {{.*}}i0 >= 0 and 4i0 < -first + last
// CHECK: MemRef_first[i0]
// CHECK-LABEL: Function: subtracted
// CHECK: Stmt_for_body[i0] : 0 <= i0 < -first + last

void compared(float *first, float *last) {
  for (float *p = first; p < last; p++)
    *p = 0;
}

void subtracted(char *first, char *last) {
  for (long i = 0; i < last - first; i++)
    first[i] = 0;
}
