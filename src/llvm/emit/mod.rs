//! Turns a [`Program`] into LLVM IR.
//!
//! The program becomes a function of its own, the *fast version*. The user's function calls it in
//! front of the original loops, which stay as the fallback:
//!
//! ```text
//!                              if (n >= 64 && f.scoptile.fast(n, A, B)) goto done;
//! for (i = 0; i < n; i++)  =>  for (i = 0; i < n; i++)
//!   A[i] = B[i];                 A[i] = B[i];
//!                              done:
//! ```
//!
//! The fast version starts with the guard. If that fails, it returns false before it has changed
//! anything.
//!
//! An [`Emitter`] writes one function. Its methods are spread over these modules:
//!
//! | Modules | What they write |
//! | --- | --- |
//! | `call`, `helper`, `pointer_uses` | The call, and the outline and attributes of the functions that are added |
//! | `guard`, `overlap`, `range_table`, `cpu`, `candidate` | The run-time checks |
//! | `loops`, `register_block`, `diagonals`, `threads` | The tree of loops |
//! | `runs`, `statement`, `operation` | The computation in the loops |
//! | `widened` | A long body on vectors, in place of all those |
//! | `address`, `memory`, `flipped`, `alias` | Loads and stores |
//! | `expr` | Bounds, subscripts and parameters |
//! | `floats`, `speculation`, `hoisting`, `opaque`, `errno` | What keeps roundings, exception flags and `errno` as in the source |
//! | `scratch`, `zeroing`, `system` | Memory for buffers and intermediate arrays, and system calls |
//! | `trace`, `recording`, `line` | The counters of the options `trace` and `record` |
//! | `trial` | The timing of versions at run time |

mod address;
mod alias;
mod call;
mod candidate;
mod cpu;
mod diagonals;
mod errno;
mod expr;
mod flipped;
mod floats;
mod guard;
mod helper;
mod hoisting;
mod line;
mod loops;
mod memory;
mod opaque;
mod operation;
mod overlap;
mod pointer_uses;
mod range_table;
mod recording;
mod register_block;
mod runs;
mod scratch;
mod speculation;
mod statement;
mod system;
mod threads;
mod trace;
mod trial;
mod widened;
mod zeroing;

pub use recording::{Recorded, record_loops};
pub use trace::Tracing;

use crate::ast::{Program, Step};
use crate::llvm::bindings::{Analyses, Block, Builder, Function, Metadata, Opcode, Type, Value};
use crate::llvm::canonical::{PrivateCopy, loop_over_rows, skip_rows};
use crate::llvm::classify::pragmas::ASKS_FOR_VECTORS;
use crate::llvm::detect::Region;
use crate::llvm::extract::{InvariantSource, IrMap};
use crate::llvm::host::platform::Platform;
use crate::llvm::host::{
    machine_of,
    marks::{COLUMNS, DONE},
};
use crate::llvm::preserve::lifetimes::{ScopedLocal, scoped_locals};
use crate::scev::InvariantId;
use crate::scop::{ArrayId, Reason, Rejection, Scop, StatementId};
use crate::target::{Extension, Machine};
use alias::AliasScopes;
use call::{Exits, Site, Transfer};
use itertools::Itertools;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use trace::Trace;
use trial::Stopwatch;

/// The destructor that unmaps a module's scratch memory.
const RELEASE_FUNCTION: &str = "scoptile.release";

/// The passes that clean up each added function. The host's pipeline then rotates, vectorises and
/// unrolls its loops.
const CLEANUP_PASSES: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sroa,loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),gvn,dse,adce,instcombine<no-verify-fixpoint>,simplifycfg";

/// The limit on the size of an added function. LLVM's passes take more than linear time in it, and
/// the budget of isl operations does not bound that time.
const MAX_INSTRUCTIONS: usize = 30_000;

/// A region with a program that replaces it. Several versions of one region follow each other.
pub struct Replacement<'a> {
    pub region: &'a Region,
    pub scop: &'a Scop,
    pub ir_map: &'a IrMap,
    pub program: &'a Program,
    pub trace: Option<Tracing>,
}

/// Identifies an IR value that one part of the generated code defines and later parts use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// A name in the program's expressions: a parameter, a loop variable, a counter or a variable of
    /// the guard.
    Name(String),
    Invariant(InvariantId),
    /// The address of a scalar variable, or of a result of the region.
    Scalar(ArrayId),
    /// The address of the program's buffer with this index.
    Buffer(usize),
    /// The address of a flag: whether the condition that is tested ahead of its loops has held for
    /// all instances so far.
    ConditionHeld,
    /// Whether the statement runs at all, as an opaque condition. See [`Program::runs`].
    Runs(StatementId),
    /// The address of `errno`.
    Errno,
    /// The address of the value that `errno` is to end with, and of the position of the call that set it.
    KeptErrno,
    /// The address of a flag: whether a square root has had a negative operand.
    NegativeRoot,
    /// How many threads there are buffers for.
    Threads,
}

/// Writes the code for one nest into one function.
struct Emitter<'a> {
    b: Builder,
    nest: &'a Replacement<'a>,
    /// The values that the code at the builder's position may use.
    defined: RefCell<BTreeMap<Key, Value>>,
    /// An `i1` that tells whether the guard's arithmetic has overflowed since the last check. While
    /// this is `None`, as it is outside the guard, arithmetic is not checked.
    overflowed: Cell<Option<Value>>,
    /// Upper bounds on the absolute values of the guard's numbers. A sum or product of small numbers
    /// needs no overflow check.
    magnitudes: RefCell<HashMap<Value, i64>>,
    /// The stack slot for each register number and each unrolled copy of the current register block.
    /// SROA later turns the slots into SSA values.
    registers: RefCell<HashMap<(usize, usize), Value>>,
    /// Set while a loop is written that walks a table by diagonals.
    diagonals: RefCell<Option<diagonals::Diagonals>>,
    scopes: &'a AliasScopes,
    context: &'a FunctionContext,
    /// The access group of the loop being written, if LLVM is told that the loop is parallel.
    access_group: Cell<Option<Metadata>>,
    /// The slot that an inactive lane stores to, in place of its element.
    dummy_target: OnceCell<Value>,
    /// The slots that an inactive lane loads from, one for each [`address::Filler`].
    fillers: [OnceCell<Value>; 2],
    /// The part of the stack that serves as scratch memory for small sizes.
    stack_area: OnceCell<Value>,
    /// The scratch memory that holds the buffers, until it is given back.
    buffer_memory: Cell<Option<scratch::Scratch>>,
}

/// What the emitters for all nests of one function share.
struct FunctionContext {
    /// The user's real function, not its private copy.
    user: Function,
    platform: Platform,
    machine: Machine,
    /// The functions that have been added beside the copy.
    added: RefCell<Vec<Function>>,
    /// The calls of those that have been added to the copy.
    calls: RefCell<Vec<Value>>,
    /// See [`Emitter::shared_helper`].
    shared: RefCell<HashMap<&'static str, Function>>,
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
    /// Registers the destructors, and removes the attributes that no longer hold from the function
    /// and its callers.
    pub fn register(self) {
        for destructor in self.destructors {
            Builder::new(destructor).run_at_exit(destructor);
        }
        if self.has_effects {
            for function in self.user.with_callers() {
                for attribute in ["memory", "nofree", "nosync", "nocallback", "speculatable"] {
                    function.remove_attribute(attribute);
                }
            }
        }
    }
}

/// Adds the fast versions to the copy. On an error, the copy must be dropped.
pub fn emit(copy: &mut PrivateCopy, nests: &[Replacement<'_>]) -> Result<Emitted, Rejection> {
    let (function, analyses) = (copy.function, copy.analyses);
    // Changing the control flow invalidates LLVM's analyses, so all that needs them comes first.
    let regions =
        nests.chunk_by(|first, second| std::ptr::eq(first.region, second.region)).collect_vec();
    let inputs = regions
        .iter()
        .map(|versions| versions.iter().map(|version| inputs_of(version, copy)).collect())
        .collect_vec();
    mark_original_loops(analyses, nests);
    let context = FunctionContext {
        user: copy.original,
        platform: Platform::of(copy.original, analyses),
        machine: machine_of(function, analyses),
        added: RefCell::default(),
        calls: RefCell::default(),
        shared: RefCell::default(),
    };
    let locals = regions.iter().map(|versions| scoped_locals(versions[0].region)).collect_vec();
    let replaced = regions.iter().map(|versions| versions[0].region).collect_vec();
    let hoistable = hoisting::hoistable_hazards(function, analyses, &replaced);
    analyses.invalidate(function);

    let b = Builder::new(function);
    let sites = prepare_sites(&b, &regions, inputs, locals);
    let Inserted { results, mut destructors } = insert_calls(&b, &regions, &sites, &context);
    let maps_memory =
        context.platform.can_map_memory && nests.iter().any(|nest| nest.program.uses_scratch());
    if maps_memory && context.user.module().function(RELEASE_FUNCTION).is_none() {
        destructors.push(define_release_function(&b, &context));
    }
    hoistable.iter().for_each(|hazard| hazard.neutralise(&b));
    merge_results(&b, &results);

    let added = context.added.take();
    added.iter().for_each(|helper| copy.register_function(*helper));
    validate(function, &added)?;
    added.iter().for_each(|helper| analyses.run(*helper, CLEANUP_PASSES));
    let has_effects = maps_memory
        || context.shared.borrow().contains_key(cpu::PROBE)
        || nests.iter().any(|nest| {
            nest.trace.is_some() || nest.program.trial.is_some() || nest.program.uses_threads()
        });
    Ok(Emitted { user: context.user, destructors, has_effects })
}

/// The invariants that the guard uses and that come from outside the region, each with its value in
/// front of the region.
fn inputs_of(nest: &Replacement<'_>, copy: &PrivateCopy) -> Vec<(InvariantId, Value)> {
    let steps = nest.program.entry.iter().chain(&nest.program.guard);
    let used = steps.filter_map(|step| match step {
        Step::Invariant { id, .. } => Some(*id),
        _ => None,
    });
    let with_value = |id: InvariantId| match nest.ir_map.invariants[id.0] {
        InvariantSource::Outside(value) => Some((id, value)),
        InvariantSource::Expression(scev) => {
            let evolution = copy.analyses.evolution(copy.function);
            Some((id, evolution.expand(scev, nest.region.first().terminator())))
        }
        InvariantSource::Inside(_) => None,
    };
    used.unique().filter_map(with_value).collect()
}

/// Prepares the original loops for their role as the fallback, which no later run may take again.
fn mark_original_loops(analyses: Analyses, nests: &[Replacement<'_>]) {
    for original in nests.iter().flat_map(|nest| &nest.region.loops).unique() {
        original.add_tag(DONE);
        // LLVM would warn if it finds that the sizes which are left to the fallback are too small for vectors.
        if original.has_tag(ASKS_FOR_VECTORS) {
            original.remove_tag(ASKS_FOR_VECTORS);
        }
        if let Some(rows) =
            loop_over_rows(analyses, *original).filter(|_| original.has_tag(COLUMNS))
        {
            skip_rows(analyses, rows);
        }
    }
    for nest in nests {
        align_innermost(nest.region);
    }
}

/// Splits the last block of each region after its phis, which gives both versions a block to
/// continue in. All regions are split at their ends before any is split at its start.
fn prepare_sites(
    b: &Builder,
    regions: &[&[Replacement<'_>]],
    inputs: Vec<Vec<Vec<(InvariantId, Value)>>>,
    locals: Vec<Vec<ScopedLocal>>,
) -> Vec<Site> {
    let nests = regions.iter().map(|versions| &versions[0]);
    let starts = nests.clone().map(|nest| nest.region.first().terminator()).collect_vec();
    let mut sites = vec![];
    for (nest, inputs, locals, start) in itertools::izip!(nests, inputs, locals, starts) {
        let last = nest.region.last();
        let after_phis =
            last.instructions().into_iter().find(|instruction| !instruction.is(Opcode::LLVMPHI));
        let tail = b.split_before(after_phis.unwrap_or(last.terminator()));
        sites.push(Site { inputs, locals, start, tail });
    }
    sites
}

/// What [`insert_calls`] leaves to do.
struct Inserted {
    /// Each result of a region, with its value after the fast version.
    results: Vec<(Value, Value)>,
    /// The functions that print the traces.
    destructors: Vec<Function>,
}

/// Writes each region's fast versions, and calls them in front of it.
fn insert_calls(
    b: &Builder,
    regions: &[&[Replacement<'_>]],
    sites: &[Site],
    context: &FunctionContext,
) -> Inserted {
    let (mut destructors, mut results, mut calls, mut fallbacks) = (vec![], vec![], vec![], vec![]);
    for (versions, site) in regions.iter().zip(sites) {
        let scopes = versions.iter().map(|version| AliasScopes::new(b, version)).collect_vec();
        let emitters = versions
            .iter()
            .zip(&scopes)
            .map(|(version, scopes)| Emitter::new(b.function, version, scopes, context));
        let emitters = emitters.collect_vec();
        let first = &emitters[0];
        let trace = versions[0].trace.as_ref().map(|tracing| Trace::new(first, tracing, versions));
        let mut head = site.start.block().expect("a terminator has a block");
        let original = b.split_before(site.start);
        first.b.insert_before(head.terminator());
        let stopwatch = versions
            .iter()
            .any(|version| version.program.trial.is_some())
            .then(|| Stopwatch::new(first));
        let is_timed = versions[0].trace.as_ref().is_some_and(|tracing| tracing.is_timed);
        trace.iter().filter(|_| is_timed).for_each(|trace| trace.time_until(&first.b, site.tail));
        b.erase(head.terminator());
        for (position, (emitter, inputs)) in emitters.iter().zip(&site.inputs).enumerate() {
            let is_last = position + 1 == emitters.len() && trace.is_none();
            let other_sizes = if is_last { original } else { b.block() };
            let exits = Exits {
                other_sizes,
                original,
                trace: trace.as_ref(),
                stopwatch: stopwatch.as_ref(),
            };
            let call = emitter.call_version(head, site, inputs, &exits);
            results.extend(call.results);
            calls.push(call.instruction);
            head = other_sizes;
        }
        if let Some(trace) = &trace {
            first.b.enter(head);
            trace.count_other_sizes(&emitters, site);
            first.b.jump(original);
        }
        calls.extend(stopwatch.map(|stopwatch| stopwatch.stop_at(&first.b, site.tail)));
        fallbacks.push(original);
        destructors.extend(trace.map(|trace| trace.report));
    }
    call::prolong_unclear_lifetimes(b, sites.iter().flat_map(|site| &site.locals));
    regions
        .iter()
        .zip(fallbacks)
        .for_each(|(versions, original)| zeroing::defer_zeroing(b, versions, original));
    calls.into_iter().chain(context.calls.take()).for_each(|call| b.join_funclet(call));
    Inserted { results, destructors }
}

/// Makes the code after the regions use the results of whichever version has run.
///
/// Regions on different branches may end in the same phi, which then has several new definitions.
fn merge_results(b: &Builder, results: &[(Value, Value)]) {
    for original in results.iter().map(|(original, _)| *original).unique() {
        let definitions = results.iter().filter(|(old, _)| *old == original).map(|(_, new)| *new);
        b.merge_definitions(original, &definitions.collect_vec());
    }
}

/// Fails if any function is not valid IR, or if an added one is too large to optimise.
fn validate(caller: Function, added: &[Function]) -> Result<(), Rejection> {
    if let Some(broken) = added.iter().chain([&caller]).find(|function| !function.verifies()) {
        log::debug!("invalid IR:\n{}", broken.text());
        return Err(Reason::Bug("the generated code is not valid IR".into()).into());
    }
    let size =
        |function: &Function| function.blocks().into_iter().flat_map(Block::instructions).count();
    let largest = added.iter().map(size).max().unwrap_or(0);
    Reason::limit("instructions in its fast version", largest, MAX_INSTRUCTIONS)?;
    Ok(())
}

/// Defines the destructor that unmaps the idle blocks of scratch memory.
fn define_release_function(b: &Builder, context: &FunctionContext) -> Function {
    let function = helper::define(b, context.user, RELEASE_FUNCTION, b.void(), &[]);
    // It inherits the target features of the user's function, but also runs on CPUs which that
    // function is never called on. So it must use no vector instructions.
    function.add_attribute("noimplicitfloat");
    context.added.borrow_mut().push(function);
    let b = Builder::new(function);
    system::Services::new(&b, context.platform)
        .inspect(|services| scratch::release_blocks(&b, services));
    b.finish(None);
    function
}

/// Aligns the region's innermost loops. The guard moves them to other addresses, and a short loop is
/// slower where it straddles two cache lines.
fn align_innermost(region: &Region) {
    const ALIGN: &str = "llvm.loop.align";
    for original in &region.loops {
        let is_innermost = region.loops.iter().all(|inner| inner.parent() != Some(*original));
        if is_innermost && !original.has_tag(ALIGN) {
            original.set_hint(ALIGN, 32);
        }
    }
}

impl<'a> Emitter<'a> {
    fn new(
        function: Function,
        nest: &'a Replacement<'a>,
        scopes: &'a AliasScopes,
        context: &'a FunctionContext,
    ) -> Self {
        Emitter {
            b: Builder::new(function),
            nest,
            defined: RefCell::default(),
            overflowed: Cell::new(None),
            magnitudes: RefCell::default(),
            registers: RefCell::default(),
            diagonals: RefCell::default(),
            scopes,
            context,
            access_group: Cell::new(None),
            dummy_target: OnceCell::new(),
            fillers: Default::default(),
            stack_area: OnceCell::new(),
            buffer_memory: Cell::new(None),
        }
    }

    /// Starts the internal function `<function>.scoptile.<role>`, and returns the emitter that writes it.
    fn plain_helper(&self, role: &str, result: Type, parameters: &[Type]) -> Emitter<'a> {
        let name =
            format!("{}.scoptile.{role}", self.nest.scop.function.trim_start_matches('\u{1}'));
        let function = helper::define(&self.b, self.context.user, &name, result, parameters);
        self.context.added.borrow_mut().push(function);
        Emitter::new(function, self.nest, self.scopes, self.context)
    }

    /// Like [`Emitter::plain_helper`], with the vectors that the nest's plan is for.
    fn helper(&self, role: &str, result: Type, parameters: &[Type]) -> Emitter<'a> {
        let emitter = self.plain_helper(role, result, parameters);
        let function = emitter.b.function;
        // Otherwise the back end splits vectors that are wider than any in the source.
        function.add_setting("min-legal-vector-width", &self.widest_vector().to_string());
        if self.nest.program.vector_bits == Some(0) {
            // This keeps both of LLVM's vectorisers off.
            function.add_attribute("noimplicitfloat");
        }
        emitter
    }

    /// A helper that does not depend on the nest, so that all versions in the user's function can call the same one.
    /// `write` gets its parameters, and returns its result.
    fn shared_helper(
        &self,
        role: &'static str,
        result: Type,
        parameters: &[Type],
        write: impl FnOnce(&Builder, &[Value]) -> Option<Value>,
    ) -> Function {
        *self.context.shared.borrow_mut().entry(role).or_insert_with(|| {
            let b = self.plain_helper(role, result, parameters).b;
            b.finish(write(&b, &b.function.parameters()));
            b.function
        })
    }

    /// Like [`Emitter::helper`], for a function with loops of the fast version. It runs only where the CPU has been
    /// tested.
    fn helper_for_loops(&self, role: &str, result: Type, parameters: &[Type]) -> Emitter<'a> {
        let emitter = self.helper(role, result, parameters);
        self.nest
            .program
            .extension
            .inspect(|extension| helper::extend(emitter.b.function, *extension));
        emitter
    }

    /// Whether the fast version may have an instruction for multiply-adds that the build's CPU lacks.
    fn must_not_fuse(&self) -> bool {
        self.nest.program.extension == Some(Extension::Avx512)
            && !self.context.machine.has_fused_multiply_add
    }

    /// The CPU that the fast version runs on.
    fn machine(&self) -> Machine {
        self.nest
            .program
            .extension
            .map_or(self.context.machine.clone(), |extension| self.context.machine.with(extension))
    }

    /// The width in bits of the widest vector that the source or the plan uses. A function without
    /// the attribute has no limit.
    fn widest_vector(&self) -> u32 {
        let in_source =
            self.b.function.setting("min-legal-vector-width").and_then(|bits| bits.parse().ok());
        in_source.unwrap_or(u32::MAX >> 1).max(self.nest.program.vector_bits.unwrap_or(0))
    }

    /// Gives the finished function debug information of its own.
    fn add_debug_info(&self) {
        self.b.adopt_locations(
            self.nest.region.first().function(),
            self.nest.scop.location.as_ref().map_or(0, |at| at.line),
        );
    }

    fn get(&self, key: &Key) -> Value {
        *self
            .defined
            .borrow()
            .get(key)
            .unwrap_or_else(|| panic!("{key:?} is used before it is defined"))
    }

    fn set(&self, key: Key, value: Value) {
        self.defined.borrow_mut().insert(key, value);
    }
}
