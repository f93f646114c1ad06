; 2 * N * M and 4 * N * M share one parameter.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: p1: (%N * %M)
; CHECK-NOT: p2
; CHECK: MemRef_B[2p_1 + i0]
; CHECK: MemRef_A[4p_1 + i0]

define void @f(ptr %A, ptr %B, i64 %N, i64 %M) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %N2 = shl nsw i64 %N, 1
  %twice = mul nsw i64 %N2, %M
  %from = add nsw i64 %i, %twice
  %source = getelementptr inbounds i32, ptr %B, i64 %from
  %value = load i32, ptr %source
  %M4 = shl nsw i64 %M, 2
  %fourfold = mul nsw i64 %N, %M4
  %to = add nsw i64 %i, %fourfold
  %slot = getelementptr inbounds i32, ptr %A, i64 %to
  store i32 %value, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
