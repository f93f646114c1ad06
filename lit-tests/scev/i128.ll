; Counters and parameters may have 128 bits.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: -170141183460469231731687303715884105728 <= N <= 170141183460469231731687303715884105727
; CHECK: [N] -> { Stmt_for_body[i0] : 0 <= i0 < N };
; CHECK: MemRef_A[i0]

define void @f(ptr %A, i128 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i128 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i128 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %index = trunc i128 %i to i64
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i128 %i, 1
  br label %for.cond

for.end:
  ret void
}
