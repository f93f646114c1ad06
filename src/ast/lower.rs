//! Turns a plan's tree into loops.
//!
//! isl generates each subtree that has only plain loops. A loop around strips, lanes or a pack is
//! generated alone, from the bounds of its index, and its variable becomes a parameter below it.
//! So isl only ever sees small problems without divisions.

use super::buffers::{LocalBuffer, PackBuffer};
use super::{Buffer, For, Header, Program, Routine, Run, Step, Style, Tree, guard};
use crate::check::{CheckedPlan, LoopFacts};
use crate::isl::expr::{bounds, condition, plain_condition};
use crate::isl::{self, AstExpr, AstNode, AstOp, Ctx, Dim, Linear, PwAff, Schedule, Set};
use crate::scop::{Reason, Rejection, Scop, StatementId};
use crate::transform::{Indices, Instances, Lanes, Loop, Node, Numbering, Pack, Part, Strip};
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::rc::Rc;

pub fn lower(plan: &CheckedPlan) -> Result<Program, Rejection> {
    let mut lowering =
        Lowering { plan, scop: plan.scop(), buffers: vec![], definitions: vec![], registers: 0 };
    let scope = Scope { context: plan.scop().context.clone(), ..Scope::new(plan.scop()) };
    let tree = lowering.node(&plan.root, &plan.instances(), &scope)?;
    let program = guard::around(plan, tree, lowering.buffers, lowering.definitions)?;
    guard::rule_out_overflow(plan.scop(), &program)?;
    Ok(program)
}

pub(super) struct Lowering<'a> {
    plan: &'a CheckedPlan,
    /// The plan's, less the conditions that are known to hold.
    pub scop: &'a Scop,
    pub buffers: Vec<Buffer>,
    /// What the guard must compute for the buffers.
    pub definitions: Vec<Step>,
    pub registers: usize,
}

/// What holds at a node.
#[derive(Clone)]
pub(super) struct Scope<'p> {
    /// What is known about the parameters, the variables of the loops around among them.
    pub context: Set,
    /// The plain loops around that were generated alone.
    pub plain_loops: Vec<&'p Indices>,
    /// The strips of all loops around that were generated alone.
    pub strips: Vec<Strip>,
    pub on_threads: bool,
    pub locals: Vec<LocalBuffer>,
    pub packs: Vec<PackBuffer<'p>>,
    /// Whether the node fills the last of `packs`.
    pub filling: bool,
    /// The operation whose value the node tests.
    pub tested: Option<usize>,
    /// The conditions that a test has shown to hold.
    pub holding: BTreeMap<StatementId, usize>,
    /// Set where the node copies elements to or from a cache.
    pub transfer: Option<Rc<Routine>>,
    /// The lanes around, with the instances of them all.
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

/// A statement at one place of a subtree that isl generates.
struct Leaf {
    name: String,
    statement: StatementId,
    routine: Rc<Routine>,
    /// Of the subtree's loops around it, from the outermost in.
    styles: Vec<Style>,
}

fn is_staged(node: &Node) -> bool {
    node.any(&|each| match each {
        Node::Loop(each) => each.strip.is_some() || each.threads,
        Node::Lanes(_) | Node::Pack(_) | Node::Cache(_) => true,
        _ => false,
    })
}

/// isl refuses a loop whose index has a parameter, even an unused one, that the context lacks.
fn with_parameters_of(node: &Node, mut context: Set) -> Set {
    if let Node::Loop(each) = node {
        context =
            each.index.values().fold(context, |all, index| all.align_params(&index.domain_space()));
    }
    node.children().into_iter().fold(context, |all, child| with_parameters_of(child, all))
}

/// What follows for the origin of a strip that meets `values`, since it is a multiple of the size. So
/// no strip starts before 0, or crosses the end of a tile whose size is a multiple of its own.
fn aligned_origins(ctx: &Ctx, values: &Set, strip: &Strip, around: &[Strip]) -> isl::Result<Set> {
    let size_of = |name: &String| {
        around.iter().rfind(|outer| outer.variable == *name).map_or(1, |outer| outer.size)
    };
    let mut origins = ctx.everything();
    for bound in values.simple_hull().constraints()?.unwrap_or_default() {
        let Linear { dims, mut parameters, constant } = bound.function;
        let in_step =
            parameters.iter().all(|(name, factor)| factor * size_of(name) % strip.size == 0);
        if let (sign @ (1 | -1), true, 2..) = (dims[0], in_step, strip.size) {
            // A lower bound holds for the strip's last index, and an upper one for its first.
            let reach = constant + (sign * (strip.size - 1)).max(0);
            *parameters.entry(strip.variable.clone()).or_default() += sign;
            let rounded =
                Linear { dims: vec![], parameters, constant: reach - reach.rem_euclid(strip.size) };
            origins = origins.intersect(&rounded.to_pw_aff(ctx, &origins.space()).nonnegative());
        }
    }
    Ok(origins)
}

impl Lowering<'_> {
    fn style(&self, of: &Loop) -> Style {
        let LoopFacts { independent, revisits } = self.plan.facts(of);
        Style { threads: of.threads, cold: of.cold, independent, revisits }
    }

    pub(super) fn node<'p>(
        &mut self,
        node: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        match node {
            _ if instances.is_empty() => Ok(Tree::nothing()),
            Node::Sequence(parts) if is_staged(node) => {
                let trees = parts.iter().map(|part| self.part(part, instances, scope));
                Ok(Tree::Block(trees.collect::<Result<_, _>>()?))
            }
            Node::Loop(each) if is_staged(node) => self.staged_loop(each, instances, scope),
            Node::Local(local) if is_staged(node) => {
                let scope = self.with_local(local, instances, scope)?;
                self.node(&local.body, instances, &scope)
            }
            Node::Lanes(lanes) => self.lanes(lanes, instances, scope),
            Node::Pack(pack) => match &pack.otherwise {
                Some(otherwise) => self.tested(pack, otherwise, instances, scope),
                None => self.pack(pack, instances, scope),
            },
            Node::Cache(cache) => self.cache(cache, instances, scope),
            _ => {
                let mut leaves = vec![];
                let Some(schedule) =
                    self.schedule(node, instances, scope, &mut vec![], &mut leaves)?
                else {
                    return Ok(Tree::nothing());
                };
                let parameters = instances
                    .values()
                    .fold(scope.context.clone(), |context, set| context.align_params(&set.space()));
                convert(with_parameters_of(node, parameters).ast_build().loops(&schedule)?, &leaves)
            }
        }
    }

    /// A part that takes all of a run's instances or none, as at the edge of a register block, becomes
    /// a test around their loops. isl would write loops for each way in which the test can hold.
    fn part<'p>(
        &mut self,
        part: &'p Part,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let share = part.share(instances)?;
        let Some((id, own)) = share.first_key_value() else { return Ok(Tree::nothing()) };
        if own.piece_count()? > instances[id].piece_count()? {
            let taken = own.params();
            let whole: Instances = share.keys().map(|id| (*id, instances[id].clone())).collect();
            let mut alike =
                share.iter().map(|(id, own)| whole[id].intersect_params(&taken).is_equal(own));
            if alike.fold_ok(true, |all, next| all && next)? {
                let test = plain_condition(&taken, &scope.context)?;
                return Ok(self.node(&part.body, &whole, scope)?.only_if(test));
            }
        }
        self.node(&part.body, &share, scope)
    }

    fn tested<'p>(
        &mut self,
        test: &'p Pack,
        otherwise: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let (id, otherwise) = (test.statement, self.node(otherwise, instances, scope)?);
        let Some(own) = instances.get(&id) else { return Ok(otherwise) };
        let points = test.fillers(own, scope.plain_loops.iter().map(|index| &index[&id]));
        let testing = Scope { tested: Some(test.value), ..scope.clone() };
        let scan = self.node(&test.fill, &Instances::from([(id, points)]), &testing)?;
        let (scop, mut holding) = (&self.scop.clone().assuming_condition(id), scope.clone());
        holding.holding.insert(id, test.value);
        let (buffers, definitions) = (take(&mut self.buffers), take(&mut self.definitions));
        let mut certain =
            Lowering { plan: self.plan, scop, buffers, definitions, registers: self.registers };
        let body = certain.node(&test.body, instances, &holding)?;
        (self.buffers, self.definitions, self.registers) =
            (certain.buffers, certain.definitions, certain.registers);
        Ok(Tree::Tested(Box::new([scan, body, otherwise])))
    }

    fn staged_loop<'p>(
        &mut self,
        each: &'p Loop,
        instances: &Instances,
        scope: &Scope<'p>,
    ) -> Result<Tree, Rejection> {
        let ctx = &self.scop.ctx;
        let strip = each.iteration(scope.plain_loops.len());
        let variable = strip.variable.clone();
        let values = instances
            .iter()
            .map(|(id, own)| own.values(&each.index[id]))
            .reduce(|all, more| all.union(&more));
        let values = values.ok_or(Reason::NoEffect)?.remove_divs().coalesce();
        if values.intersect_params(&scope.context).is_empty()? {
            return Ok(Tree::nothing());
        }
        // A convex hull gives the simplest bounds, and something to know inside.
        let hull = values.simple_hull().to_set();
        let (range, known) = match bounds(&hull, &scope.context)? {
            Some(range) => (range, hull),
            None => (
                bounds(&values, &scope.context)?.ok_or(Reason::TooComplex)?,
                values.space().universe(),
            ),
        };
        let entered = condition(&known.params().remove_divs(), &scope.context)?;
        let mut inner = scope.clone();
        let origins =
            known.intersect(&strip.holds(ctx, &known.space().variable(0))).params().remove_divs();
        let origins = origins.intersect(&aligned_origins(ctx, &known, &strip, &scope.strips)?);
        inner.context = scope.context.intersect(&origins).remove_redundancies();
        inner.strips.push(strip.clone());
        inner.on_threads |= each.threads || each.wavefront;
        inner.plain_loops.extend(each.strip.is_none().then_some(&each.index));
        let inside = instances
            .iter()
            .map(|(id, own)| (*id, own.intersect(&strip.holds(ctx, &each.index[id]))))
            .collect();
        let body = self.node(&each.body, &inside, &inner)?;
        let step = AstExpr::from(strip.size);
        let first = step.clone() * range.0.clone().with(AstOp::FloorDiv, step.clone());
        let test = AstExpr::Name(variable.clone()).at_most(range.1.clone());
        let shown = match &each.numbering {
            Some(numbering) => header(numbering, &strip, &range, instances, scope)?.map(Box::new),
            None => None,
        };
        let own = For { variable, first, test, step, style: self.style(each), shown, body };
        let tree = match &each.body {
            Node::Loop(across) if each.wavefront => {
                let values = instances.iter().map(|(id, own)| own.values(&across.index[id]));
                let values = values.reduce(|all, more| all.union(&more)).ok_or(Reason::NoEffect)?;
                by_diagonals(
                    own,
                    range.1,
                    bounds(&values, &scope.context)?.ok_or(Reason::TooComplex)?,
                )?
            }
            _ => own,
        };
        Ok(Tree::For(Box::new(tree)).only_if(entered))
    }

    /// isl's form of a subtree with plain loops only. Each leaf gets a name of its own.
    fn schedule<'p>(
        &mut self,
        node: &'p Node,
        instances: &Instances,
        scope: &Scope<'p>,
        around: &mut Vec<Style>,
        leaves: &mut Vec<Leaf>,
    ) -> Result<Option<Schedule>, Rejection> {
        let ctx = self.scop.ctx.clone();
        Ok(match node {
            Node::Statement(id) => {
                let Some(own) = instances.get(id) else { return Ok(None) };
                let name = format!("L{}", leaves.len());
                let domain = own.set_tuple_id(&ctx.id(&name));
                let routine = scope
                    .transfer
                    .clone()
                    .map_or_else(|| self.routine(*id, own, scope).map(Rc::new), Ok)?;
                leaves.push(Leaf { name, statement: *id, routine, styles: around.clone() });
                Some(domain.to_union().unordered())
            }
            Node::Sequence(parts) => {
                let mut all: Option<Schedule> = None;
                for part in parts {
                    let next =
                        self.schedule(&part.body, &part.share(instances)?, scope, around, leaves)?;
                    all = all.into_iter().chain(next).reduce(|earlier, later| earlier.then(&later));
                }
                all
            }
            Node::Loop(each) => {
                let first = leaves.len();
                around.push(self.style(each));
                let body = self.schedule(&each.body, instances, scope, around, leaves)?;
                around.pop();
                let named = |leaf: &Leaf| {
                    PwAff::to_union(
                        &each.index[&leaf.statement].set_tuple_id(Dim::In, &ctx.id(&leaf.name)),
                    )
                };
                let index =
                    leaves[first..].iter().map(named).reduce(|all, more| all.union_add(&more));
                // Splitting an outer loop into ranges would copy everything inside it.
                let atomic = each.body.has_loop() && leaves.len() - first > 1;
                body.zip(index).map(|(body, index)| {
                    if each.unrolled {
                        body.unrolled_over(&index)
                    } else {
                        body.inside_loop(&index, atomic)
                    }
                })
            }
            Node::Local(local) => {
                let scope = self.with_local(local, instances, scope)?;
                self.schedule(&local.body, instances, &scope, around, leaves)?
            }
            Node::Lanes(_) | Node::Pack(_) | Node::Cache(_) => {
                unreachable!("staged nodes are generated alone")
            }
        })
    }
}

/// The loop over the strips of an index from `low` to `high`, as a script numbers them.
fn header(
    Numbering { base, step }: &Numbering,
    strip: &Strip,
    (low, high): &(AstExpr, AstExpr),
    instances: &Instances,
    scope: &Scope<'_>,
) -> Result<Option<Header>, Rejection> {
    let bases = instances.iter().map(|(id, own)| own.values(&base[id]));
    let bases = bases.reduce(|all, more| all.union(&more)).ok_or(Reason::NoEffect)?;
    let bases = bases.intersect_params(&scope.context).coalesce();
    let Some(any) = instances.keys().next().map(|id| &base[id]) else { return Ok(None) };
    // Solving for a base that needs no counter would only disguise its divisions.
    let base = match any.involves_dims(Dim::In, 0, any.dim(Dim::In)?)? {
        _ if bases.is_empty()? => return Ok(None),
        true => bases.dim_min(0).gist_params(&bases.params()).coalesce(),
        false => any.project_domain_on_params(),
    };
    let base = bases.params().ast_build().value(&base)?;
    let number = |index: &AstExpr| index.clone().with(AstOp::FloorDiv, strip.size.into());
    Ok(Some(Header {
        first: base.clone() + AstExpr::from(*step) * number(low),
        last: base.clone() + high.clone().with(AstOp::FloorDiv, (strip.size / step).into()),
        step: *step,
        real: AstExpr::from(strip.size / step) * (AstExpr::Name(strip.variable.clone()) - base),
    }))
}

/// Two loops over tiles, as a loop over diagonals whose tiles go to threads. `last` bounds the
/// outer index, and `across` the inner one.
fn by_diagonals(
    mut outer: For,
    last: AstExpr,
    across: (AstExpr, AstExpr),
) -> Result<For, Rejection> {
    let body = match &mut outer.body {
        Tree::If(_, then, _) => then,
        other => other,
    };
    let Tree::For(inner) = body else { return Err(Reason::NoEffect.into()) };
    let number = |index: AstExpr, of: &For| index.with(AstOp::FloorDiv, of.step.clone());
    let variable = format!("diagonal.{}", outer.variable);
    let row = AstExpr::Name(outer.variable.clone()).with(AstOp::FloorDiv, outer.step.clone());
    let origin = inner.step.clone() * (AstExpr::Name(variable.clone()) - row);
    let (low, high) = (number(across.0, inner), number(across.1, inner));
    let own = AstExpr::Name(inner.variable.clone());
    let first = std::mem::replace(&mut inner.first, origin.clone());
    inner.test =
        AstExpr::all([first.at_most(own.clone()), own.at_most(origin), inner.test.clone()]);
    outer.style.threads = true;
    Ok(For {
        first: number(outer.first.clone(), &outer) + low,
        test: AstExpr::Name(variable.clone()).at_most(number(last, &outer) + high),
        variable,
        step: 1.into(),
        style: Style::default(),
        shown: None,
        body: Tree::For(Box::new(outer)),
    })
}

fn convert(node: AstNode, leaves: &[Leaf]) -> Result<Tree, Rejection> {
    let by_name: HashMap<&str, &Leaf> =
        leaves.iter().map(|leaf| (leaf.name.as_str(), leaf)).collect();
    Ok(convert_node(node, &by_name).0)
}

/// Also returns some leaf below, whose loops are those around the node.
fn convert_node<'l>(node: AstNode, leaves: &HashMap<&str, &'l Leaf>) -> (Tree, Option<&'l Leaf>) {
    match node {
        AstNode::Call { name, arguments } => {
            let leaf = leaves[name.as_str()];
            (Tree::Run(Run { counters: arguments, routine: leaf.routine.clone() }), Some(leaf))
        }
        AstNode::Block(all) => {
            let (trees, below): (Vec<_>, Vec<_>) =
                all.into_iter().map(|each| convert_node(each, leaves)).unzip();
            (Tree::Block(trees), below.into_iter().flatten().next())
        }
        AstNode::If { condition, then, otherwise } => {
            let (then, leaf) = convert_node(*then, leaves);
            let otherwise =
                otherwise.map_or(Tree::nothing(), |otherwise| convert_node(*otherwise, leaves).0);
            (Tree::If(condition, Box::new(then), Box::new(otherwise)), leaf)
        }
        AstNode::For { iterator, first, test, step, body } => {
            let (body, leaf) = convert_node(*body, leaves);
            // isl names a loop `c` and its depth in the schedule.
            let style = leaf
                .and_then(|leaf| leaf.styles.get(iterator[1..].parse::<usize>().ok()?).copied())
                .unwrap_or_default();
            let each = For { variable: iterator, first, test, step, style, shown: None, body };
            (Tree::For(Box::new(each)), leaf)
        }
    }
}
