//! What a fast version allocates: its buffers, and the table with which it compares rows.

use super::builder::Predicate::*;
use super::{Emitter, Key};
use crate::ast::{Buffer, Span};
use crate::isl::AstExpr;
use crate::llvm::effects::errno_function;
use crate::llvm::ir::{Opcode::*, Value};

const LINE: i64 = 64;
const HEAP: &str = "heap.start";
/// A span in the table is its start, its end, and whether it is written.
const ENTRY: i64 = 24;
/// The most rows that the guard sorts.
const MAX_ROWS: i64 = 1 << 21;

impl Emitter<'_> {
    pub(super) fn errno(&self) -> Value {
        self.b.call_external(errno_function(&self.b.module.triple()), self.b.pointer(), &[], None)
    }

    /// Runs calls into the C library without the program seeing `errno` change.
    pub(super) fn keeping_errno<T>(&self, calls: impl FnOnce() -> T) -> T {
        let (b, errno) = (&self.b, self.errno());
        let saved = b.load(b.module.integer(32), errno, 4);
        let result = calls();
        b.store(saved, errno, 4);
        result
    }

    fn size(&self, value: Value) -> Value {
        self.b.resize(value, self.b.module.integer(self.b.module.pointer_bits()), false)
    }

    fn malloc(&self, bytes: Value) -> Value {
        self.b.call_external("malloc", self.b.pointer(), &[self.size(bytes)], None)
    }

    fn free(&self, memory: Value) {
        self.b.call_external("free", self.b.void(), &[memory], None);
    }

    fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.nest.program.buffers.iter().enumerate()
    }

    /// The room for one thread's copy of a buffer, in whole cache lines.
    pub(super) fn room(&self, buffer: &Buffer) -> Value {
        self.b.binary(
            LLVMAnd,
            self.integer(&(buffer.bytes() + (LINE - 1).into())),
            self.b.int(-LINE),
        )
    }

    pub(super) fn stack_buffers(&self, per_thread: bool) {
        for (index, buffer) in self.buffers().filter(|(_, buffer)| buffer.per_thread == per_thread)
        {
            if let Some(bytes) = buffer.stack_size() {
                self.set(
                    Key::Buffer(index),
                    self.b.slot(bytes as i64, if bytes < LINE.into() { 16 } else { LINE as u32 }),
                );
            }
        }
    }

    /// Takes all larger buffers from one allocation, and returns whether that succeeded.
    pub(super) fn allocate_buffers(&self) -> Value {
        let b = &self.b;
        let (mut total, mut places) = (b.int(0), vec![]);
        if self.buffers().any(|(_, buffer)| buffer.per_thread && buffer.stack_size().is_none()) {
            self.set(Key::Threads, self.ask_openmp("omp_get_max_threads"));
        }
        for (index, buffer) in self.buffers().filter(|(_, buffer)| buffer.stack_size().is_none()) {
            places.push((index, total));
            let copies = if buffer.per_thread { self.get(&Key::Threads) } else { b.int(1) };
            total = b.binary(LLVMAdd, total, b.binary(LLVMMul, self.room(buffer), copies));
        }
        // On a 32-bit target, many threads could ask for more than a size can say.
        let bytes = b.intrinsic(
            "umin",
            &[
                b.binary(LLVMAdd, total, b.int(LINE)),
                b.int((u64::MAX >> (64 - b.module.pointer_bits())) as i64),
            ],
        );
        let heap = self.keeping_errno(|| self.malloc(bytes));
        self.name(HEAP, heap);
        let aligned = b.offset(
            heap,
            b.binary(
                LLVMAnd,
                b.binary(LLVMSub, b.int(0), self.address_number(heap)),
                b.int(LINE - 1),
            ),
        );
        places
            .into_iter()
            .for_each(|(index, place)| self.set(Key::Buffer(index), b.offset(aligned, place)));
        b.compare(LLVMIntNE, heap, b.pointer().zero())
    }

    pub(super) fn free_buffers(&self) {
        if self.buffers().any(|(_, buffer)| buffer.stack_size().is_none()) {
            self.keeping_errno(|| self.free(self.get(&Key::Name(HEAP.to_owned()))));
        }
    }

    /// Sorts the spans by their start, and then sees in one pass whether a written one meets another.
    pub(super) fn spans_are_apart(&self, spans: &[Span]) -> Value {
        let b = &self.b;
        let rows = |span: &Span| {
            span.rows.clone().map_or((0.into(), 0.into()), |(_, first, last)| (first, last))
        };
        let count_of = |(first, last): (AstExpr, AstExpr)| {
            (last - first + 1.into()).with(crate::isl::AstOp::Max, 0.into())
        };
        let count = self.integer(
            &spans.iter().map(rows).map(count_of).fold(0.into(), |all: AstExpr, more| all + more),
        );
        let checked = b.when(b.compare(LLVMIntSLE, count, b.int(MAX_ROWS)), || {
            self.keeping_errno(|| {
                let table = self.malloc(b.binary(
                    LLVMMul,
                    b.binary(LLVMAdd, count, b.int(1)),
                    b.int(ENTRY),
                ));
                b.when(b.compare(LLVMIntNE, table, b.pointer().zero()), || {
                    let cursor = b.slot(8, 8);
                    b.store(table, cursor, 8);
                    for span in spans {
                        let (first, last) = rows(span);
                        b.repeat(
                            self.integer(&first),
                            |row| b.compare(LLVMIntSLE, row, self.integer(&last)),
                            |row| {
                                let base = span.rows.as_ref().map_or(b.int(0), |(array, ..)| {
                                    b.freeze(
                                        self.address_number(self.row_pointer(*array, row, None)),
                                    )
                                });
                                let entry = b.load(b.pointer(), cursor, 8);
                                let ends = [&span.start, &span.end]
                                    .map(|end| b.binary(LLVMAdd, base, self.integer(end)));
                                for (field, value) in
                                    (0..).zip([ends[0], ends[1], b.int(-i64::from(span.written))])
                                {
                                    b.store(value, b.offset(entry, b.int(8 * field)), 8);
                                }
                                b.store(b.offset(entry, b.int(ENTRY)), cursor, 8);
                                b.binary(LLVMAdd, row, b.int(1))
                            },
                        );
                    }
                    b.call_external(
                        "qsort",
                        b.void(),
                        &[table, self.size(count), self.size(b.int(ENTRY)), self.comparison()],
                        None,
                    );
                    let apart = self.sweep(table, count);
                    self.free(table);
                    Some(apart)
                })
            })
        });
        checked.expect("the sweep has a result")
    }

    fn comparison(&self) -> Value {
        let order = self.helper("compare", self.b.module.integer(32), &[self.b.pointer(); 2]);
        let b = &order.b;
        let [first, second] =
            [0, 1].map(|index| b.load(b.word(), b.function.parameters()[index], 8));
        let [after, before] = [LLVMIntUGT, LLVMIntULT].map(|predicate| {
            b.resize(b.compare(predicate, first, second), b.module.integer(32), false)
        });
        b.finish(Some(b.binary(LLVMSub, after, before)));
        b.function.as_value()
    }

    fn sweep(&self, table: Value, count: Value) -> Value {
        let b = &self.b;
        // How far any span reaches so far, how far a written one does, and whether two have met.
        let state = [(); 3].map(|()| b.slot(8, 8));
        for slot in state {
            b.store(b.int(0), slot, 8);
        }
        b.repeat(
            b.int(0),
            |index| b.compare(LLVMIntSLT, index, count),
            |index| {
                let entry = b.offset(table, b.binary(LLVMMul, index, b.int(ENTRY)));
                let [start, end, written] =
                    [0, 8, 16].map(|field| b.load(b.word(), b.offset(entry, b.int(field)), 8));
                let [any, writes, met] = state.map(|slot| b.load(b.word(), slot, 8));
                let taken = b.intrinsic("umax", &[writes, b.binary(LLVMAnd, any, written)]);
                let meets = b.binary(
                    LLVMOr,
                    b.compare(LLVMIntULT, start, taken),
                    b.compare(LLVMIntULT, end, start),
                );
                let next = [
                    b.intrinsic("umax", &[any, end]),
                    b.intrinsic("umax", &[writes, b.binary(LLVMAnd, end, written)]),
                    b.binary(LLVMOr, met, b.resize(meets, b.word(), false)),
                ];
                for (value, slot) in next.into_iter().zip(state) {
                    b.store(value, slot, 8);
                }
                b.binary(LLVMAdd, index, b.int(1))
            },
        );
        b.compare(LLVMIntEQ, b.load(b.word(), state[2], 8), b.int(0))
    }
}
