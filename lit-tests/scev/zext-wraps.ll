; A narrow operand that may wrap is first reduced.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Invalid Context:
; CHECK-NEXT: [N] -> { : false }
; CHECK: Stmt_for_body[i0] -> MemRef_A[o0] : (-i0 + o0) mod 8 = 0 and 0 <= o0 <= 7

define void @f(ptr %A, i64 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %low = trunc i64 %i to i3
  %index = zext i3 %low to i64
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
