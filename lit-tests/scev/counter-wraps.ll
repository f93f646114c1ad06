; A counter without nsw may wrap, which the guard rules out.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Invalid Context:
; CHECK-NEXT: [N] -> { : N = 127 }
; CHECK: [N] -> { Stmt_for_body[i0] : 0 <= i0 <= N };

define void @f(ptr %A, i8 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i8 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp sle i8 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %slot = getelementptr inbounds i32, ptr %A, i8 %i
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add i8 %i, 1
  br label %for.cond

for.end:
  ret void
}
