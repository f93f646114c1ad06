; Nothing wider than 128 bits is modelled.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Rejected loop %for.cond in f: a loop's exit condition is not affine: it is wider than 128 bits [LoopBound]

define void @f(ptr %A, i256 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i256 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i256 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %index = trunc i256 %i to i64
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i256 %i, 1
  br label %for.cond

for.end:
  ret void
}
