; Two regions on different branches end in the same phi. Each fast version must give it its value.
; RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %opt -passes=scoptile %s -o %t.bc
; RUN: %clang -w %t.bc -o %t && %t > %t.out 2>&1
; RUN: FileCheck %s < %t.out
; RUN: grep -c 'fast 1, original 0' %t.out | grep -x 2
; CHECK: 4957 9907

define i64 @kernel(i64 %n, i1 %doubled, ptr %data) noinline {
entry:
  br i1 %doubled, label %before.twice, label %before.once
before.once:
  %any.once = icmp sgt i64 %n, 0
  br i1 %any.once, label %once, label %join
once:
  %i = phi i64 [ 0, %before.once ], [ %i.next, %once ]
  %sum = phi i64 [ 7, %before.once ], [ %sum.next, %once ]
  %at = getelementptr inbounds i64, ptr %data, i64 %i
  %old = load i64, ptr %at
  store i64 %i, ptr %at
  %term = add i64 %old, %i
  %sum.next = add i64 %sum, %term
  %i.next = add nsw i64 %i, 1
  %more = icmp slt i64 %i.next, %n
  br i1 %more, label %once, label %join
before.twice:
  %any.twice = icmp sgt i64 %n, 1
  br i1 %any.twice, label %twice, label %join
twice:
  %j = phi i64 [ 0, %before.twice ], [ %j.next, %twice ]
  %total = phi i64 [ 7, %before.twice ], [ %total.next, %twice ]
  %place = getelementptr inbounds i64, ptr %data, i64 %j
  %value = load i64, ptr %place
  store i64 0, ptr %place
  %double = shl i64 %value, 1
  %total.next = add i64 %total, %double
  %j.next = add nsw i64 %j, 1
  %again = icmp slt i64 %j.next, %n
  br i1 %again, label %twice, label %join
join:
  %result = phi i64 [ 1, %before.once ], [ %sum.next, %once ], [ 2, %before.twice ], [ %total.next, %twice ]
  ret i64 %result
}

@data = global [100 x i64] zeroinitializer
@format = constant [11 x i8] c"%lld %lld\0A\00"
declare i32 @printf(ptr, ...)

define i32 @main() {
  %first = call i64 @kernel(i64 100, i1 false, ptr @data)
  %second = call i64 @kernel(i64 100, i1 true, ptr @data)
  call i32 (ptr, ...) @printf(ptr @format, i64 %first, i64 %second)
  ret i32 0
}
