; A wide truncation is assumed to keep its value.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Invalid Context:
; CHECK-NEXT: [N] -> { : N >= 32769 }
; CHECK: Stmt_for_body[i0] -> MemRef_A[i0]

define void @f(ptr %A, i64 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %low = trunc i64 %i to i16
  %index = sext i16 %low to i64
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
