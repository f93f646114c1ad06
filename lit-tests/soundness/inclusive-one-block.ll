; A loop of one block with the flag of an inclusive range. Its counter is read after the loop, where it
; must not have stepped past the end. The nest before it makes the rewritten copy the function's body.
; RUN: SCOPTILE_OPTIONS=force %opt -passes=scoptile -pass-remarks=scoptile %s -o %t.bc 2>&1 | FileCheck %s
; RUN: %clang -Wno-override-module %t.bc -o %t && %t
; CHECK: loop nest transformed

@cells = global [64 x [64 x i32]] zeroinitializer

define i64 @last(i64 %end) {
entry:
  br label %columns

columns:
  %j = phi i64 [ 0, %entry ], [ %j.next, %columns.latch ]
  br label %rows

rows:
  %i = phi i64 [ 0, %columns ], [ %i.next, %rows ]
  %cell = getelementptr inbounds [64 x i32], ptr @cells, i64 %i, i64 %j
  store i32 1, ptr %cell
  %i.next = add nsw i64 %i, 1
  %more.rows = icmp slt i64 %i.next, 64
  br i1 %more.rows, label %rows, label %columns.latch

columns.latch:
  %j.next = add nsw i64 %j, 1
  %more.columns = icmp slt i64 %j.next, 64
  br i1 %more.columns, label %columns, label %range

range:
  %at = phi i64 [ 0, %columns.latch ], [ %at.next, %range ]
  %goes.on = phi i1 [ true, %columns.latch ], [ %below, %range ]
  %below = icmp ult i64 %at, %end
  %step = zext i1 %below to i64
  %at.next = add i64 %at, %step
  br i1 %goes.on, label %range, label %done

done:
  ret i64 %at
}

define i32 @main() {
  %found = call i64 @last(i64 9)
  %is.wrong = icmp ne i64 %found, 9
  %status = zext i1 %is.wrong to i32
  ret i32 %status
}
