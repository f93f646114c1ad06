//! The host's analyses of a function: loops, dominance, ScalarEvolution, aliases and the target.
//!
//! The manager outlives every pass, and loops and expressions are not kept across a change of the
//! function. That is the one condition of every `unsafe` block here.

use super::bridge::{self, Opaque};
use super::ir::{Block, Function, Metadata, Type, Value, c_text, getters, owned_text};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Loop(NonNull<c_void>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Scev(NonNull<c_void>);

/// A `FunctionAnalysisManager`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Analyses(pub(super) Opaque);

/// The `ScalarEvolution` of one function.
#[derive(Clone, Copy)]
pub struct Evolution(Opaque);

/// Numbered as in `bridge/analysis.cpp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
pub enum ScevKind {
    Constant,
    Truncate,
    ZeroExtend,
    SignExtend,
    Add,
    Mul,
    UnsignedDivide,
    Recurrence,
    UnsignedMax,
    SignedMax,
    UnsignedMin,
    SignedMin,
    SequentialUnsignedMin,
    PointerToInteger,
    Unknown,
    VectorScale,
    Other,
}

/// One node of an expression.
pub struct Parts {
    pub kind: ScevKind,
    pub width: u32,
    /// The number of nodes below it, shared ones counted each time.
    pub size: u32,
    pub no_signed_wrap: bool,
    /// The IR value of a constant or an unknown.
    pub leaf: Option<Value>,
    /// The loop of a recurrence.
    pub over: Option<Loop>,
    pub operands: Vec<Scev>,
}

getters! { Loop(raw):
    fn parent() -> Option<Loop> = bridge::scoptile_loop_parent(Loop(raw));
    fn header() -> Block = bridge::scoptile_loop_header(Loop(raw));
    fn blocks() -> Vec<Block> = {
        let mut count = 0;
        let first = bridge::scoptile_loop_blocks(Loop(raw), &mut count);
        std::slice::from_raw_parts(first, count).to_vec()
    };
    /// The location in the loop's own metadata.
    fn stated_start() -> Option<Metadata> = bridge::scoptile_loop_location(Loop(raw)).present();
    /// Whether the loop's metadata has this entry, and it is not false.
    fn has_tag(tag: &str) -> bool = bridge::scoptile_loop_has_tag(Loop(raw), c_text(tag).as_ptr());
    fn remove_tag(tag: &str) -> () = bridge::scoptile_untag_loop(Loop(raw), c_text(tag).as_ptr());
    fn set_hint(name: &str, number: u32) -> () = bridge::scoptile_tag_loop(Loop(raw), c_text(name).as_ptr(), number);
}

impl Loop {
    pub fn add_tag(self, tag: &str) {
        self.set_hint(tag, 1);
    }
    /// This loop and those around it, from the inside out.
    pub fn ancestry(self) -> impl Iterator<Item = Loop> {
        std::iter::successors(Some(self), |inner| inner.parent())
    }
}

getters! { Scev(raw):
    fn text() -> String = owned_text(bridge::scoptile_scev_text(Scev(raw)));
}

getters! { Analyses(raw):
    /// Clears the cached analyses of a function, as is needed after every change to it.
    fn invalidate(function: Function) -> () = bridge::scoptile_forget(function, raw);
    /// Runs passes, given as for `opt -passes`.
    fn run(function: Function, pipeline: &str) -> () =
        assert!(bridge::scoptile_run_pipeline(function, raw, c_text(pipeline).as_ptr()), "LLVM refuses `{pipeline}`");
    fn loop_of(block: Block) -> Option<Loop> = bridge::scoptile_loop_of(block, raw);
    /// How often the block has run, by LLVM's profile data.
    fn profile_count(block: Block) -> u64 = bridge::scoptile_profile_count(block, raw);
    fn dominates(first: Block, second: Block) -> bool = bridge::scoptile_dominates(first, second, raw);
    fn evolution(function: Function) -> Evolution = Evolution(bridge::scoptile_evolution(function, raw));
    fn objects_may_alias(function: Function, first: Value, second: Value) -> bool =
        bridge::scoptile_objects_may_alias(function, raw, first, second);
    /// Whether `writer` may change the memory that `load` reads.
    fn may_clobber(writer: Value, load: Value) -> bool = bridge::scoptile_may_clobber(writer, load, raw);
    fn is_library_call(call: Value) -> bool = bridge::scoptile_is_library_call(call, raw);
    /// False under `-ffreestanding` and `-fno-builtin`.
    fn has_hosted_library(function: Function) -> bool = bridge::scoptile_has_hosted_library(function, raw);
    fn has_fused_multiply_add(function: Function, ty: Type) -> bool = bridge::scoptile_has_fused_multiply_add(function, raw, ty);
    /// Whether the loop vectoriser takes floating-point sums that must stay in order.
    fn has_ordered_reductions(function: Function) -> bool = bridge::scoptile_has_ordered_reductions(function, raw);
    /// True for 32-bit Arm's NEON, which flushes denormals to zero.
    fn vectors_round_differently(function: Function) -> bool = bridge::scoptile_vectors_round_differently(function, raw);
    /// Whether `-fveclib` offers a vector form of the callee.
    fn has_vector_library_form(call: Value) -> bool = bridge::scoptile_has_vector_library_form(call, raw);
    fn unroll_fully(of: Loop, count: u32) -> bool = bridge::scoptile_unroll_fully(of, count, raw);
    /// A copy of each of [`Loop::blocks`], in which `exiting` does not leave the loop. Nothing leads to them yet.
    fn copy_blocks(of: Loop, exiting: Block) -> Vec<Block> = {
        let mut copies = of.blocks();
        bridge::scoptile_copy_blocks(of, exiting, raw, copies.as_mut_ptr());
        copies
    };
    /// The width in bits and the number of the vector registers.
    fn vector_registers(function: Function) -> (u32, u32) = {
        let mut found = (0, 0);
        bridge::scoptile_vector_registers(function, raw, &mut found.0, &mut found.1);
        found
    };
}

impl Analyses {
    /// Every loop of the function, in the order of their headers.
    pub fn loops(self, function: Function) -> Vec<Loop> {
        let headed = |block: Block| self.loop_of(block).filter(|found| found.header() == block);
        function.blocks().into_iter().filter_map(headed).collect()
    }

    pub fn contains(self, outer: Loop, block: Block) -> bool {
        self.loop_of(block).is_some_and(|inner| inner.ancestry().any(|around| around == outer))
    }
}

getters! { Evolution(raw):
    /// The value as code in `scope` sees it, if it is an integer or a pointer.
    fn of(value: Value, scope: Option<Loop>) -> Option<Scev> = bridge::scoptile_scev(raw, value, scope);
    /// How often the loop repeats before it leaves from `exiting`.
    fn exit_count(of: Loop, exiting: Block) -> Option<Scev> = bridge::scoptile_scev_exit_count(raw, of, exiting);
    /// The recurrence `{0, +, 1}`, which counts the loop's iterations.
    fn counter(of: Loop, ty: Type) -> Scev = bridge::scoptile_scev_counter(raw, of, ty);
    fn pointer_base(pointer: Scev) -> Scev = bridge::scoptile_scev_pointer_base(raw, pointer);
    fn pointer_offset(pointer: Scev) -> Scev = bridge::scoptile_scev_pointer_offset(raw, pointer);
    /// How often the header runs, or 0 if that is not a small constant.
    fn constant_trip_count(of: Loop) -> u32 = bridge::scoptile_constant_trip_count(raw, of);
    /// How often the header runs at most, or 0 if no such bound is known.
    fn max_trip_count(of: Loop) -> u32 = bridge::scoptile_max_trip_count(raw, of);
    /// Whether the loop does not change the expression, and it can be computed at `before` without a trap.
    fn is_ready_at(scev: Scev, of: Loop, before: Value) -> bool = bridge::scoptile_scev_is_ready(raw, scev, of, before);
    /// Writes instructions that compute the expression.
    fn expand(scev: Scev, before: Value) -> Value = bridge::scoptile_scev_expand(raw, scev, before);
    fn signed_range(scev: Scev) -> Option<(i128, i128)> = {
        let mut ends = [Value(std::ptr::null_mut()); 2];
        bridge::scoptile_scev_signed_range(raw, scev, &raw mut ends[0], &raw mut ends[1]);
        ends[0].integer().zip(ends[1].integer())
    };
    fn parts(scev: Scev) -> Parts = {
        let mut parts = MaybeUninit::uninit();
        bridge::scoptile_scev_parts(raw, scev, parts.as_mut_ptr());
        let parts = parts.assume_init();
        Parts {
            kind: ScevKind::from_repr(parts.kind).unwrap_or(ScevKind::Other),
            width: parts.width,
            size: parts.size,
            no_signed_wrap: parts.no_signed_wrap,
            leaf: (!parts.leaf.is_null()).then_some(Value(parts.leaf)),
            over: parts.over,
            operands: (0..parts.operand_count).map(|index| *parts.operands.add(index)).collect(),
        }
    };
}

impl Evolution {
    /// The constant by which `value` grows in each iteration of the loop.
    pub fn constant_step(self, value: Value, of: Loop) -> Option<i64> {
        let parts = self.parts(self.of(value, Some(of))?);
        let [_, step] = parts.operands[..] else { return None };
        self.parts(step).leaf.filter(|_| parts.over == Some(of))?.integer()?.try_into().ok()
    }
}
