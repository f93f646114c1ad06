; if (i & 1) gives a modulo domain, with no limit on the trip count.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Invalid Context:
; CHECK-NEXT: [N] -> { : false }
; CHECK: [N] -> { Stmt_if_then[i0] : (1 + i0) mod 2 = 0 and 0 < i0 < N };

define void @f(ptr %A, i32 %N) {
entry:
  br label %for.cond

for.cond:
  %i = phi i32 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i32 %i, %N
  br i1 %more, label %for.body, label %for.end

for.body:
  %bit = and i32 %i, 1
  %odd = icmp ne i32 %bit, 0
  br i1 %odd, label %if.then, label %for.inc

if.then:
  %slot = getelementptr inbounds i32, ptr %A, i32 %i
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i32 %i, 1
  br label %for.cond

for.end:
  ret void
}
