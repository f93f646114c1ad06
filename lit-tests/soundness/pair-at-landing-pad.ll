; A phi of two fields is split, though nothing may come between it and its block's landing pad.
; RUN: SCOPTILE_OPTIONS=force %opt -passes=scoptile,verify -pass-remarks=scoptile -disable-output %s 2>&1 | FileCheck %s
; CHECK: loop nest transformed

@cells = global [64 x [64 x i32]] zeroinitializer

declare { double, double } @next()
declare i1 @caught({ double, double })
declare i32 @__gxx_personality_v0(...)

define void @retry() personality ptr @__gxx_personality_v0 {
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
  br i1 %more.columns, label %columns, label %outer

outer:
  br label %first

first:
  %one = invoke { double, double } @next() to label %second unwind label %handler

second:
  %other = invoke { double, double } @next() to label %inner.latch unwind label %handler

handler:
  %known = phi { double, double } [ zeroinitializer, %first ], [ %one, %second ]
  %pad = landingpad { ptr, i32 } catch ptr null
  %again = call i1 @caught({ double, double } %known)
  br i1 %again, label %inner.latch, label %outer.latch

inner.latch:
  br label %first

outer.latch:
  %restart = call i1 @caught({ double, double } zeroinitializer)
  br i1 %restart, label %outer, label %done

done:
  ret void
}
