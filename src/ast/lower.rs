//! Turns a plan's tree into loops.
//!
//! Loops come from two places:
//!
//! - A subtree that has only plain loops goes to isl's code generator as a whole (`plain_loops`).
//! - A loop that is over strips or on threads, or has such a loop, lanes, a pack or a cache below
//!   it, is generated on its own from the bounds of its index (`outer_loop`). Its variable becomes
//!   a parameter for everything below.
//!
//! So isl only ever sees small problems without divisions.

use super::buffers::{LocalBuffer, PackBuffer};
use super::{Buffer, Program, Routine, Step, Style, Tree, guard, overflow};
use crate::check::{CheckedPlan, LoopFacts};
use crate::isl::Set;
use crate::isl::expr::plain_condition;
use crate::scop::{Rejection, Scop, StatementId};
use crate::transform::{Indices, Instances, Lanes, Loop, Node, Pack, Part, Strip};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::mem::take;
use std::rc::Rc;

/// Generates the plan's loops, and the guard under which they may run.
pub fn lower(plan: &CheckedPlan) -> Result<Program, Rejection> {
    if plan.lanes.is_some() {
        return guard::guarded_program(plan, Tree::nothing(), vec![], vec![]);
    }
    let mut lowering =
        Lowering { plan, scop: plan.scop(), buffers: vec![], definitions: vec![], registers: 0 };
    let scope = Scope { context: plan.scop().context.clone(), ..Scope::new(plan.scop()) };
    let tree = lowering.node(&plan.root, &plan.instances(), &scope)?;
    let program = guard::guarded_program(plan, tree, lowering.buffers, lowering.definitions)?;
    overflow::rule_out_overflow(plan.scop(), &program)?;
    Ok(program)
}

/// What lowering collects over the whole tree.
pub(super) struct Lowering<'a> {
    plan: &'a CheckedPlan,
    /// The plan's SCoP, without the conditions that a test around the node has shown to hold.
    pub scop: &'a Scop,
    pub buffers: Vec<Buffer>,
    /// The sizes and origins of buffers, which the guard must compute.
    pub definitions: Vec<Step>,
    /// How many registers have been given out, which is also the number of the latest.
    pub registers: usize,
}

/// What the nodes above have set up for one node.
#[derive(Clone)]
pub(super) struct Scope<'p> {
    /// What is known about the parameters, which include the variables of the outer loops.
    pub context: Set,
    /// The indices of those outer loops that are not over strips.
    pub plain_loops: Vec<&'p Indices>,
    /// The strips of all outer loops. That of a plain one has size 1.
    pub strips: Vec<Strip>,
    pub on_threads: bool,
    pub locals: Vec<LocalBuffer>,
    pub packs: Vec<PackBuffer<'p>>,
    /// Whether the node fills the last of `packs`.
    pub filling: bool,
    /// If set, the node only tests whether this operation is true.
    pub tested: Option<usize>,
    /// For a statement, the condition that a test around the node has shown to hold.
    pub holding: BTreeMap<StatementId, usize>,
    /// If set, the node copies elements to or from a cache, and its leaves run this routine.
    pub transfer: Option<Rc<Routine>>,
    /// The register block around the node, with the instances of all its lanes.
    pub lanes: Option<(&'p Lanes, Instances)>,
    /// The register that stands for a statement's access.
    pub promoted: BTreeMap<(StatementId, usize), usize>,
}

impl Scope<'_> {
    fn new(scop: &Scop) -> Self {
        Scope {
            context: scop.ctx.everything(),
            plain_loops: vec![],
            strips: vec![],
            on_threads: false,
            locals: vec![],
            packs: vec![],
            filling: false,
            tested: None,
            holding: BTreeMap::new(),
            transfer: None,
            lanes: None,
            promoted: BTreeMap::new(),
        }
    }
}

/// Whether isl can generate all of the node: it has no strips, threads, lanes, packs or caches.
fn is_plain(node: &Node) -> bool {
    !node.any(&|below| match below {
        Node::Loop(inner) => inner.strip.is_some() || inner.threads,
        Node::Lanes(_) | Node::Pack(_) | Node::Cache(_) => true,
        _ => false,
    })
}

impl Lowering<'_> {
    pub(super) fn style(&self, of: &Loop) -> Style {
        let LoopFacts { independent, revisits } = self.plan.facts(of);
        let Loop { threads, cold, scalar, hints, .. } = *of;
        Style { threads, cold, scalar, hints, independent, revisits }
    }

    /// The code that runs `instances` in the order of `node`.
    pub(super) fn node<'p>(
        &mut self,
        node: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        match node {
            _ if instances.is_empty() => Ok(Tree::nothing()),
            Node::Sequence(parts) if !is_plain(node) => {
                let trees = parts.iter().map(|part| self.part(part, instances, scope));
                Ok(Tree::Block(trees.collect::<Result<_, _>>()?))
            }
            Node::Loop(outer) if !is_plain(node) => self.outer_loop(outer, instances, scope),
            Node::Local(local) if !is_plain(node) => {
                let scope = self.with_local(local, instances, scope)?;
                self.node(&local.body, instances, &scope)
            }
            Node::Lanes(lanes) => self.lanes(lanes, instances, scope),
            Node::Pack(pack) => match &pack.otherwise {
                Some(otherwise) => self.tested(pack, otherwise, instances, scope),
                None => self.pack(pack, instances, scope),
            },
            Node::Cache(cache) => self.cache(cache, instances, scope),
            _ => self.plain_loops(node, instances, scope),
        }
    }

    /// Lowers one part of a sequence. Depending on the outer loops' variables, a part may take
    /// either all instances of its statements or none, as at the edge of a register block. It then
    /// becomes one test around their loops, where isl would write the loops again for each convex
    /// piece of that test.
    fn part<'p>(
        &mut self,
        part: &'p Part,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let share = part.share(instances)?;
        let Some((id, portion)) = share.first_key_value() else { return Ok(Tree::nothing()) };
        if portion.piece_count()? > instances[id].piece_count()? {
            let taken_when = portion.params();
            let whole: Instances = share.keys().map(|id| (*id, instances[id].clone())).collect();
            let mut is_all_or_none = share
                .iter()
                .map(|(id, portion)| whole[id].intersect_params(&taken_when).is_equal(portion));
            if is_all_or_none.fold_ok(true, |so_far, next| so_far && next)? {
                let test = plain_condition(&taken_when, &scope.context)?;
                return Ok(self.node(&part.body, &whole, scope)?.only_if(test));
            }
        }
        self.node(&part.body, &share, scope)
    }

    /// Lowers a pack that tests a condition ahead: the loops that test it, a version of the body
    /// without the condition, and the version `otherwise`.
    fn tested<'p>(
        &mut self,
        test: &'p Pack,
        otherwise: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let (id, otherwise) = (test.statement, self.node(otherwise, instances, scope)?);
        let Some(running) = instances.get(&id) else { return Ok(otherwise) };
        let points = test.fillers(running, scope.plain_loops.iter().map(|index| &index[&id]));
        let testing = Scope { tested: Some(test.value), ..scope.clone() };
        let scan = self.node(&test.fill, &Instances::from([(id, points)]), &testing)?;
        let (scop, mut holding) = (&self.scop.clone().assuming_condition(id), scope.clone());
        holding.holding.insert(id, test.value);
        let (buffers, definitions) = (take(&mut self.buffers), take(&mut self.definitions));
        let mut unconditional =
            Lowering { plan: self.plan, scop, buffers, definitions, registers: self.registers };
        let body = unconditional.node(&test.body, instances, &holding)?;
        (self.buffers, self.definitions, self.registers) =
            (unconditional.buffers, unconditional.definitions, unconditional.registers);
        Ok(Tree::TestedAhead(Box::new([scan, body, otherwise])))
    }
}
