//! Builds the model of a region: first domains, then accesses, then statements.

mod accesses;
mod assumptions;
mod bases;
mod cases;
mod domains;
mod expressions;
mod guess;
mod invariants;
mod joins;
mod recurrences;
mod rows;
mod statements;
mod variables;

pub use guess::Guesses;

use crate::isl::{Ctx, Dim, Set};
use crate::llvm::bindings::{
    Analyses, Block, Evolution, Function, Loop, Module, Opcode, Scev, Value,
};
use crate::llvm::detect::Region;
use crate::llvm::detect::control_flow::ControlFlow;
use crate::llvm::detect::effects::{Effect, Errno, effect, op_class};
use crate::llvm::host::platform::errno_function;
use crate::llvm::preserve::contraction::Fused;
use crate::scev::{Expr, InvariantId, Kind, Over, Translator};
use crate::scop::{self, LoopId, OpClass, Reason, Rejection, Scop, SourceIndex, ValueId};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const MAX_MEMORY_ACCESSES: usize = 256;
const MAX_PARAMETERS: usize = 32;

/// Where an invariant value comes from.
#[derive(Clone, Copy, Debug)]
pub enum InvariantSource {
    /// A constant, or a value that is ready when the region starts.
    Outside(Value),
    /// An expression over values from outside, such as the iteration count of a loop around.
    Expression(Scev),
    /// An instruction of the region, whose operands are invariant.
    Inside(Value),
}

/// What ties a [`Scop`] to the IR.
#[derive(Debug, Default)]
pub struct IrMap {
    /// Indexed by [`ValueId`].
    pub values: Vec<Value>,
    /// Indexed by [`InvariantId`].
    pub invariants: Vec<InvariantSource>,
    /// The loops outside the region, around it or before it, whose counters it uses.
    pub counted: HashSet<Loop>,
    /// The sums that the plain build fuses with a product. Their operations have three operands.
    pub fused: HashMap<Value, Fused>,
    /// The products that it rounds before it adds them.
    pub rounded: HashSet<Value>,
    /// The names of the guesses that extraction has made.
    pub guesses: BTreeSet<&'static str>,
}

impl IrMap {
    pub fn value(&self, id: ValueId) -> Value {
        self.values[id.0]
    }
}

/// A place in the region, in an order that agrees with one iteration of every loop: the block's
/// index and the instruction's.
type Position = (usize, usize);

struct Extractor<'a> {
    flow: &'a ControlFlow,
    region: &'a Region,
    analyses: Analyses,
    evolution: Evolution,
    function: Function,
    module: Module,
    positions: HashMap<Value, Position>,
    block_index: HashMap<Block, usize>,
    /// The stores, and the calls that write memory.
    writers: Vec<Value>,
    ir_map: IrMap,
    value_ids: HashMap<Value, ValueId>,
    translator: Translator,
    invariants: invariants::Invariants,
    domains: domains::Domains,
    pending: Vec<assumptions::Pending>,
    row_lengths: rows::RowLengths,
    /// The loads of bounds, pointers and rows, which the guard shows not to change.
    guard_loads: Vec<Value>,
    guesses: Guesses,
    /// Last, since it holds the isl context.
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
    let mut extractor = Extractor::new(flow, region, name, ctx, guesses);
    extractor.check_effects()?;
    extractor.build_domains()?;
    let sites = extractor.build_accesses()?;
    extractor.build_loops()?;
    extractor.build_statements(&sites)?;
    extractor.assume_equal_lengths()?;
    extractor.finish_assumptions()?;
    extractor.finish_invariants()?;
    extractor.find_overlaps();
    extractor.find_dead_arrays();
    extractor.find_ways_to_errno();
    extractor.limit_parameters()?;
    log::debug!("{}: guessed {:?}", extractor.scop.region.0, extractor.ir_map.guesses);
    Ok((extractor.scop, extractor.ir_map))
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
        let writes =
            |each: &Value| matches!(effect(*each, flow.analyses), Ok(Effect::Store | Effect::Bulk));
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
            translator: Translator::new(ctx),
            invariants: invariants::Invariants::default(),
            domains: domains::Domains::default(),
            pending: vec![],
            row_lengths: rows::RowLengths::default(),
            guard_loads: vec![],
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
                may_hold_errno: vec![],
                errno_order: BTreeMap::new(),
                ctx: ctx.clone(),
            },
        }
    }

    fn effect(&self, instruction: Value) -> Effect {
        effect(instruction, self.analyses).expect("detection has screened every instruction")
    }

    /// Every parameter slows every later step, so this is asked as they are found.
    fn limit_parameters(&self) -> Result<(), Rejection> {
        Ok(Reason::limit("parameters", self.translator.parameters.len(), MAX_PARAMETERS)?)
    }

    fn check_effects(&mut self) -> Result<(), Rejection> {
        let touching = self.region.instructions().filter(|each| {
            matches!(self.effect(*each), Effect::Load | Effect::Store | Effect::Bulk)
        });
        Reason::limit("loads and stores", touching.count(), MAX_MEMORY_ACCESSES)?;
        Reason::limit("statements", self.writers.len(), statements::MAX_STATEMENTS)?;
        let errno_function = errno_function(self.module);
        let uses_errno = (self.region.instructions().flat_map(Value::arguments))
            .any(|operand| Some(operand.callee_name().as_str()) == errno_function);
        let calls = self.region.instructions().filter_map(|call| match self.effect(call) {
            Effect::SetsErrno(errno) => Some((call, errno)),
            _ => None,
        });
        let (calls, values): (Vec<Value>, Vec<Errno>) = calls.unzip();
        if let Some(call) = calls.first().filter(|_| uses_errno) {
            return Err(Reason::Errno(call.callee_name()).at(call.location()));
        }
        if values.contains(&Errno::Either) || !values.iter().all_equal() {
            for call in calls {
                let (block, at) = self.positions[&call];
                let headers = self
                    .loops_around(self.region.blocks[block])
                    .into_iter()
                    .map(|each| (self.block_index[&each.header()], 0));
                let ranks = headers
                    .chain([(block, at)])
                    .map(|(block, at)| ((block as i64) << 32) + at as i64)
                    .collect();
                let id = self.value_id(call);
                self.scop.errno_order.insert(id, ranks);
            }
        }
        Ok(())
    }

    fn is_inside(&self, value: Value) -> bool {
        self.positions.contains_key(&value)
    }

    /// The region's loops around `block`, from the outermost in.
    fn loops_around(&self, block: Block) -> Vec<Loop> {
        let around = self.analyses.loop_of(block).into_iter().flat_map(Loop::ancestry);
        let mut loops = around.take_while(|each| Some(*each) != self.region.parent).collect_vec();
        loops.reverse();
        loops
    }

    fn depth(&self, block: Block) -> usize {
        self.loops_around(block).len()
    }

    fn loop_id(&self, of: Loop) -> Option<LoopId> {
        self.region.loops.iter().position(|each| *each == of).map(LoopId)
    }

    fn value_id(&mut self, value: Value) -> ValueId {
        *self.value_ids.entry(value).or_insert_with(|| {
            self.ir_map.values.push(value);
            ValueId(self.ir_map.values.len() - 1)
        })
    }

    /// A set over fewer counters, for `depth` loops.
    fn lift(set: &Set, depth: usize) -> Result<Set, Rejection> {
        Ok(set.add_dims(Dim::Out, depth.saturating_sub(set.dim(Dim::Out)?)))
    }

    fn build_loops(&mut self) -> Result<(), Rejection> {
        for &each in &self.region.loops {
            let index = self.source_index(each);
            self.scop.loops.push(scop::Loop {
                name: each.header().label(),
                location: each.debug_location().users_location(),
                parent: each.parent().and_then(|parent| self.loop_id(parent)),
                index,
                overhead: self.overhead(each),
            });
        }
        Ok(())
    }

    fn overhead(&self, of: Loop) -> scop::Overhead {
        let is_own = |block: &Block| self.analyses.loop_of(*block) == Some(of);
        let inside = |each: &&Value| each.block().as_ref().is_some_and(is_own);
        let may_fail =
            |block: &&Block| block.successors().len() > self.flow.normal_successors(**block).len();
        let is_clobbered = |load: &&Value| {
            self.writers
                .iter()
                .filter(inside)
                .any(|writer| self.analyses.may_clobber(*writer, **load))
        };
        let is_root = |call: Value| {
            inside(&&call)
                && matches!(self.effect(call), Effect::SetsErrno(_))
                && op_class(call) == OpClass::Divide
        };
        scop::Overhead {
            checks: self
                .region
                .blocks
                .iter()
                .filter(|block| is_own(block))
                .filter(may_fail)
                .count(),
            reloads: self.guard_loads.iter().filter(inside).filter(is_clobbered).count(),
            sets_errno: self.scop.errno_order.is_empty() && self.region.instructions().any(is_root),
        }
    }

    /// The integer induction variable that debug information names, else one used in a subscript.
    /// Of several, the one that ends the loop.
    fn source_index(&mut self, of: Loop) -> Option<SourceIndex> {
        let (header, depth) = (of.header(), self.depth(of.header()));
        let counters = header.phis().filter(|phi| {
            phi.ty().integer_width().is_some() && self.induction_step(*phi).is_some()
        });
        let exits =
            self.flow.exits(of).into_iter().map(|(from, _)| from.terminator()).collect_vec();
        let ends_loop = |phi: Value| feeds(phi, |user| exits.contains(&user));
        let subscripts = |phi: Value| feeds(phi, |user| user.is(Opcode::LLVMGetElementPtr));
        let phi =
            counters.filter(|phi| phi.variable_name().is_some() || subscripts(*phi)).min_by_key(
                |phi| (phi.variable_name().is_none(), !ends_loop(*phi), !subscripts(*phi)),
            )?;
        let expr = self.read_value(phi, header).ok()?;
        // The index only labels iterations, so it adds no parameter and no assumption to the model.
        let known = self.mark();
        let value = self.translator.function(&expr, depth);
        let fits = self.mark() == known;
        self.rewind(known);
        Some(SourceIndex { name: phi.variable_name(), value: value.ok().filter(|_| fits)? })
    }

    /// The constant by which a header's phi grows in each iteration.
    fn induction_step(&self, phi: Value) -> Option<i64> {
        let own = self.flow.headed_by(phi.block()?)?;
        let parts = self.evolution.parts(self.evolution.of(phi, Some(own))?);
        let [_, step] = parts.operands[..] else { return None };
        self.evolution
            .parts(step)
            .leaf
            .filter(|_| parts.over == Some(own))?
            .integer()?
            .try_into()
            .ok()
    }

    /// The values of the region that are used after it.
    fn results(&self) -> Result<Vec<Value>, Rejection> {
        let (mut after, mut waiting) =
            (HashSet::from([self.region.last()]), vec![self.region.last()]);
        while let Some(block) = waiting.pop() {
            for next in block.successors().into_iter().filter(|next| *next != self.region.first()) {
                if self.block_index.contains_key(&next) {
                    return Err(Reason::Irreducible.at(block.terminator().location()));
                }
                if after.insert(next) {
                    waiting.push(next);
                }
            }
        }
        let used_after = |value: Value, user: Value| match user.is(Opcode::LLVMPHI) {
            true => {
                user.incoming().iter().any(|(from, each)| *each == value && after.contains(from))
            }
            false => user.block().is_some_and(|block| after.contains(&block)),
        };
        let is_used =
            |value: &Value| value.users().into_iter().any(|user| used_after(*value, user));
        let used = self.region.instructions().filter(is_used).collect_vec();
        Ok(used.iter().copied().chain(self.seen_through(&used)).unique().collect())
    }

    /// The values of the region that a later one may name in place of `results`, since it works
    /// from their expressions.
    fn seen_through(&self, results: &[Value]) -> Vec<Value> {
        let expression = |value: Value| self.evolution.of(value, self.region.parent);
        let mut waiting = results.iter().copied().filter_map(expression).collect_vec();
        let (mut seen, mut leaves) = (HashSet::new(), vec![]);
        while let Some(next) = waiting.pop() {
            let parts = self.evolution.parts(next);
            waiting.extend(parts.operands.into_iter().filter(|operand| seen.insert(*operand)));
            if let Some(leaf) = parts.leaf.filter(|leaf| self.is_inside(*leaf)) {
                leaves.push(leaf);
                let dividend = expressions::divides(leaf).then(|| leaf.operand(0));
                waiting.extend(dividend.and_then(expression).filter(|own| seen.insert(*own)));
            }
        }
        leaves
    }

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

/// Whether `value` reaches such a `user` by arithmetic alone, within one iteration.
fn feeds(value: Value, user: impl Fn(Value) -> bool) -> bool {
    let (mut seen, mut waiting) = (HashSet::new(), value.users());
    while let Some(next) = waiting.pop() {
        if user(next) {
            return true;
        }
        if !next.is(Opcode::LLVMPHI) && !next.touches_memory() && seen.insert(next) {
            waiting.extend(next.users());
        }
    }
    false
}
