//! Writes a program as a function of its own, and calls it in front of the original loops.
//!
//! The fast version returns false, before it has changed anything, when its guard fails.

pub mod builder;
mod errno;
mod expr;
mod guard;
mod heap;
mod loops;
mod memory;
mod statement;
mod threads;
mod trace;

use super::analyses::Loop;
use super::copy::PrivateCopy;
use super::detect::{DONE, Region};
use super::extract::{Source, Ties};
use super::ir::{Block, Function, Metadata, Opcode, Value};
use crate::ast::{Program, Step};
use crate::scev::InvariantId;
use crate::scop::{ArrayId, Base, Reason, Rejection, Scop};
use builder::Builder;
use itertools::Itertools;
use llvm_sys::LLVMTypeKind;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use trace::Trace;

/// Marks the functions that scoptile wrote.
pub const GENERATED: &str = "scoptile-generated";

/// What the fast version shares with the user's function, besides the description of the target.
const INHERITED: [&str; 20] = [
    "uwtable",
    "null_pointer_is_valid",
    "vscale_range",
    "noredzone",
    "nonlazybind",
    "sanitize_address",
    "sanitize_hwaddress",
    "sanitize_memory",
    "sanitize_thread",
    "ssp",
    "sspstrong",
    "sspreq",
    "shadowcallstack",
    "safestack",
    "sanitize_memtag",
    "speculative_load_hardening",
    "fn_ret_thunk_extern",
    "disable_sanitizer_instrumentation",
    "nosanitize_coverage",
    "noprofile",
];

/// Tidies a fast version. The host's pipeline then rotates, vectorises and unrolls.
const TIDY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sroa,loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),gvn,dse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// LLVM's passes take more than linear time, and no budget counts it.
const MAX_INSTRUCTIONS: usize = 30_000;

/// A region with the program that replaces it.
pub struct Replacement<'a> {
    pub region: &'a Region,
    pub scop: &'a Scop,
    pub ties: &'a Ties,
    pub program: &'a Program,
    /// How `trace` names the nest, if it is on.
    pub trace: Option<String>,
}

/// The values that generated code has at hand.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Name(String),
    Invariant(InvariantId),
    Scalar(ArrayId),
    Buffer(usize),
    /// The slot that tells whether a tested condition has held so far.
    Always,
    /// The address of `errno`, and of the value that it is to end with.
    Errno,
    KeptErrno,
    /// The slot that tells whether a square root has had a negative operand.
    NegativeRoot,
    /// How many threads there are buffers for.
    Threads,
}

/// Writes into one function.
struct Emitter<'a> {
    b: Builder,
    nest: &'a Replacement<'a>,
    known: RefCell<BTreeMap<Key, Value>>,
    /// Inside the guard: whether its arithmetic has overflowed.
    overflowed: Cell<Option<Value>>,
    /// Inside the guard: bounds on the absolute values of numbers, which spare their sums a check.
    magnitudes: RefCell<HashMap<Value, i64>>,
    /// The slot of each register, for each copy of a block's statements.
    registers: RefCell<HashMap<(usize, usize), Value>>,
    scopes: &'a memory::Scopes,
    has_weak_masks: bool,
    /// The access group of the independent loop being written.
    group: Cell<Option<Metadata>>,
    /// Memory for the lanes that must not touch their own.
    sink: OnceCell<Value>,
    zeros: OnceCell<Value>,
    added: &'a RefCell<Vec<Function>>,
}

/// Functions that must run when the program exits, once they are in the real module.
#[must_use]
pub struct Emitted(Vec<Function>);

impl Emitted {
    pub fn register(self) {
        self.0.into_iter().for_each(|report| Builder::new(report).run_at_exit(report));
    }
}

/// Adds the fast versions to the copy. On an error, the copy must be dropped.
pub fn emit(copy: &mut PrivateCopy, nests: &[Replacement<'_>]) -> Result<Emitted, Rejection> {
    let (function, analyses) = (copy.function, copy.analyses);
    let outside = |nest: &Replacement<'_>| {
        let steps = nest.program.entry.iter().chain(&nest.program.guard);
        let used =
            steps.filter_map(
                |step| if let Step::Invariant { id, .. } = step { Some(*id) } else { None },
            );
        let value = |id: InvariantId| match nest.ties.invariants[id.0] {
            Source::Outside(value) => Some((id, value)),
            Source::Expression(scev) => Some((
                id,
                analyses.evolution(function).expand(scev, nest.region.first().terminator()),
            )),
            Source::Inside(_) => None,
        };
        used.unique().filter_map(value).collect_vec()
    };
    // All that needs the analyses comes first, and all ends are split before any start.
    let inputs = nests.iter().map(outside).collect_vec();
    nests.iter().flat_map(|nest| &nest.region.loops).for_each(|each| each.add_tag(DONE));
    nests.iter().for_each(|nest| align_innermost(nest.region));
    let has_weak_masks = memory::has_weak_masks(function, analyses);
    analyses.forget(function);
    let b = Builder::new(function);
    prolong_lifetimes(&b, nests);
    let starts = nests.iter().map(|nest| nest.region.first().terminator()).collect_vec();
    let after_phis = |block: Block| {
        block
            .instructions()
            .into_iter()
            .find(|each| !each.is(Opcode::LLVMPHI))
            .unwrap_or(block.terminator())
    };
    let tails =
        nests.iter().map(|nest| b.split_before(after_phis(nest.region.last()))).collect_vec();
    let (added, mut reports, mut results) = (RefCell::new(vec![]), vec![], vec![]);
    for (((nest, inputs), start), tail) in nests.iter().zip(&inputs).zip(starts).zip(tails) {
        let scopes = memory::Scopes::new(&b, nest);
        let emitter = Emitter::new(function, nest, &scopes, has_weak_masks, &added);
        let trace = nest.trace.as_ref().map(|name| Trace::new(&emitter, name));
        results.extend(emitter.call_site(inputs, start, tail, trace.as_ref()));
        reports.extend(trace.map(|trace| trace.report));
    }
    // Regions on different branches may end in the same phi, which then has several new definitions.
    for old in results.iter().map(|(old, _)| *old).unique() {
        let new = results.iter().filter(|(of, _)| *of == old).map(|(_, new)| *new);
        b.merge_definitions(old, &new.collect_vec());
    }
    let added = added.into_inner();
    added.iter().for_each(|each| copy.own(*each));
    if let Some(broken) = added.iter().chain([&function]).find(|each| !each.verifies()) {
        log::debug!("invalid IR:\n{}", broken.text());
        return Err(Reason::Bug("the generated code is not valid IR".into()).into());
    }
    let blocks = added.iter().map(|each| each.blocks().into_iter().flat_map(Block::instructions));
    let largest = blocks.map(Iterator::count).max().unwrap_or(0);
    Reason::limit("instructions in its fast version", largest, MAX_INSTRUCTIONS)?;
    added.iter().for_each(|each| analyses.run(*each, TIDY));
    Ok(Emitted(reports))
}

/// Which registers carry a vector depends on the widest that a function may use, and the fast version
/// may use wider ones than its caller.
fn is_passed_in_memory(input: Value) -> bool {
    use LLVMTypeKind::{LLVMArrayTypeKind, LLVMStructTypeKind, LLVMVectorTypeKind};
    matches!(input.ty().kind(), LLVMVectorTypeKind | LLVMStructTypeKind | LLVMArrayTypeKind)
}

/// The guard moves the original loops, and a short one is slower where it straddles two cache lines.
fn align_innermost(region: &Region) {
    const ALIGN: &str = "llvm.loop.align";
    let is_innermost =
        |each: &&Loop| region.loops.iter().all(|other| other.parent() != Some(**each));
    for each in region.loops.iter().filter(is_innermost).filter(|each| !each.has_tag(ALIGN)) {
        each.set_hint(ALIGN, 32);
    }
}

/// A fast version passes none of its region's lifetime markers, and may use several locals at once
/// that the source uses in turn. So those live as long as the function does.
fn prolong_lifetimes(b: &Builder, nests: &[Replacement<'_>]) {
    let local = |marker: Value| {
        let pointer = marker.is_intrinsic("lifetime").then(|| marker.arguments().pop());
        pointer.flatten().map(Value::underlying_object)
    };
    let marked: HashSet<Value> =
        nests.iter().flat_map(|nest| nest.region.instructions()).filter_map(local).collect();
    let all = b.function.blocks().into_iter().flat_map(Block::instructions);
    all.filter(|each| local(*each).is_some_and(|own| marked.contains(&own)))
        .for_each(|marker| b.erase(marker));
}

impl<'a> Emitter<'a> {
    fn new(
        function: Function,
        nest: &'a Replacement<'a>,
        scopes: &'a memory::Scopes,
        has_weak_masks: bool,
        added: &'a RefCell<Vec<Function>>,
    ) -> Self {
        let (known, registers) = (RefCell::default(), RefCell::default());
        Emitter {
            b: Builder::new(function),
            nest,
            known,
            overflowed: Cell::new(None),
            magnitudes: RefCell::default(),
            registers,
            scopes,
            has_weak_masks,
            group: Cell::new(None),
            sink: OnceCell::new(),
            zeros: OnceCell::new(),
            added,
        }
    }

    /// Starts a new internal function, and returns the emitter that writes it.
    fn helper(
        &self,
        role: &str,
        result: super::ir::Type,
        parameters: &[super::ir::Type],
    ) -> Emitter<'a> {
        let function = self.b.define(
            &format!("{}.scoptile.{role}", self.nest.scop.function.trim_start_matches('\u{1}')),
            result,
            parameters,
        );
        function.inherit_attributes(self.b.function, &INHERITED);
        function.add_setting(GENERATED, "");
        // Otherwise the back end splits vectors that are wider than any in the source.
        function.add_setting("min-legal-vector-width", &self.widest_vector().to_string());
        memory::avoid_gathers(function);
        if self.nest.program.vector_bits == Some(0) {
            // This keeps both of LLVM's vectorisers off.
            function.add_attribute("noimplicitfloat");
        }
        ["noinline", "nounwind"]
            .into_iter()
            .for_each(|attribute| function.add_attribute(attribute));
        self.added.borrow_mut().push(function);
        Emitter::new(function, self.nest, self.scopes, self.has_weak_masks, self.added)
    }

    fn widest_vector(&self) -> u32 {
        let own =
            self.b.function.setting("min-legal-vector-width").and_then(|bits| bits.parse().ok());
        own.unwrap_or(u32::MAX >> 1).max(self.nest.program.vector_bits.unwrap_or(0))
    }

    /// Gives the finished function debug information of its own.
    fn seal(&self) {
        self.b.adopt_locations(
            self.nest.region.first().function(),
            self.nest.scop.location.as_ref().map_or(0, |at| at.line),
        );
    }

    fn get(&self, key: &Key) -> Value {
        *self
            .known
            .borrow()
            .get(key)
            .unwrap_or_else(|| panic!("{key:?} is used before it is defined"))
    }

    fn set(&self, key: Key, value: Value) {
        self.known.borrow_mut().insert(key, value);
    }

    fn results(&self) -> Vec<(ArrayId, Value)> {
        let result = |array: ArrayId| {
            if let Base::Result(id) = self.nest.scop[array].base {
                Some((array, self.nest.ties.value(id)))
            } else {
                None
            }
        };
        self.nest.scop.array_ids().filter_map(result).collect()
    }

    /// Tests the size and calls the fast version, in place of the edge into the region.
    /// Returns each result of the region with its value after the fast version.
    fn call_site(
        &self,
        inputs: &[(InvariantId, Value)],
        start: Value,
        tail: Block,
        trace: Option<&Trace>,
    ) -> Vec<(Value, Value)> {
        let (b, head) = (&self.b, start.block().expect("a terminator has a block"));
        let original = b.split_before(start);
        b.erase(head.terminator());
        b.enter(head);
        // A call needs a location, which a branch that LLVM has made may lack.
        let near = self.nest.region.blocks[1..].iter().copied().chain(b.function.blocks());
        let mut locations = [start]
            .into_iter()
            .chain(near.flat_map(Block::instructions))
            .map(Value::debug_location);
        b.locate(locations.find(|at| !at.0.is_null()).unwrap_or(start.debug_location()));
        let argument = |value: Value| {
            if !is_passed_in_memory(value) {
                return value;
            }
            let slot = b.slot(b.module.allocated_size(value.ty()), 16);
            b.store(value, slot, 1);
            slot
        };
        let arguments = inputs
            .iter()
            .filter(|(_, value)| !value.is_constant())
            .map(|(_, value)| argument(*value));
        let results = self.results();
        let slots = results
            .iter()
            .map(|(array, _)| b.slot(self.nest.scop[*array].element, 16))
            .collect_vec();
        let arguments = arguments.chain(slots.iter().copied()).collect_vec();
        let fast = self.helper(
            "fast",
            b.truth(true).ty(),
            &arguments.iter().map(|argument| argument.ty()).collect_vec(),
        );
        fast.fast_version(inputs, trace);
        self.guard(&self.nest.program.entry, &inputs.iter().copied().collect(), trace, &|| {
            b.jump(original)
        });
        // Only a small instance can notice where its code lies, and what was saved around the call.
        if head != b.current() && head.successors().len() == 2 {
            b.expect(head, false);
        }
        let done = b.block();
        b.branch(b.call(fast.b.function, &arguments), done, original);
        b.enter(done);
        let loaded = results
            .iter()
            .zip(slots)
            .map(|((_, old), slot)| (*old, b.load(old.ty(), slot, 1)))
            .collect();
        b.jump(tail);
        loaded
    }

    fn fast_version(&self, inputs: &[(InvariantId, Value)], trace: Option<&Trace>) {
        let (b, program) = (&self.b, self.nest.program);
        let mut parameters = b.function.parameters().into_iter();
        // A global is named again here. Passed as an argument, it would escape behind the back of
        // the host's cached alias analysis.
        let inside = |(id, value): &(InvariantId, Value)| {
            let own = match *value {
                value if value.is_constant() => value,
                value if is_passed_in_memory(value) => b.load(value.ty(), parameters.next()?, 1),
                _ => parameters.next()?,
            };
            Some((*id, own))
        };
        let inputs = inputs.iter().filter_map(inside).collect();
        self.results()
            .into_iter()
            .zip(parameters)
            .for_each(|((array, _), slot)| self.set(Key::Scalar(array), slot));
        self.guard(&program.guard, &inputs, trace, &|| b.finish(Some(b.truth(false))));
        trace.inspect(|trace| trace.count_fast(b));
        for array in
            self.nest.scop.array_ids().filter(|array| self.nest.scop[*array].base == Base::Scalar)
        {
            self.set(Key::Scalar(array), b.slot(self.nest.scop[array].element, 16));
        }
        self.stack_buffers(false);
        self.with_errno(|| self.tree(&program.tree, None));
        self.free_buffers();
        b.finish(Some(b.truth(true)));
        self.seal();
    }
}
