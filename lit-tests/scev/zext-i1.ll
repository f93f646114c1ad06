; The width of i1 is one bit, not one byte.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: [k] -> { : -1 <= k <= 0 }
; CHECK: Invalid Context:
; CHECK-NEXT: [k] -> { : false }
; CHECK: MemRef_A[-k + i0]

define void @f(ptr %A, i1 %k) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, 100
  br i1 %more, label %for.body, label %for.end

for.body:
  %wide = zext i1 %k to i64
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
