; From 8 bits on, zero extension assumes that its operand is not negative.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Invalid Context:
; CHECK-NEXT: [k] -> { : k < 0 }
; CHECK: [k] -> { Stmt_for_body[i0] -> MemRef_A[k + i0] };
; CHECK: unsigned values have their top bit clear

define void @f(ptr %A, i8 %k) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, 100
  br i1 %more, label %for.body, label %for.end

for.body:
  %wide = zext i8 %k to i64
  %index = add nsw i64 %i, %wide
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
