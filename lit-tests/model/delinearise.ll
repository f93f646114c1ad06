; X[(n - 1) * n + i] = X[i * n]: both accesses are split in the same way.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Function: f
; CHECK: float MemRef_X[*][%n]; // Element size 4
; CHECK: [n] -> { Stmt_for_body[i0] -> MemRef_X[i0, 0] };
; CHECK: [n] -> { Stmt_for_body[i0] -> MemRef_X[-1 + n, i0] };
; CHECK-LABEL: Function: rotated
; CHECK: [n] -> { Stmt_for_body[i0] -> MemRef_X[i0, 0] };
; CHECK: [n] -> { Stmt_for_body[i0] -> MemRef_X[-1 + n, i0] };

define void @f(ptr %X, i64 %n) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %n
  br i1 %more, label %for.body, label %for.end

for.body:
  %row = mul nsw i64 %i, %n
  %first = getelementptr inbounds float, ptr %X, i64 %row
  %value = load float, ptr %first
  %last = add nsw i64 %n, -1
  %start = mul nsw i64 %last, %n
  %index = add nsw i64 %start, %i
  %slot = getelementptr inbounds float, ptr %X, i64 %index
  store float %value, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}

define void @rotated(ptr %X, i64 %n) {
entry:
  %any = icmp sgt i64 %n, 0
  br i1 %any, label %for.body, label %for.end

for.body:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %row = mul nsw i64 %i, %n
  %first = getelementptr inbounds float, ptr %X, i64 %row
  %value = load float, ptr %first
  %last = add nsw i64 %n, -1
  %start = mul nsw i64 %last, %n
  %index = add nsw i64 %start, %i
  %slot = getelementptr inbounds float, ptr %X, i64 %index
  store float %value, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nuw nsw i64 %i, 1
  %done = icmp eq i64 %i.next, %n
  br i1 %done, label %for.end, label %for.body

for.end:
  ret void
}
