; A[i + N * M * 4] with 32-bit operands, as C with int gives it.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: p1: (%N * %M)
; CHECK: MemRef_A[4p_1 + i0]

define void @f(ptr %A, i32 %N, i32 %M) {
entry:
  br label %for.cond

for.cond:
  %i = phi i32 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i32 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %product = mul nsw i32 %N, %M
  %scaled = mul nsw i32 %product, 4
  %index = add nsw i32 %i, %scaled
  %wide = sext i32 %index to i64
  %slot = getelementptr inbounds i32, ptr %A, i64 %wide
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i32 %i, 1
  br label %for.cond

for.end:
  ret void
}
