//! The tree that orders a plan's instances.
//!
//! A loop over strips names its strip's origin as an isl parameter. Everything below it is then an
//! ordinary polyhedron again, with no division, however many levels of tiles are stacked.

use crate::isl::{self, Ctx, Linear, Map, PwAff, Set};
use crate::scop::{Access, ArrayId, Scop, StatementId};
use itertools::Itertools;
use std::collections::BTreeMap;

/// Some instances of some statements.
pub type Instances = BTreeMap<StatementId, Set>;
/// One value for each instance of some statements.
pub type Indices = BTreeMap<StatementId, PwAff>;

#[derive(Clone, Debug)]
pub enum Node {
    /// Runs the one instance that the loops around it leave.
    Statement(StatementId),
    Sequence(Vec<Part>),
    Loop(Box<Loop>),
    Lanes(Box<Lanes>),
    Pack(Box<Pack>),
    Local(Box<Local>),
    Cache(Box<Cache>),
}

/// Those of a sequence's instances that lie in `instances`.
#[derive(Clone, Debug)]
pub struct Part {
    pub instances: Instances,
    pub body: Node,
}

/// Runs instances in the order of their index.
#[derive(Clone, Debug)]
pub struct Loop {
    pub index: Indices,
    /// With a strip, one iteration covers several values of the index.
    pub strip: Option<Strip>,
    /// What a script calls the strips. It changes only how the loop is printed.
    pub numbering: Option<Numbering>,
    /// Whether iterations go to different threads.
    pub threads: bool,
    /// For a loop over strips directly around another: whether their tiles run by diagonals, those
    /// of one diagonal on different threads.
    pub wavefront: bool,
    /// Whether it runs too little to be worth vectorising or unrolling.
    pub cold: bool,
    /// Whether its few iterations are written out. It must have no strip, and none inside.
    pub unrolled: bool,
    pub body: Node,
}

/// Strip `k` is known as `base + step * k`. The loops around fix `base`.
#[derive(Clone, Debug)]
pub struct Numbering {
    pub base: Indices,
    pub step: i64,
}

/// The indices from `variable`, a multiple of `size`, up to the next multiple.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    /// `t` and a number, unlike that of any strip around.
    pub variable: String,
    pub size: i64,
}

/// A register block: the body's loops run once, and each statement in them for every lane.
#[derive(Clone, Debug)]
pub struct Lanes {
    /// Unrolled lanes run in order, the first varying slowest. Only the last may be a vector.
    pub lanes: Vec<Lane>,
    /// Filled in by [`Plan::finish`](super::Plan::finish).
    pub promoted: Vec<Promoted>,
    pub body: Node,
}

/// An element that each lane keeps in a register while the loops inside its block run.
#[derive(Clone, Debug)]
pub struct Promoted {
    /// A statement that stores the element.
    pub writer: StatementId,
    /// The accesses that use the register instead, each as a statement and an index into its accesses.
    pub accesses: Vec<(StatementId, usize)>,
}

/// The indices within the strip of a loop around.
#[derive(Clone, Debug)]
pub struct Lane {
    pub strip: Strip,
    pub index: Indices,
    /// The step from an instance to that of the next lane.
    pub direction: Vec<i64>,
    /// How many lanes run at once as a vector.
    pub width: Option<i64>,
}

/// Computes a value of a statement into a buffer, from which the body's instances then take it.
#[derive(Clone, Debug)]
pub struct Pack {
    pub statement: StatementId,
    /// The operation whose result is kept.
    pub value: usize,
    /// The buffer's subscripts, up to a shift. The value depends on nothing else.
    pub axes: Vec<PwAff>,
    /// Functions that complete the axes and the indices of the loops around. The buffer is filled by the points where they are zero.
    pub unused: Vec<PwAff>,
    /// If set, the first axis is cut into these lanes, which become the fastest subscript.
    pub panel: Option<Lane>,
    /// The order in which the buffer is filled.
    pub fill: Node,
    pub body: Node,
    /// If set, the value is the statement's condition, and is tested rather than kept. Where it holds
    /// for all instances the body runs without it, and elsewhere this node runs instead.
    pub otherwise: Option<Node>,
}

/// Gives a temporary array a buffer that lives for one run of the body, and inside [`Lanes`] for
/// one lane.
#[derive(Clone, Debug)]
pub struct Local {
    pub array: ArrayId,
    /// The buffer's subscripts, up to a shift, as functions of the array's.
    pub subscripts: Vec<Linear>,
    pub body: Node,
}

/// Keeps the elements of an array that one run of the body touches in a dense buffer.
#[derive(Clone, Debug)]
pub struct Cache {
    pub array: ArrayId,
    /// The array's dimensions in the order of the buffer's.
    pub layout: Vec<usize>,
    /// The orders in which elements are copied in and back. Both run [`Cache::ELEMENTS`].
    pub fill: Node,
    pub drain: Node,
    pub body: Node,
}

impl Cache {
    /// Stands for a statement whose instances are the array's elements.
    pub const ELEMENTS: StatementId = StatementId(0);

    /// The elements to copy in for `instances`, and those to copy back.
    pub fn footprints(scop: &Scop, array: ArrayId, instances: &Instances) -> [Option<Set>; 2] {
        let elements = |wanted: &dyn Fn(StatementId, usize) -> bool| {
            let accesses = instances.iter().flat_map(|(id, own)| {
                scop[*id]
                    .accesses
                    .iter()
                    .enumerate()
                    .map(move |(at, access)| (*id, own, at, access))
            });
            let touched = accesses
                .filter(|(id, _, at, access)| access.array == array && wanted(*id, *at))
                .map(|(_, own, _, access)| own.apply(&access.relation));
            touched.reduce(|all, more| all.union(&more)).map(|all| all.coalesce())
        };
        // An element that a write may miss goes back with the value it came with.
        [
            elements(&|id, at| !(scop[id].accesses[at].writes() && scop[id].always_makes(at))),
            elements(&|id, at| scop[id].accesses[at].writes()),
        ]
    }
}

impl Strip {
    /// How far `index` lies past the strip's origin.
    pub fn offset(&self, ctx: &Ctx, index: &PwAff) -> PwAff {
        index.sub(&index.domain_space().universe().parameter(&ctx.id(&self.variable)))
    }

    /// [`Strip::offset`], for a linear index.
    pub fn offset_of(&self, index: &Linear) -> Linear {
        index.plus(
            -1,
            &Linear { parameters: [(self.variable.clone(), 1)].into(), ..Linear::default() },
        )
    }

    /// The points whose `index` lies in the strip.
    pub fn holds(&self, ctx: &Ctx, index: &PwAff) -> Set {
        let offset = self.offset(ctx, index);
        offset
            .nonnegative()
            .intersect(&offset.neg().add_constant(&ctx.val(self.size - 1)).nonnegative())
    }

    /// The number of the strip that `index` lies in.
    pub fn number(&self, ctx: &Ctx, index: &PwAff) -> PwAff {
        index.scale_down(&ctx.val(self.size)).floor()
    }
}

impl Loop {
    /// The strip of one iteration. A plain loop has strips of one index, whose variable is named after
    /// the number of plain loops around it.
    pub fn iteration(&self, plain_loops_around: usize) -> Strip {
        let single = || Strip { variable: format!("o{plain_loops_around}"), size: 1 };
        self.strip.clone().unwrap_or_else(single)
    }
}

impl Part {
    /// All instances of `statements`.
    pub fn whole(
        scop: &Scop,
        statements: impl IntoIterator<Item = StatementId>,
        body: Node,
    ) -> Part {
        Part {
            instances: statements
                .into_iter()
                .map(|id| (id, scop[id].domain.space().universe()))
                .collect(),
            body,
        }
    }

    /// Its share of the sequence's instances, without statements that have none.
    pub fn share(&self, of: &Instances) -> isl::Result<Instances> {
        let mut share = Instances::new();
        for (id, all, filter) in
            of.iter().filter_map(|(id, all)| Some((id, all, self.instances.get(id)?)))
        {
            if filter.plain_is_universe()? {
                share.insert(*id, all.clone());
            } else if !all.is_disjoint(filter)? {
                share.insert(*id, all.intersect(filter).coalesce());
            }
        }
        Ok(share)
    }
}

impl Lanes {
    /// For each lane, the number of an instance's lane.
    pub fn numbers(&self, ctx: &Ctx, id: StatementId) -> Vec<PwAff> {
        self.lanes.iter().map(|lane| lane.strip.offset(ctx, &lane.index[&id])).collect()
    }

    /// From each lane's numbers to the elements that its `instances` touch through `access`.
    pub fn elements(&self, ctx: &Ctx, id: StatementId, instances: &Set, access: &Access) -> Map {
        instances.map_by(&self.numbers(ctx, id)).reverse().apply_range(&access.relation)
    }

    /// For each counter, its value in the first lane, whether or not that is an instance.
    pub fn first_lane(&self, scop: &Scop, id: StatementId) -> Vec<PwAff> {
        let numbers = self.numbers(&scop.ctx, id);
        let back = |depth: usize| {
            let steps = self
                .lanes
                .iter()
                .zip(&numbers)
                .map(|(lane, number)| number.scale(&scop.ctx.val(lane.direction[depth])));
            steps.fold(scop[id].counter(depth), |counter, step| counter.sub(&step))
        };
        (0..scop[id].depth()).map(back).collect()
    }
}

impl Pack {
    /// The accesses that the value is computed from.
    pub fn reads<'a>(&self, scop: &'a Scop) -> impl Iterator<Item = &'a Access> + use<'a> {
        let statement = &scop[self.statement];
        statement
            .slice(self.value)
            .into_iter()
            .filter_map(|index| Some(&statement.accesses[statement.body[index].access()?]))
    }

    /// The points that fill the buffer for `instances`, in the same iteration of each of `loops`.
    pub fn fillers<'a>(
        &'a self,
        instances: &Set,
        loops: impl IntoIterator<Item = &'a PwAff>,
    ) -> Set {
        let universe = instances.space().universe();
        let axes = universe.map_by(self.axes.iter().chain(loops));
        let zero = |set: Set, unused: &PwAff| {
            set.intersect(&unused.nonnegative()).intersect(&unused.neg().nonnegative())
        };
        self.unused.iter().fold(instances.apply(&axes).apply(&axes.reverse()), zero).coalesce()
    }
}

impl Node {
    /// `statements`, in their source loops from `depth` inwards.
    pub fn source_order(scop: &Scop, statements: &[StatementId], depth: usize) -> Node {
        let runs =
            statements.chunk_by(|first, second| scop[*first].shared_depth(&scop[*second]) > depth);
        Node::sequence(runs.map(|run| {
            let body = match scop[run[0]].depth() > depth {
                true => Node::source_order(scop, run, depth + 1)
                    .inside(run.iter().map(|id| (*id, scop[*id].counter(depth))).collect(), None),
                false => Node::Statement(run[0]),
            };
            Part::whole(scop, run.iter().copied(), body)
        }))
    }

    /// A sequence of parts that share out all instances, or the body of the only part.
    pub fn sequence(parts: impl IntoIterator<Item = Part>) -> Node {
        match parts.into_iter().exactly_one() {
            Ok(only) => only.body,
            Err(parts) => Node::Sequence(parts.collect()),
        }
    }

    /// The node inside a new loop over `index`, or over its strips. This is all that tiling is.
    #[must_use]
    pub fn inside(self, index: Indices, strip: Option<Strip>) -> Node {
        Node::Loop(Box::new(Loop {
            index,
            strip,
            numbering: None,
            threads: false,
            wavefront: false,
            cold: false,
            unrolled: false,
            body: self,
        }))
    }

    /// The node as the body of a register block.
    #[must_use]
    pub fn in_lanes(self, lanes: Vec<Lane>) -> Node {
        Node::Lanes(Box::new(Lanes { lanes, promoted: vec![], body: self }))
    }

    /// This loop, with its iterations shared among threads if `threads` is set.
    #[must_use]
    pub fn on_threads(mut self, threads: bool) -> Node {
        if let Node::Loop(each) = &mut self {
            each.threads = threads;
        }
        self
    }

    /// The node with all its loops marked as running little.
    #[must_use]
    pub fn cold(mut self) -> Node {
        if let Node::Loop(each) = &mut self {
            each.cold = true;
        }
        self.children_mut().into_iter().for_each(|child| child.wrap(Node::cold));
        self
    }

    /// The nodes directly below, without the order in which a buffer is filled.
    pub fn children(&self) -> Vec<&Node> {
        match self {
            Node::Statement(_) => vec![],
            Node::Sequence(parts) => parts.iter().map(|part| &part.body).collect(),
            Node::Loop(node) => vec![&node.body],
            Node::Lanes(node) => vec![&node.body],
            Node::Pack(node) => [&node.body].into_iter().chain(&node.otherwise).collect(),
            Node::Local(node) => vec![&node.body],
            Node::Cache(node) => vec![&node.body],
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Node> {
        match self {
            Node::Statement(_) => vec![],
            Node::Sequence(parts) => parts.iter_mut().map(|part| &mut part.body).collect(),
            Node::Loop(node) => vec![&mut node.body],
            Node::Lanes(node) => vec![&mut node.body],
            Node::Pack(node) => [&mut node.body].into_iter().chain(&mut node.otherwise).collect(),
            Node::Local(node) => vec![&mut node.body],
            Node::Cache(node) => vec![&mut node.body],
        }
    }

    /// Whether this node or one below passes `test`.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub fn has_loop(&self) -> bool {
        self.any(&|node| matches!(node, Node::Loop(each) if !each.unrolled))
    }

    /// Replaces the node by what `wrap` makes of it.
    pub fn wrap(&mut self, wrap: impl FnOnce(Node) -> Node) {
        *self = wrap(std::mem::replace(self, Node::Sequence(vec![])));
    }
}
