; An instruction that the model does not know is named.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Rejected loop %for.cond in f: it has a `vaarg` instruction [Instruction]

define void @f(ptr %A, ptr %list, i64 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %value = va_arg ptr %list, i32
  %slot = getelementptr inbounds i32, ptr %A, i64 %i
  store i32 %value, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
