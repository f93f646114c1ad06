; A load with range metadata gives a parameter that range.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Context:
; CHECK-NEXT: [N] -> { : 4 <= N <= 99 }

define void @f(ptr %A, ptr %size) {
entry:
  %N = load i64, ptr %size, !range !0
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %slot = getelementptr inbounds i32, ptr %A, i64 %i
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}

!0 = !{i64 4, i64 100}
