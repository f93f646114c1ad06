; Values are signed, so sign extension changes nothing.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Invalid Context:
; CHECK-NEXT: [k] -> { : false }
; CHECK: p0: %k
; CHECK: [k] -> { Stmt_for_body[i0] -> MemRef_A[k + i0] };

define void @f(ptr %A, i32 %k) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, 100
  br i1 %more, label %for.body, label %for.end

for.body:
  %wide = sext i32 %k to i64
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
