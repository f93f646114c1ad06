; A[i + N * M * 4]: the constant factor is no part of the parameter, rotated or not.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Function: f
; CHECK: p0: %N
; CHECK-NEXT: p1: (%N * %M)
; CHECK-NOT: p2
; CHECK: [N, p_1] -> { Stmt_for_body[i0] -> MemRef_A[4p_1 + i0] };
; CHECK-LABEL: Function: rotated
; CHECK: p0: %N
; CHECK-NEXT: p1: (%N * %M)
; CHECK: [N, p_1] -> { Stmt_for_body[i0] : 0 <= i0 < N };
; CHECK: [N, p_1] -> { Stmt_for_body[i0] -> MemRef_A[4p_1 + i0] };

define void @f(ptr %A, i64 %N, i64 %M) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %product = mul nsw i64 %N, %M
  %scaled = mul nsw i64 %product, 4
  %index = add nsw i64 %i, %scaled
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}

define void @rotated(ptr %A, i64 %N, i64 %M) {
entry:
  %any = icmp sgt i64 %N, 0
  br i1 %any, label %for.body, label %for.end

for.body:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %product = mul nsw i64 %N, %M
  %scaled = mul nsw i64 %product, 4
  %index = add nsw i64 %i, %scaled
  %slot = getelementptr inbounds i32, ptr %A, i64 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %N
  br i1 %done, label %for.end, label %for.body

for.end:
  ret void
}
