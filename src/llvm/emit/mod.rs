//! Writes a program as a function of its own, and calls it in front of the original loops.
//!
//! The fast version returns false, before it has changed anything, when its guard fails.

mod call;
mod errno;
mod expr;
mod floats;
mod guard;
mod helper;
mod loops;
mod memory;
mod scratch;
mod spans;
mod statement;
mod system;
mod threads;
mod trace;

use crate::ast::{Program, Step};
use crate::llvm::bindings::{Block, Builder, Function, Loop, Metadata, Opcode, Type, Value};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::Region;
use crate::llvm::extract::{InvariantSource, IrMap};
use crate::llvm::host::platform::Platform;
use crate::llvm::host::{machine_of, marks::DONE};
use crate::llvm::preserve::lifetimes::scoped_locals;
use crate::scev::InvariantId;
use crate::scop::{ArrayId, Reason, Rejection, Scop};
use crate::target::Machine;
use call::{Site, Transfer};
use itertools::Itertools;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use trace::Trace;

/// The destructor that unmaps a module's scratch memory.
const RELEASE: &str = "scoptile.release";

/// Tidies a fast version. The host's pipeline then rotates, vectorises and unrolls.
const TIDY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sroa,loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),gvn,dse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// LLVM's passes take more than linear time, and no budget counts it.
const MAX_INSTRUCTIONS: usize = 30_000;

/// A region with the program that replaces it.
pub struct Replacement<'a> {
    pub region: &'a Region,
    pub scop: &'a Scop,
    pub ir_map: &'a IrMap,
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
    host: &'a Host,
    /// The access group of the independent loop being written.
    group: Cell<Option<Metadata>>,
    /// Memory that lanes which must not touch their own write to, and read from.
    sink: OnceCell<Value>,
    fillers: [OnceCell<Value>; 2],
    stack_area: OnceCell<Value>,
    buffer_memory: Cell<Option<scratch::Scratch>>,
}

/// What the emitters of one user's function share.
struct Host {
    /// The real function, not its copy.
    user: Function,
    platform: Platform,
    machine: Machine,
    /// The functions that have been added beside the copy.
    added: RefCell<Vec<Function>>,
}

/// What is left to do once the fast versions are in the real module.
#[must_use]
pub struct Emitted {
    user: Function,
    /// Functions that must run when the program exits.
    destructors: Vec<Function>,
    /// Whether the function now touches memory that is not the program's, or starts threads.
    has_effects: bool,
}

impl Emitted {
    pub fn register(self) {
        self.destructors
            .into_iter()
            .for_each(|function| Builder::new(function).run_at_exit(function));
        for caller in self.user.with_callers().into_iter().filter(|_| self.has_effects) {
            for attribute in ["memory", "nofree", "nosync", "nocallback", "speculatable"] {
                caller.remove_attribute(attribute);
            }
        }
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
        let value = |id: InvariantId| match nest.ir_map.invariants[id.0] {
            InvariantSource::Outside(value) => Some((id, value)),
            InvariantSource::Expression(scev) => Some((
                id,
                analyses.evolution(function).expand(scev, nest.region.first().terminator()),
            )),
            InvariantSource::Inside(_) => None,
        };
        used.unique().filter_map(value).collect_vec()
    };
    // All that needs the analyses comes first, and all ends are split before any start.
    let inputs = nests.iter().map(outside).collect_vec();
    nests.iter().flat_map(|nest| &nest.region.loops).for_each(|each| each.add_tag(DONE));
    nests.iter().for_each(|nest| align_innermost(nest.region));
    let host = Host {
        user: copy.original,
        platform: Platform::of(copy.original, analyses),
        machine: machine_of(function, analyses),
        added: RefCell::default(),
    };
    let locals = nests.iter().map(|nest| scoped_locals(nest.region)).collect_vec();
    analyses.forget(function);
    let b = Builder::new(function);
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
    let (mut destructors, mut results, mut calls) = (vec![], vec![], vec![]);
    for (nest, inputs, locals, start, tail) in
        itertools::izip!(nests, &inputs, &locals, starts, tails)
    {
        let scopes = memory::Scopes::new(&b, nest);
        let emitter = Emitter::new(function, nest, &scopes, &host);
        let trace = nest.trace.as_ref().map(|name| Trace::new(&emitter, name));
        let called = emitter.call_site(&Site { inputs, locals, start, tail }, trace.as_ref());
        results.extend(called.results);
        calls.push(called.call);
        destructors.extend(trace.map(|trace| trace.report));
    }
    call::prolong_unclear_lifetimes(&b, locals.iter().flatten());
    calls.into_iter().for_each(|call| b.join_funclet(call));
    let maps_memory =
        host.platform.lends_memory && nests.iter().any(|nest| nest.program.uses_scratch());
    if maps_memory && host.user.module().function(RELEASE).is_none() {
        destructors.push(release_function(&b, &host));
    }
    // Regions on different branches may end in the same phi, which then has several new definitions.
    for old in results.iter().map(|(old, _)| *old).unique() {
        let new = results.iter().filter(|(of, _)| *of == old).map(|(_, new)| *new);
        b.merge_definitions(old, &new.collect_vec());
    }
    let added = host.added.take();
    added.iter().for_each(|each| copy.own(*each));
    if let Some(broken) = added.iter().chain([&function]).find(|each| !each.verifies()) {
        log::debug!("invalid IR:\n{}", broken.text());
        return Err(Reason::Bug("the generated code is not valid IR".into()).into());
    }
    let blocks = added.iter().map(|each| each.blocks().into_iter().flat_map(Block::instructions));
    let largest = blocks.map(Iterator::count).max().unwrap_or(0);
    Reason::limit("instructions in its fast version", largest, MAX_INSTRUCTIONS)?;
    added.iter().for_each(|each| analyses.run(*each, TIDY));
    let has_effects =
        maps_memory || nests.iter().any(|nest| nest.trace.is_some() || nest.program.uses_threads());
    Ok(Emitted { user: host.user, destructors, has_effects })
}

fn release_function(b: &Builder, host: &Host) -> Function {
    let function = helper::define(b, host.user, RELEASE, b.void(), &[]);
    // It also runs on CPUs that the user's function is never called on.
    function.add_attribute("noimplicitfloat");
    host.added.borrow_mut().push(function);
    let b = Builder::new(function);
    system::Services::new(&b, host.platform)
        .inspect(|services| scratch::release_blocks(&b, services));
    b.finish(None);
    function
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

impl<'a> Emitter<'a> {
    fn new(
        function: Function,
        nest: &'a Replacement<'a>,
        scopes: &'a memory::Scopes,
        host: &'a Host,
    ) -> Self {
        Emitter {
            b: Builder::new(function),
            nest,
            known: RefCell::default(),
            overflowed: Cell::new(None),
            magnitudes: RefCell::default(),
            registers: RefCell::default(),
            scopes,
            host,
            group: Cell::new(None),
            sink: OnceCell::new(),
            fillers: Default::default(),
            stack_area: OnceCell::new(),
            buffer_memory: Cell::new(None),
        }
    }

    /// Starts a new internal function, and returns the emitter that writes it.
    fn helper(&self, role: &str, result: Type, parameters: &[Type]) -> Emitter<'a> {
        let name =
            format!("{}.scoptile.{role}", self.nest.scop.function.trim_start_matches('\u{1}'));
        let function = helper::define(&self.b, self.host.user, &name, result, parameters);
        // Otherwise the back end splits vectors that are wider than any in the source.
        function.add_setting("min-legal-vector-width", &self.widest_vector().to_string());
        if self.nest.program.vector_bits == Some(0) {
            // This keeps both of LLVM's vectorisers off.
            function.add_attribute("noimplicitfloat");
        }
        self.host.added.borrow_mut().push(function);
        Emitter::new(function, self.nest, self.scopes, self.host)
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
}
