//! Finds memory for a fast version's buffers, without a lock and without the C library's allocator.
//!
//! A fast version may run in a signal handler, in a real-time thread or after `fork`. So for small
//! sizes it uses an area on the stack, and for large ones a block that it maps. A few such blocks are
//! kept for the next call, in a table that the whole program shares. A call owns a block from the
//! atomic exchange that takes it out of the table to the one that puts it back.

use super::system::Services;
use super::{Emitter, Key};
use crate::ast::Buffer;
use crate::llvm::bindings::{Builder, Opcode::*, Predicate::*, Value};

/// A cache line. Each buffer starts on one, and a block's first line holds its size.
const CACHE_LINE: i64 = 64;
/// The stack for all buffers together. It leaves 2 KiB for spills, of the 16 KiB that a fast version
/// is promised to stay within.
const STACK_BYTES: i64 = 12 << 10;
/// The table of idle blocks. Its name holds a version, since all modules share it.
const TABLE: &str = "scoptile.blocks.1";
const TABLE_ENTRIES: i64 = 8;
/// The size of a block is this times a power of two.
const MIN_BLOCK_BYTES: i64 = 256 << 10;
/// A larger block is unmapped after use.
const MAX_KEPT_BYTES: i64 = 16 << 20;
/// The guard fails rather than map a larger block.
const MAX_BLOCK_BYTES: i64 = 1 << 30;

/// Who has a copy of a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// The call of the fast version as a whole.
    Call,
    Thread,
}

/// Memory that has to be given back with [`Emitter::return_scratch`].
#[derive(Clone, Copy)]
pub(super) struct Scratch {
    pub start: Value,
    /// Whether there was enough.
    pub exists: Value,
    /// The address of the mapped block, or zero.
    block: Value,
}

impl Emitter<'_> {
    pub(super) fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.nest.program.buffers.iter().enumerate()
    }

    /// The bytes for one thread's copy of a buffer, rounded up to whole cache lines.
    pub(super) fn padded_bytes(&self, buffer: &Buffer) -> Value {
        let padded = self.integer(&(buffer.bytes() + (CACHE_LINE - 1).into()));
        self.b.binary(LLVMAnd, padded, self.b.int(-CACHE_LINE))
    }

    /// Makes the stack slots for those buffers of `owner` that have one.
    pub(super) fn stack_buffers(&self, owner: Owner) {
        for (index, buffer) in self.buffers() {
            if buffer.per_thread == (owner == Owner::Thread)
                && let Some(bytes) = buffer.slot_bytes
            {
                let alignment = if bytes < CACHE_LINE { 16 } else { CACHE_LINE as u32 };
                self.set(Key::Buffer(index), self.b.slot(bytes, alignment));
            }
        }
    }

    /// Lays out the buffers without a slot in scratch memory, and returns whether there was enough.
    pub(super) fn allocate_buffers(&self) -> Value {
        let b = &self.b;
        let large = || self.buffers().filter(|(_, buffer)| buffer.slot_bytes.is_none());
        if large().any(|(_, buffer)| buffer.per_thread) {
            self.set(Key::Threads, self.query_openmp("omp_get_max_threads"));
        }
        let (mut total, mut offsets) = (b.int(0), vec![]);
        for (index, buffer) in large() {
            offsets.push((index, total));
            let copies = if buffer.per_thread { self.get(&Key::Threads) } else { b.int(1) };
            total = b.binary(LLVMAdd, total, b.binary(LLVMMul, self.padded_bytes(buffer), copies));
        }
        let scratch = self.borrow_scratch(total);
        self.buffer_memory.set(Some(scratch));
        for (index, offset) in offsets {
            self.set(Key::Buffer(index), b.offset(scratch.start, offset));
        }
        scratch.exists
    }

    pub(super) fn free_buffers(&self) {
        self.buffer_memory.take().inspect(|scratch| self.return_scratch(*scratch));
    }

    /// Finds `bytes` of memory, on the stack if they fit. There is only one area on the stack, so only one
    /// piece of scratch memory may be in use at a time.
    pub(super) fn borrow_scratch(&self, bytes: Value) -> Scratch {
        let b = &self.b;
        let in_slots: i64 = self.buffers().filter_map(|(_, buffer)| buffer.slot_bytes).sum();
        let area_bytes = STACK_BYTES - in_slots;
        let area = *self.stack_area.get_or_init(|| b.slot(area_bytes, CACHE_LINE as u32));
        let fits = b.compare(LLVMIntULE, bytes, b.int(area_bytes));
        if self.memory_services(b).is_none() {
            return Scratch { start: area, exists: fits, block: b.size(0) };
        }
        let is_moderate = b.compare(LLVMIntULT, bytes, b.int(MAX_BLOCK_BYTES - CACHE_LINE));
        let block = b.when(b.binary(LLVMAnd, b.not(fits), is_moderate), || {
            let needed =
                b.resize(b.binary(LLVMAdd, bytes, b.int(CACHE_LINE)), b.size_type(), false);
            let take = self.shared_helper("take", b.size_type(), &[b.size_type()], |b, bytes| {
                Some(take_block(b, &self.memory_services(b)?, bytes[0]))
            });
            Some(b.call(take, &[needed]))
        });
        let block = block.expect("a block has an address");
        let mapped = b.offset(b.cast(LLVMIntToPtr, block, b.pointer()), b.int(CACHE_LINE));
        let exists = b.binary(LLVMOr, fits, b.is_nonzero(block));
        Scratch { start: b.select(fits, area, mapped), exists, block }
    }

    pub(super) fn return_scratch(&self, scratch: Scratch) {
        let b = &self.b;
        if self.memory_services(b).is_some() {
            let keep = self.shared_helper("keep", b.void(), &[b.size_type()], |b, block| {
                keep_block(b, &self.memory_services(b)?, block[0]);
                None
            });
            b.only_if(b.is_nonzero(scratch.block), || _ = b.call(keep, &[scratch.block]));
        }
    }

    /// `None` where the fast version may not map memory.
    fn memory_services<'b>(&self, b: &'b Builder) -> Option<Services<'b>> {
        Services::new(b, self.context.platform).filter(|_| self.context.platform.can_map_memory)
    }
}

/// Puts `block` into an entry of the table, and returns what was there.
fn exchange(b: &Builder, entry: Value, block: Value) -> Value {
    let table = b.shared_table(TABLE, TABLE_ENTRIES);
    b.exchange(b.advance(table, b.size_type(), entry), block)
}

fn block_size(b: &Builder, block: Value) -> Value {
    b.load(b.size_type(), b.cast(LLVMIntToPtr, block, b.pointer()), 8)
}

/// Runs `visit` on one entry of the table after the other, as long as `continues` holds.
fn search_table(b: &Builder, continues: impl FnOnce() -> Value, visit: impl FnOnce(Value)) {
    let is_entry = |entry| b.compare(LLVMIntSLT, entry, b.int(TABLE_ENTRIES));
    let back_edge = b.repeat(
        b.int(0),
        |entry| b.binary(LLVMAnd, is_entry(entry), continues()),
        |entry| {
            visit(entry);
            b.binary(LLVMAdd, entry, b.int(1))
        },
    );
    b.keep_rolled(back_edge);
}

/// The address of a block of at least `bytes`, or zero. A kept block that is too small is unmapped,
/// so the table ends up with blocks that serve every nest.
fn take_block(b: &Builder, services: &Services<'_>, bytes: Value) -> Value {
    let found = b.variable(b.size(0));
    let is_missing = || b.not(b.is_nonzero(found.get()));
    search_table(b, is_missing, |entry| found.set(exchange(b, entry, b.size(0))));
    let is_small = b.when(b.not(is_missing()), || {
        Some(b.compare(LLVMIntULT, block_size(b, found.get()), bytes))
    });
    b.only_if(is_small.expect("a comparison has a value"), || {
        services.unmap(found.get(), block_size(b, found.get()));
        found.set(b.size(0));
    });
    b.only_if(is_missing(), || {
        // With sizes that double, a problem that grows does not need a new block on each call.
        let size = b.variable(b.size(MIN_BLOCK_BYTES));
        b.while_loop(
            || b.compare(LLVMIntULT, size.get(), bytes),
            || size.set(b.binary(LLVMShl, size.get(), b.size(1))),
        );
        found.set(services.map(size.get()));
        b.only_if(b.not(is_missing()), || {
            b.store(size.get(), b.cast(LLVMIntToPtr, found.get(), b.pointer()), 8);
        });
    });
    found.get()
}

/// Puts the block into the first entry of the table, what was there into the second, and so on up to
/// an empty entry. A block that is left over, or is too large to keep, is unmapped.
fn keep_block(b: &Builder, services: &Services<'_>, block: Value) {
    let displaced = b.variable(block);
    b.only_if(b.compare(LLVMIntULE, block_size(b, block), b.size(MAX_KEPT_BYTES)), || {
        let has_displaced = || b.is_nonzero(displaced.get());
        search_table(b, has_displaced, |entry| displaced.set(exchange(b, entry, displaced.get())));
    });
    unmap_if_any(b, services, displaced.get());
}

fn unmap_if_any(b: &Builder, services: &Services<'_>, block: Value) {
    b.only_if(b.is_nonzero(block), || services.unmap(block, block_size(b, block)));
}

/// Unmaps the kept blocks, so that a library which is unloaded leaves nothing behind.
pub(super) fn release_blocks(b: &Builder, services: &Services<'_>) {
    let release = |entry| unmap_if_any(b, services, exchange(b, entry, b.size(0)));
    search_table(b, || b.truth(true), release);
}
