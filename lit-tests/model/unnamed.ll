; Values without a name keep the numbers that they have in the input.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Region: %5---%10
; CHECK: p0: %4
; CHECK: [p_0] -> { Stmt_8[i0] -> MemRef_0[i0] };

define void @f(ptr %0, ptr %1) {
  %3 = getelementptr i8, ptr %1, i64 0
  %4 = load i64, ptr %3
  br label %5

5:
  %6 = phi i64 [ 0, %2 ], [ %next, %8 ]
  %7 = icmp slt i64 %6, %4
  br i1 %7, label %8, label %10

8:
  %9 = getelementptr inbounds i32, ptr %0, i64 %6
  store i32 1, ptr %9
  %next = add nsw i64 %6, 1
  br label %5

10:
  ret void
}
