; A sum is assumed not to wrap as a signed value. nuw does not show that.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Function: plain
; CHECK: Invalid Context:
; CHECK-NEXT: k >= 2147483649 - N
; CHECK-LABEL: Function: unsigned
; CHECK: Invalid Context:
; CHECK-NEXT: k >= 2147483649 - N

define void @plain(ptr %A, i32 %N, i32 %k) {
entry:
  br label %for.cond

for.cond:
  %i = phi i32 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i32 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %index = add i32 %i, %k
  %slot = getelementptr inbounds i32, ptr %A, i32 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i32 %i, 1
  br label %for.cond

for.end:
  ret void
}

define void @unsigned(ptr %A, i32 %N, i32 %k) {
entry:
  br label %for.cond

for.cond:
  %i = phi i32 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i32 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %index = add nuw i32 %i, %k
  %slot = getelementptr inbounds i32, ptr %A, i32 %index
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i32 %i, 1
  br label %for.cond

for.end:
  ret void
}
