// Pointers may be compared and subtracted.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK-LABEL: Function: compared
// CHECK: Stmt_for_body[i0] :
// CHECK: MemRef_first[i0]
// CHECK-LABEL: Function: subtracted
// CHECK: Stmt_for_body[i0] :

void compared(float *first, float *last) {
  for (float *p = first; p < last; p++)
    *p = 0;
}

void subtracted(char *first, char *last) {
  for (long i = 0; i < last - first; i++)
    first[i] = 0;
}
