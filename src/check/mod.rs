//! Proves a plan legal, whoever made it.
//!
//! The checker walks the plan's tree with the instances that reach each node, and with the
//! dependences that no node above has satisfied. It shares no logic with the optimiser.

mod cache;
mod storage;
#[cfg(test)]
mod tests;

use crate::analysis::{Dependence, DependenceKind};
use crate::isl::{self, Dim, Map, PwAff, Set};
use crate::scop::{Reason, Rejection, Scop, StatementId};
use crate::transform::{Indices, Instances, Lanes, Loop, Node, Part, Plan, Strip};
use itertools::Itertools;

/// A plan that gives the source's results. Only [`check`] makes one.
#[derive(Clone, Debug)]
pub struct CheckedPlan(Plan);

impl std::ops::Deref for CheckedPlan {
    type Target = Plan;
    fn deref(&self) -> &Plan {
        &self.0
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Illegal {
    #[error("it violates a dependence {}", .0.description)]
    Dependence(Box<Violation>),
    #[error("{0}")]
    Malformed(&'static str),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

/// A dependence that a plan breaks.
#[derive(Clone, Debug)]
pub struct Violation {
    /// Its pairs are those that would swap, or run at once.
    pub dependence: Dependence,
    /// Names the array and both statements.
    pub description: String,
}

impl From<Illegal> for Rejection {
    fn from(illegal: Illegal) -> Self {
        match illegal {
            Illegal::Isl(error) => error.into(),
            other => Reason::Bug(format!("the checker refused the plan: {other}")).into(),
        }
    }
}

/// Contracts the plan's temporaries, and checks the whole.
pub fn check(mut plan: Plan) -> Result<CheckedPlan, Illegal> {
    plan.contract()?;
    check_as_given(plan)
}

/// Checks the order alone, so that a broken dependence is reported as such, and not by its effect on a buffer.
pub fn check_order(plan: &Plan) -> Result<(), Illegal> {
    check_as_given(plan.clone()).map(drop)
}

fn check_as_given(mut plan: Plan) -> Result<CheckedPlan, Illegal> {
    let mut root = std::mem::replace(&mut plan.root, Node::Sequence(vec![]));
    for expansion in plan.expansions() {
        storage::check_expansion(expansion, plan.scop())?;
    }
    let context = &plan.scop().context;
    let open = plan
        .dependences()
        .iter()
        .map(|each| Dependence { pairs: each.pairs.intersect_params(context), ..each.clone() });
    let instances =
        plan.instances().into_iter().map(|(id, set)| (id, set.intersect_params(context))).collect();
    Checker { plan: &plan, scop: plan.scop(), loops: vec![], lanes: None }.node(
        &mut root,
        &instances,
        open.collect(),
    )?;
    plan.root = root;
    Ok(CheckedPlan(plan))
}

fn require(holds: bool, fault: &'static str) -> Result<(), Illegal> {
    if holds { Ok(()) } else { Err(Illegal::Malformed(fault)) }
}

struct Checker<'a> {
    plan: &'a Plan,
    /// The plan's, less the conditions that are known to hold.
    scop: &'a Scop,
    /// The loops around the node being checked.
    loops: Vec<(Indices, Option<Strip>)>,
    /// The lanes around it, without their body.
    lanes: Option<Lanes>,
}

impl Checker<'_> {
    fn scop(&self) -> &Scop {
        self.scop
    }

    fn forbid(&self, dependence: &Dependence, pairs: Map) -> Result<(), Illegal> {
        if pairs.is_empty()? {
            return Ok(());
        }
        let scop = self.scop();
        // Elsewhere a strip may start anywhere, which spares isl divisions. Only real origins count here.
        let aligned = |pairs: Map, strip: &Strip| {
            let origin = scop.ctx.everything().parameter(&scop.ctx.id(&strip.variable));
            pairs.intersect_params(&origin.modulo(&scop.ctx.val(strip.size)).neg().nonnegative())
        };
        let pairs = self.loops.iter().filter_map(|(_, strip)| strip.as_ref()).fold(pairs, aligned);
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
        &mut self,
        node: &mut Node,
        instances: &Instances,
        open: Vec<Dependence>,
    ) -> Result<(), Illegal> {
        match node {
            Node::Statement(id) => self.statement(*id, instances, &open),
            Node::Sequence(parts) => self.sequence(parts, instances, &open),
            Node::Loop(each) => self.one_loop(each, instances, open),
            Node::Lanes(lanes) => {
                self.check_lanes(lanes, instances)?;
                self.lanes =
                    Some(Lanes { lanes: lanes.lanes.clone(), body: Node::Sequence(vec![]) });
                self.node(&mut lanes.body, instances, open)?;
                self.lanes = None;
                Ok(())
            }
            Node::Pack(pack) => {
                if let Some(own) = instances.get(&pack.statement) {
                    self.check_pack(pack, own, instances)?;
                    let fillers = Instances::from([(pack.statement, self.fillers(pack, own))]);
                    self.node(&mut pack.fill, &fillers, vec![])?;
                }
                let Some(otherwise) = &mut pack.otherwise else {
                    return self.node(&mut pack.body, instances, open);
                };
                let is_condition = self.scop[pack.statement].condition() == Some(pack.value);
                require(is_condition, "a test is not of its statement's condition")?;
                self.node(otherwise, instances, open.clone())?;
                let scop = &self.scop.clone().assuming_condition(pack.statement);
                let (plan, loops, lanes) = (self.plan, self.loops.clone(), self.lanes.clone());
                Checker { plan, scop, loops, lanes }.node(&mut pack.body, instances, open)
            }
            Node::Local(local) => {
                self.check_local(local, instances, &open)?;
                self.node(&mut local.body, instances, open)
            }
            Node::Cache(cache) => {
                self.check_cache(cache, instances)?;
                self.node(&mut cache.body, instances, open)
            }
        }
    }

    /// The pairs of instances that share an iteration of every loop around. Strips need no test,
    /// since their origins are parameters.
    fn together(&self, first: (StatementId, &Set), second: (StatementId, &Set)) -> Map {
        let plain = self.loops.iter().filter(|(_, strip)| strip.is_none());
        plain.fold(first.1.to(second.1), |pairs, (index, _)| {
            pairs.intersect(&index[&first.0].eq_map(&index[&second.0]))
        })
    }

    fn statement(
        &self,
        id: StatementId,
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        require(
            instances.keys().all(|other| *other == id),
            "a statement's instances are never run",
        )?;
        let Some(own) = instances.get(&id) else { return Ok(()) };
        let mut unordered = self.together((id, own), (id, own));
        for lane in self.lanes.iter().flat_map(|lanes| &lanes.lanes) {
            let index = &lane.index[&id];
            for dependence in open {
                let pairs = dependence.pairs.intersect(&unordered);
                match lane.width {
                    Some(_) => self.forbid(dependence, pairs)?,
                    None if dependence.fixes_order() => {
                        self.forbid(dependence, pairs.intersect(&index.gt_map(index)))?
                    }
                    None => {}
                }
            }
            unordered = unordered.intersect(&index.eq_map(index));
        }
        require(
            unordered.is_subset(&own.identity())?,
            "the loops do not tell a statement's instances apart",
        )
    }

    fn sequence(
        &mut self,
        parts: &mut [Part],
        instances: &Instances,
        open: &[Dependence],
    ) -> Result<(), Illegal> {
        let shares =
            parts.iter().map(|part| part.share(instances)).collect::<isl::Result<Vec<_>>>()?;
        for (id, all) in instances {
            let own = shares.iter().filter_map(|share| share.get(id)).collect_vec();
            let covered = own.iter().fold(all.space().empty(), |covered, more| covered.union(more));
            require(all.is_subset(&covered)?, "a sequence drops instances")?;
            for (first, second) in own.iter().tuple_combinations() {
                require(first.is_disjoint(second)?, "a sequence repeats instances")?;
            }
            require(own.len() == 1 || self.lanes.is_none(), "a statement is split inside lanes")?;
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
            for dependence in open.iter().filter(|each| each.fixes_order()) {
                between(dependence, later, earlier)
                    .map_or(Ok(()), |pairs| self.forbid(dependence, pairs))?;
            }
        }
        for (part, share) in parts.iter_mut().zip(&shares) {
            let inside = remaining(open, |dependence| between(dependence, share, share))?;
            self.node(&mut part.body, share, inside)?;
        }
        Ok(())
    }

    fn one_loop(
        &mut self,
        each: &mut Loop,
        instances: &Instances,
        open: Vec<Dependence>,
    ) -> Result<(), Illegal> {
        let ctx = self.scop().ctx.clone();
        for (id, own) in instances {
            let index = each
                .index
                .get(id)
                .ok_or(Illegal::Malformed("a loop has no index for a statement"))?;
            require(own.is_subset(&index.domain())?, "a loop has no index for some instances")?;
            for lane in self.lanes.iter().flat_map(|lanes| &lanes.lanes) {
                let steady = index.linear()?.is_some_and(|index| index.along(&lane.direction) == 0);
                require(
                    steady && each.strip.is_none() && !each.threads,
                    "a loop inside lanes differs between them",
                )?;
            }
            require(
                !(each.threads || each.wavefront) || !self.scop()[*id].may_set_errno(),
                "another thread would set its own errno",
            )?;
        }
        let name_is_free = |strip: &Strip| {
            self.loops
                .iter()
                .filter_map(|(_, outer)| outer.as_ref())
                .all(|outer| outer.variable != strip.variable)
        };
        require(
            each.strip.as_ref().is_none_or(|strip| strip.size > 0 && name_is_free(strip)),
            "a strip is empty, or hides another",
        )?;
        let iteration = |id: StatementId| -> PwAff {
            each.strip
                .as_ref()
                .map_or(each.index[&id].clone(), |strip| strip.number(&ctx, &each.index[&id]))
        };
        // Iterations that share no dependence may still share a buffer.
        let reuses = each
            .body
            .any(&|node| matches!(node, Node::Local(local) if !local.subscripts.is_empty()));
        if each.wavefront {
            self.check_wavefront(each, &open)?;
        }
        each.independent = !each.body.has_loop() && !reuses || each.threads;
        for dependence in &open {
            let (source, sink) = (dependence.source, dependence.sink);
            // Most dependences run forwards in the index itself, which is far cheaper to show.
            let backwards =
                dependence.pairs.intersect(&each.index[&source].gt_map(&each.index[&sink]));
            if !backwards.is_empty()? {
                each.independent = false;
                if dependence.fixes_order() || each.threads {
                    self.forbid(
                        dependence,
                        backwards.intersect(&iteration(source).gt_map(&iteration(sink))),
                    )?;
                }
            }
            if each.threads {
                self.forbid(
                    dependence,
                    dependence.pairs.intersect(&iteration(source).lt_map(&iteration(sink))),
                )?;
            } else if each.independent {
                each.independent = dependence
                    .pairs
                    .is_disjoint(&each.index[&source].lt_map(&each.index[&sink]))?;
            }
        }
        let (instances, open) = match &each.strip {
            None => (
                instances.clone(),
                remaining(&open, |it| {
                    Some(it.pairs.intersect(&each.index[&it.source].eq_map(&each.index[&it.sink])))
                })?,
            ),
            Some(strip) => {
                let holds: Instances =
                    instances.keys().map(|id| (*id, strip.holds(&ctx, &each.index[id]))).collect();
                let open = remaining(&open, |it| {
                    Some(
                        it.pairs
                            .intersect_domain(&holds[&it.source])
                            .intersect_range(&holds[&it.sink]),
                    )
                })?;
                (instances.iter().map(|(id, own)| (*id, own.intersect(&holds[id]))).collect(), open)
            }
        };
        // A single value whose buffer lies inside the loop ends up in a register.
        let in_register = |array| {
            each.body.any(&|node| matches!(node, Node::Local(local) if local.array == array && local.subscripts.is_empty()))
        };
        each.revisits = open
            .iter()
            .any(|it| it.kind != DependenceKind::WriteAfterRead && !in_register(it.array));
        self.loops.push((each.index.clone(), each.strip.clone()));
        self.node(&mut each.body, &instances, open)?;
        self.loops.pop();
        Ok(())
    }

    /// Tiles on one diagonal are independent if nothing runs backwards along either loop.
    fn check_wavefront(&self, outer: &Loop, open: &[Dependence]) -> Result<(), Illegal> {
        let Node::Loop(inner) = &outer.body else {
            return Err(Illegal::Malformed("a wavefront has only one loop"));
        };
        require(
            outer.strip.is_some() && inner.strip.is_some() && !inner.threads,
            "a wavefront is not over tiles",
        )?;
        for (dependence, each) in open.iter().cartesian_product([outer, inner]) {
            let ends = each.index.get(&dependence.source).zip(each.index.get(&dependence.sink));
            let (source, sink) =
                ends.ok_or(Illegal::Malformed("a loop has no index for a statement"))?;
            self.forbid(dependence, dependence.pairs.intersect(&source.gt_map(sink)))?;
        }
        Ok(())
    }

    /// Lanes must be copies of each other: in one run, every lane that has any instance has them all.
    fn check_lanes(&self, lanes: &Lanes, instances: &Instances) -> Result<(), Illegal> {
        require(
            self.lanes.is_none() && !lanes.body.any(&|node| matches!(node, Node::Pack(_))),
            "lanes hold lanes or a pack",
        )?;
        let (scop, mut active) = (self.scop(), vec![]);
        for (&id, own) in instances {
            for (position, lane) in lanes.lanes.iter().enumerate() {
                let vector_fits = |width: i64| {
                    position + 1 == lanes.lanes.len()
                        && lane.strip.size % width == 0
                        && scop[id].has_vector_form()
                };
                require(
                    lane.width.is_none_or(vector_fits) && lane.direction.len() == scop[id].depth(),
                    "lanes do not fit a statement",
                )?;
                let moves = |index: &PwAff, step| {
                    Ok::<_, Illegal>(
                        index.linear()?.is_some_and(|index| index.along(&lane.direction) == step),
                    )
                };
                for (other, each) in lanes.lanes.iter().enumerate() {
                    require(
                        moves(&each.index[&id], i64::from(other == position))?,
                        "a lane's direction moves another",
                    )?;
                }
                for (index, _) in self.loops.iter().filter(|(_, strip)| strip.is_none()) {
                    require(
                        moves(&index[&id], 0)?,
                        "a lane's direction leaves the iteration of a loop around",
                    )?;
                }
                require(
                    own.is_subset(&lane.strip.holds(&scop.ctx, &lane.index[&id]))?,
                    "lanes have no strip around them",
                )?;
            }
            let universe = own.space().universe();
            let plain = self
                .loops
                .iter()
                .filter(|(_, strip)| strip.is_none())
                .map(|(index, _)| &index[&id]);
            let run = own.map_by(plain).reverse();
            let (first, number) = (
                universe.map_by(&lanes.first_lane(scop, id)),
                universe.map_by(&lanes.numbers(&scop.ctx, id)),
            );
            let product = run.apply_range(&first).flat_range_product(&run.apply_range(&number));
            require(
                product.is_subset(&run.apply_range(&first.flat_range_product(&number)))?,
                "lanes differ in their iterations",
            )?;
            active.push(run.apply_range(&number).reset_tuple_id(Dim::In));
        }
        for (first, second) in active.iter().tuple_windows() {
            require(first.is_equal(second)?, "statements differ in their lanes")?;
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
