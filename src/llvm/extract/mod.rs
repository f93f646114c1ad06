//! Extraction: builds the polyhedral model of a region, a [`Scop`], from its IR.
//!
//! ```text
//! for (i = 0; i < n; i++)                 domain  [n] -> { S[i, j] : 0 <= i < n and 0 <= j < m }
//!   for (j = 0; j < m; j++)         =>    read    S[i, j] -> b[j]
//!     a[i * m + j] = b[j];                write   S[i, j] -> a[i, j]
//! ```
//!
//! [`extract`] lists the steps. They share one [`Extractor`], to which each module adds methods.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `expressions`, `conditions`, `recurrences`, `trip_counts`, `joins` | Read values of the IR as expressions |
//! | `invariants`, `rows` | Find the values that do not change, and the tables of rows |
//! | `domains`, `branches`, `cases` | Find the iterations in which each block runs |
//! | `bases`, `accesses`, `subscripts`, `alternatives` | Turn addresses into arrays and subscripts |
//! | `data_offsets` | Bound the subscripts that depend on data |
//! | `variables`, `results`, `statements` | Group instructions into statements and scalars |
//! | `summary` | Takes the place of those three for a long body |
//! | `loops`, `errno` | Describe the source's loops, and what calls do to `errno` |
//! | `local_memory` | Finds the arrays that are dead after the region |
//! | `operators` | Numbers the operators, by which conditions are compared |
//! | `names` | Finds what the source calls an array |
//! | `assumptions` | Collect what the guard must test |
//! | `guess` | Propose an affine reading where the facts give none |

mod accesses;
mod alternatives;
mod assumptions;
mod bases;
mod branches;
mod cases;
mod conditions;
mod data_offsets;
mod domains;
mod errno;
mod expressions;
mod guess;
mod invariants;
mod joins;
mod local_memory;
mod loops;
mod names;
mod operators;
mod recurrences;
mod results;
mod rows;
mod statements;
mod subscripts;
mod summary;
mod trip_counts;
mod variables;

pub use guess::Guesses;
pub use summary::{LaneMap, summarise};

use crate::isl::{Ctx, Dim, Set};
use crate::llvm::bindings::{Analyses, Block, Evolution, Function, Loop, Module, Scev, Value};
use crate::llvm::classify::effects::{Effect, effect};
use crate::llvm::detect::Region;
use crate::llvm::detect::control_flow::ControlFlow;
use crate::llvm::preserve::contraction::Fused;
use crate::scev::{Expr, InvariantId, Kind, Over, Translator};
use crate::scop::{ArrayId, LoopId, Reason, Rejection, Scop, ValueId};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const MAX_MEMORY_ACCESSES: usize = 256;
/// Each array with a descriptor brings about three.
const MAX_PARAMETERS: usize = 64;

/// Where an invariant value comes from.
#[derive(Clone, Copy, Debug)]
pub enum InvariantSource {
    /// A constant, or a value that is ready when the region starts.
    Outside(Value),
    /// An expression over values from outside, such as the counter of a loop around the region.
    Expression(Scev),
    /// An instruction of the region, whose operands are invariant.
    Inside(Value),
}

/// Maps the ids in a [`Scop`] back to the IR, and holds what else emission must know of that IR.
#[derive(Debug, Default)]
pub struct IrMap {
    /// Indexed by [`ValueId`].
    pub values: Vec<Value>,
    /// Indexed by [`InvariantId`].
    pub invariants: Vec<InvariantSource>,
    /// The loops outside the region, around it or before it, whose counters the region uses.
    pub counted: HashSet<Loop>,
    /// The sums that a build without scoptile fuses with a product. In the model, such a sum is one
    /// operation with three operands.
    pub fused: HashMap<Value, Fused>,
    /// The products that such a build rounds before it adds them.
    pub rounded: HashSet<Value>,
    /// The names of the guesses that extraction has made.
    pub guesses: BTreeSet<&'static str>,
    /// Set for a [summary](crate::scop::Summary).
    pub lanes: Option<LaneMap>,
    pub zeroed: Vec<local_memory::Zeroed>,
}

impl IrMap {
    pub fn value(&self, id: ValueId) -> Value {
        self.values[id.0]
    }
}

/// A place in the region: the index of a block, and of an instruction in it. Within one iteration
/// of the loops around both, the smaller of two positions runs first.
type Position = (usize, usize);

/// The state of one extraction.
struct Extractor<'a> {
    flow: &'a ControlFlow,
    region: &'a Region,
    analyses: Analyses,
    evolution: Evolution,
    function: Function,
    module: Module,
    /// Has an entry for every instruction of the region, and for nothing else.
    positions: HashMap<Value, Position>,
    block_index: HashMap<Block, usize>,
    /// The stores, and the calls that write memory.
    writers: Vec<Value>,
    ir_map: IrMap,
    value_ids: HashMap<Value, ValueId>,
    translator: Translator,
    invariants: invariants::Invariants,
    domains: domains::Domains,
    /// The assumptions made so far, which `finish_assumptions` moves into the SCoP.
    pending: Vec<assumptions::PendingAssumption>,
    row_lengths: rows::RowLengths,
    /// The loads of bounds, pointers and rows, which the guard shows not to change.
    guard_loads: Vec<Value>,
    /// Each pointer that the region loads or stores through, with its array.
    arrays_by_pointer: Vec<(Value, ArrayId)>,
    /// The loads that have two accesses, each with the condition on data that picks the first.
    choices: HashMap<Value, Value>,
    /// The calls that may set `errno`, and that the guard makes once because their operands never change.
    hoisted_calls: HashMap<Value, InvariantId>,
    guesses: Guesses,
    /// The model so far. It comes last, so that its isl context outlives the other fields.
    scop: Scop,
}

/// Models `region`, which belongs to a copy of the function called `name`.
pub fn extract(
    flow: &ControlFlow,
    region: &Region,
    name: &str,
    ctx: &Ctx,
    guesses: Guesses,
) -> Result<(Scop, IrMap), Rejection> {
    limit_length(flow, region)?;
    let mut extractor = Extractor::new(flow, region, name, ctx, guesses);
    extractor.refuse_uses_of_errno()?;
    extractor.build_domains()?;
    if flow.is_for_speed {
        extractor.hoist_invariant_calls();
    }
    extractor.order_errno_calls();
    let accesses = extractor.build_accesses()?;
    extractor.build_loops()?;
    extractor.build_statements(&accesses)?;
    extractor.finish()?;
    Ok((extractor.scop, extractor.ir_map))
}

/// Refuses a region whose body is too long for one statement per store.
pub fn limit_length(flow: &ControlFlow, region: &Region) -> Result<(), Rejection> {
    let effects = region
        .instructions()
        .flat_map(|instruction| effect(instruction, flow.analyses))
        .collect_vec();
    let count = |wanted: &[Effect]| effects.iter().filter(|effect| wanted.contains(effect)).count();
    let writers = count(&[Effect::Store, Effect::Bulk]);
    Reason::limit("loads and stores", writers + count(&[Effect::Load]), MAX_MEMORY_ACCESSES)?;
    Ok(Reason::limit("statements", writers, statements::MAX_STATEMENTS)?)
}

impl<'a> Extractor<'a> {
    fn new(
        flow: &'a ControlFlow,
        region: &'a Region,
        name: &str,
        ctx: &Ctx,
        guesses: Guesses,
    ) -> Self {
        let function = region.first().function();
        let numbered = region.blocks.iter().enumerate().flat_map(|(index, block)| {
            region
                .instructions_of(*block)
                .into_iter()
                .zip(0..)
                .map(move |(instruction, at)| (instruction, (index, at)))
        });
        let writes = |instruction: &Value| {
            matches!(effect(*instruction, flow.analyses), Ok(Effect::Store | Effect::Bulk))
        };
        let mut translator = guesses.configured(Translator::new(ctx));
        translator.chooses_by_dimension = flow.is_for_speed;
        Extractor {
            flow,
            region,
            analyses: flow.analyses,
            evolution: flow.analyses.evolution(function),
            function,
            module: function.module(),
            positions: numbered.collect(),
            block_index: region.blocks.iter().copied().zip(0..).collect(),
            writers: region.instructions().filter(writes).collect(),
            ir_map: IrMap::default(),
            value_ids: HashMap::new(),
            translator,
            invariants: invariants::Invariants::default(),
            domains: domains::Domains::default(),
            pending: vec![],
            row_lengths: rows::RowLengths::default(),
            guard_loads: vec![],
            arrays_by_pointer: vec![],
            choices: HashMap::new(),
            hoisted_calls: HashMap::new(),
            guesses,
            scop: Scop {
                function: name.to_owned(),
                region: (region.loops[0].header().label(), region.last().label()),
                location: region.loops[0].debug_location().location(),
                parameters: vec![],
                invariants: vec![],
                arrays: vec![],
                loops: vec![],
                statements: vec![],
                context: ctx.everything(),
                assumptions: vec![],
                may_overlap: vec![],
                dead_afterwards: vec![],
                transient: vec![],
                observed: Default::default(),
                terms_of_chains: vec![],
                may_hold_errno: vec![],
                errno_order: BTreeMap::new(),
                operators: BTreeMap::new(),
                scalar_inputs: vec![],
                summary: None,
                ctx: ctx.clone(),
            },
        }
    }

    /// The steps that follow the statements.
    fn finish(&mut self) -> Result<(), Rejection> {
        self.assume_equal_lengths()?;
        self.finish_assumptions()?;
        self.finish_invariants()?;
        self.find_overlaps();
        self.find_dead_arrays();
        self.number_operators();
        self.find_arrays_that_may_hold_errno();
        self.limit_parameters()?;
        log::debug!("{}: guessed {:?}", self.scop.region.0, self.ir_map.guesses);
        Ok(())
    }

    fn effect(&self, instruction: Value) -> Effect {
        effect(instruction, self.analyses).expect("detection has screened every instruction")
    }

    /// Every parameter slows every later step, so the limit is tested again and again on the way.
    fn limit_parameters(&self) -> Result<(), Rejection> {
        Ok(Reason::limit("parameters", self.translator.parameters.len(), MAX_PARAMETERS)?)
    }

    fn is_inside(&self, value: Value) -> bool {
        self.positions.contains_key(&value)
    }

    /// The region's loops around `block`, from the outermost in.
    fn loops_around(&self, block: Block) -> Vec<Loop> {
        let around = self.analyses.loop_of(block).into_iter().flat_map(Loop::ancestry);
        let mut loops = around.take_while(|outer| Some(*outer) != self.region.parent).collect_vec();
        loops.reverse();
        loops
    }

    /// How many of the region's loops are around `block`.
    fn depth(&self, block: Block) -> usize {
        self.loops_around(block).len()
    }

    /// `None` for a loop outside the region.
    fn loop_id(&self, of: Loop) -> Option<LoopId> {
        self.region.loops.iter().position(|inner| *inner == of).map(LoopId)
    }

    fn value_id(&mut self, value: Value) -> ValueId {
        *self.value_ids.entry(value).or_insert_with(|| {
            self.ir_map.values.push(value);
            ValueId(self.ir_map.values.len() - 1)
        })
    }

    /// Extends a set of iterations to `depth` loops. The added counters may have any value.
    fn lift(set: &Set, depth: usize) -> Result<Set, Rejection> {
        Ok(set.add_dims(Dim::Out, depth.saturating_sub(set.dim(Dim::Out)?)))
    }

    /// The counter of the loop at `depth`, where the region's outermost loops have depth 0.
    fn counter(&self, depth: usize, width: u32) -> Expr {
        let (start, step) = (Expr::constant(width, 0), Expr::constant(width, 1));
        Expr::new(
            width,
            Kind::Recurrence { start, step, over: Over::Inside(depth), no_signed_wrap: true },
        )
    }

    fn source(&self, id: InvariantId) -> InvariantSource {
        self.ir_map.invariants[id.0]
    }
}
