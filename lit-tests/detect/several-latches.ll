; A loop may repeat from more than one block.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Stmt_low[i0] : 0 <= i0 <= 9 and i0 < N
; CHECK: Stmt_high[i0] : 10 <= i0 < N

define void @f(ptr %A, ptr %B, i64 %N) {
entry:
  br label %header

header:
  %i = phi i64 [ 0, %entry ], [ %next, %low ], [ %next, %high ]
  %next = add nsw i64 %i, 1
  %more = icmp slt i64 %i, %N
  br i1 %more, label %body, label %exit

body:
  %early = icmp slt i64 %i, 10
  br i1 %early, label %low, label %high

low:
  %a = getelementptr inbounds i32, ptr %A, i64 %i
  store i32 1, ptr %a
  br label %header

high:
  %b = getelementptr inbounds i64, ptr %B, i64 %i
  store i64 2, ptr %b
  br label %header

exit:
  ret void
}
