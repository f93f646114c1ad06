; A function of more than 100 pieces rejects the nest.
; RUN: %opt -passes='print<scops>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: Rejected loop %for.cond in f: {{.*}}too complex

define void @f(ptr %A, i2 %k0, i2 %k1, i2 %k2, i2 %k3, i2 %k4, i2 %k5, i2 %k6) {
entry:
  %w0 = zext i2 %k0 to i64
  %w1 = zext i2 %k1 to i64
  %w2 = zext i2 %k2 to i64
  %w3 = zext i2 %k3 to i64
  %w4 = zext i2 %k4 to i64
  %w5 = zext i2 %k5 to i64
  %w6 = zext i2 %k6 to i64
  %s1 = add nsw i64 %w0, %w1
  %s2 = add nsw i64 %s1, %w2
  %s3 = add nsw i64 %s2, %w3
  %s4 = add nsw i64 %s3, %w4
  %s5 = add nsw i64 %s4, %w5
  %s6 = add nsw i64 %s5, %w6
  br label %for.cond

for.cond:
  %i = phi i64 [ 0, %entry ], [ %i.next, %for.inc ]
  %more = icmp slt i64 %i, %s6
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
