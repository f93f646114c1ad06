; The size of a scalable vector is refused by name.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Rejected loop %for.cond in f: {{.*}}the size of a scalable vector [LoopBound]

define void @f(ptr %A) {
entry:
  %lanes = call i64 @llvm.vscale.i64()
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %lanes
  br i1 %more, label %for.body, label %for.end

for.body:
  %slot = getelementptr inbounds i32, ptr %A, i64 %i
  store i32 1, ptr %slot
  br label %for.inc

for.inc:
  %i.next = add nsw i64 %i, 1
  br label %for.cond

for.end:
  ret void
}
