//! Proves that a plan gives the source's results, whoever made it.
//!
//! # What it proves
//!
//! - Every instance of every statement runs exactly once.
//! - The source of each dependence runs before its sink. The two never run at once, whether in the lanes
//!   of a vector or on two threads. Only the steps of a reduction may swap. Those of a
//!   [`scalar_reduction`] may also share a vector, whose lanes are then combined.
//! - A read that goes to a private copy, a buffer, a register or another element finds the value that
//!   memory would hold, and memory ends up as the source leaves it.
//!
//! # How
//!
//! It walks down the plan's tree with the instances that reach each node, and with the *open*
//! dependences: the pairs that no node above has put in order. A node must not run an open pair
//! backwards. The pairs that it does not separate stay open for its children. At a leaf, the loops around
//! must have narrowed the statement down to one instance.
//!
//! It changes nothing, and shares no logic with the optimiser.
//!
//! # What it trusts
//!
//! - That the [`Scop`] is true of the IR whenever its assumptions hold. The guard tests those.
//! - That [`dependences`](crate::analysis::dependences) finds every pair that touches one element.
//! - That [`exposed_reads`](crate::analysis::exposed_reads) and its kin find every element that an iteration may leave
//!   unwritten. isl's dataflow analysis cannot replace them where a write has a condition on data.
//! - isl.
//! - That lowering and emission do what the plan says. They make no choice that could break a dependence.

mod cache;
mod conditional_copies;
mod fold;
mod illegal;
mod lanes;
mod loops;
mod redirect;
mod storage;
#[cfg(test)]
mod tests;
mod widening;

pub use illegal::{Defect, Difference, Illegal, Violation};
pub use widening::check_widening;

use crate::analysis::Dependence;
use crate::isl::{self, Map, Set};
use crate::scop::{Scop, StatementId, scalar_reduction};
use crate::transform::{Cache, Instances, Lanes, Loop, Node, Pack, Part, Plan, Strip};
use illegal::require;
use itertools::Itertools;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

/// A plan that gives the source's results. Only [`check`] makes one.
#[derive(Clone, Debug)]
pub struct CheckedPlan {
    /// It never moves or changes, so the address of a loop identifies that loop.
    plan: Rc<Plan>,
    facts: HashMap<*const Loop, LoopFacts>,
}

/// What the checker has proved of a loop on the way, for LLVM's vectoriser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopFacts {
    /// No iteration depends on another. This is only looked into for innermost loops and those on threads.
    pub independent: bool,
    /// One iteration may store an element and then touch it again.
    pub revisits: bool,
}

impl CheckedPlan {
    /// `of` must be a loop of this plan.
    pub fn facts(&self, of: &Loop) -> LoopFacts {
        self.facts.get(&std::ptr::from_ref(of)).copied().unwrap_or_default()
    }
}

impl std::ops::Deref for CheckedPlan {
    type Target = Plan;
    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// Proves the [finished](Plan::finish) plan.
pub fn check(plan: Plan) -> Result<CheckedPlan, Illegal> {
    if let Some(summary) = &plan.scop().summary {
        check_widening(plan.scop(), summary)?;
        return Ok(CheckedPlan { facts: HashMap::new(), plan: Rc::new(plan) });
    }
    let plan = Rc::new(plan.finish()?);
    Ok(CheckedPlan { facts: prove(&plan)?, plan })
}

/// Checks the order alone, so that a broken dependence is reported as such, and not by its effect on a buffer.
pub fn check_order(plan: &Plan) -> Result<(), Illegal> {
    prove(plan).map(drop)
}

fn prove(plan: &Plan) -> Result<HashMap<*const Loop, LoopFacts>, Illegal> {
    let (scop, facts) = (plan.scop(), RefCell::default());
    let expanded = plan.redirection().map_or(scop, |redirection| &redirection.before);
    let results = plan.expansions().iter().skip(1).map(|next| &next.before).chain([expanded]);
    for (expansion, after) in plan.expansions().iter().zip(results) {
        match conditional_copies::has_conditions(expansion) {
            true => conditional_copies::check_expansion(expansion, after)?,
            false => storage::check_expansion(expansion, expanded)?,
        }
    }
    if let Some(redirection) = plan.redirection() {
        redirect::check_redirection(redirection, scop)?;
    }
    for (array, rows) in &plan.folds {
        fold::check_fold(plan, *array, *rows)?;
    }
    let in_context = |dependence: &Dependence| Dependence {
        pairs: dependence.pairs.intersect_params(&scop.context),
        ..dependence.clone()
    };
    let open = plan.dependences().iter().map(in_context).collect();
    let checker = Checker {
        plan,
        scop,
        loops: vec![],
        on_threads: false,
        caches: vec![],
        lanes: None,
        facts: &facts,
    };
    checker.node(&plan.root, &plan.instances_in_context(), open)?;
    Ok(facts.into_inner())
}

/// What is known at one node of the plan.
#[derive(Clone)]
struct Checker<'a> {
    plan: &'a Plan,
    /// The plan's SCoP, without the conditions that a test around the node has shown to hold.
    scop: &'a Scop,
    /// The loops around the node, from the outermost in.
    loops: Vec<&'a Loop>,
    /// Whether a loop around it runs on threads.
    on_threads: bool,
    /// The caches around it.
    caches: Vec<&'a Cache>,
    /// The register block around it.
    lanes: Option<&'a Lanes>,
    facts: &'a RefCell<HashMap<*const Loop, LoopFacts>>,
}

impl<'a> Checker<'a> {
    /// The loops around that run over single indices, and not over strips.
    fn plain_loops(&self) -> impl Iterator<Item = &'a Loop> {
        self.loops.iter().copied().filter(|around| around.strip.is_none())
    }

    fn strips(&self) -> impl Iterator<Item = &'a Strip> {
        self.loops.iter().filter_map(|around| around.strip.as_ref())
    }

    /// Fails if there is any pair in `pairs`, which are those of the dependence that the plan would
    /// break.
    fn forbid(&self, dependence: &Dependence, pairs: Map) -> Result<(), Illegal> {
        if pairs.is_empty()? {
            return Ok(());
        }
        let scop = self.scop;
        // To spare isl divisions, the checker lets a strip start anywhere. Before it refuses a
        // plan, it drops the pairs that need an origin which is no multiple of the strip's size.
        let aligned = |pairs: Map, strip: &Strip| {
            let origin = scop.ctx.everything().parameter(&scop.ctx.id(&strip.variable));
            pairs.intersect_params(&origin.modulo(&scop.ctx.val(strip.size)).neg().nonnegative())
        };
        let pairs = self.strips().fold(pairs, aligned);
        if pairs.is_empty()? {
            return Ok(());
        }
        let (array, source, sink) = (
            &scop[dependence.array].source_name,
            &scop[dependence.source].name,
            &scop[dependence.sink].name,
        );
        let description = format!("on `{array}` from {source} to {sink}");
        Err(Illegal::Dependence(Box::new(Violation {
            dependence: Dependence { pairs, ..dependence.clone() },
            description,
        })))
    }

    fn node(
        &self,
        node: &'a Node,
        instances: &Instances,
        open: Vec<Dependence>,
    ) -> Result<(), Illegal> {
        match node {
            Node::Statement(id) => self.statement(*id, instances, &open),
            Node::Sequence(parts) => self.sequence(parts, instances, &open),
            Node::Loop(inner) => self.one_loop(inner, instances, open),
            Node::Lanes(block) => {
                self.check_lanes(block, instances)?;
                self.check_columns(block, &open)?;
                self.check_promotions(block, instances)?;
                Checker { lanes: Some(block), ..self.clone() }.node(&block.body, instances, open)
            }
            Node::Pack(pack) => self.pack(pack, instances, open),
            Node::Local(local) => {
                self.check_local(local, instances, &open)?;
                self.node(&local.body, instances, open)
            }
            Node::Cache(cache) => {
                self.check_cache(cache, instances, &open)?;
                let mut inside = self.clone();
                inside.caches.push(cache);
                inside.node(&cache.body, instances, open)
            }
        }
    }

    fn pack(
        &self,
        pack: &'a Pack,
        instances: &Instances,
        open: Vec<Dependence>,
    ) -> Result<(), Illegal> {
        if let Some(users) = instances.get(&pack.statement) {
            self.check_pack(pack, users, instances)?;
            let fillers = Instances::from([(pack.statement, self.fillers(pack, users))]);
            self.node(&pack.fill, &fillers, vec![])?;
        }
        let Some(otherwise) = &pack.otherwise else {
            return self.node(&pack.body, instances, open);
        };
        // The pack tests a condition ahead of the loops, and either outcome must be legal.
        let is_condition = self.scop[pack.statement].condition() == Some(pack.value);
        require(is_condition, Defect::TestOfOtherValue)?;
        self.node(otherwise, instances, open.clone())?;
        let scop = &self.scop.clone().assuming_condition(pack.statement);
        Checker { scop, ..self.clone() }.node(&pack.body, instances, open)
    }

    /// The pairs of instances that share an iteration of every loop around. Strips need no test,
    /// since their origins are parameters.
    fn together(&self, first: (StatementId, &Set), second: (StatementId, &Set)) -> Map {
        self.plain_loops().fold(first.1.to(second.1), |pairs, Loop { index, .. }| {
            pairs.intersect(&index[&first.0].eq_map(&index[&second.0]))
        })
    }

    /// At a leaf, only the lanes around are left to order instances. No open dependence may run
    /// backwards along unrolled lanes, or join two lanes of a vector.
    fn statement(
        &self,
        id: StatementId,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        require(instances.keys().all(|arrived| *arrived == id), Defect::InstancesNeverRun)?;
        let Some(running) = instances.get(&id) else { return Ok(()) };
        let mut unordered = self.together((id, running), (id, running));
        for lane in self.lanes.iter().flat_map(|lanes| &lanes.lanes) {
            let index = &lane.index[&id];
            for dependence in open {
                let pairs = dependence.pairs.intersect(&unordered);
                match lane.width {
                    Some(_)
                        if !dependence.fixes_order()
                            && scalar_reduction(self.scop, id)?.is_some() => {}
                    Some(_) => self.forbid(dependence, pairs)?,
                    None if dependence.fixes_order() => {
                        self.forbid(dependence, pairs.intersect(&index.gt_map(index)))?
                    }
                    None => {}
                }
            }
            unordered = unordered.intersect(&index.eq_map(index));
        }
        require(unordered.is_subset(&running.identity())?, Defect::InstancesNotSeparated)
    }

    /// Each instance must go to exactly one part, and no open dependence may lead to an earlier
    /// part.
    fn sequence(
        &self,
        parts: &'a [Part],
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        let shares =
            parts.iter().map(|part| part.share(instances)).collect::<isl::Result<Vec<_>>>()?;
        for (id, arrived) in instances {
            let portions = shares.iter().filter_map(|share| share.get(id)).collect_vec();
            let covered = portions
                .iter()
                .fold(arrived.space().empty(), |covered, portion| covered.union(portion));
            require(arrived.is_subset(&covered)?, Defect::InstancesDropped)?;
            for (first, second) in portions.iter().tuple_combinations() {
                require(first.is_disjoint(second)?, Defect::InstancesRepeated)?;
            }
            require(portions.len() == 1 || self.lanes.is_none(), Defect::SplitInsideLanes)?;
        }
        let between = |dependence: &Dependence, from: &Instances, to: &Instances| {
            Some(
                dependence
                    .pairs
                    .intersect_domain(from.get(&dependence.source)?)
                    .intersect_range(to.get(&dependence.sink)?),
            )
        };
        for (earlier, later) in shares.iter().tuple_combinations() {
            for dependence in open.iter().filter(|dependence| dependence.fixes_order()) {
                between(dependence, later, earlier)
                    .map_or(Ok(()), |pairs| self.forbid(dependence, pairs))?;
            }
        }
        for (part, share) in parts.iter().zip(&shares) {
            let inside = remaining(open, |dependence| between(dependence, share, share))?;
            self.node(&part.body, share, inside)?;
        }
        Ok(())
    }
}

/// The dependences that have pairs left after `narrow`.
fn remaining(
    open: &[Dependence],
    narrow: impl Fn(&Dependence) -> Option<Map>,
) -> isl::Result<Vec<Dependence>> {
    let mut left = vec![];
    for dependence in open {
        if let Some(pairs) = narrow(dependence)
            && !pairs.is_empty()?
        {
            left.push(Dependence { pairs, ..dependence.clone() });
        }
    }
    Ok(left)
}
