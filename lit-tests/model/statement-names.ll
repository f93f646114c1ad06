; A statement is named after its block in the input, even where blocks are merged. Further stores of
; a block get a letter.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Stmt_first[i0] -> [i0, 0]
; CHECK: Stmt_second[i0] -> [i0, 1]
; CHECK: Stmt_second_b[i0] -> [i0, 2]

define void @f(ptr %A, ptr %B, ptr %C, i64 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  br label %first

first:
  %slot = getelementptr inbounds i32, ptr %A, i64 %i
  store i32 1, ptr %slot
  br label %second

second:
  %b = getelementptr inbounds i32, ptr %B, i64 %i
  store i32 1, ptr %b
  %c = getelementptr inbounds i32, ptr %C, i64 %i
  store i32 1, ptr %c
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
