//! The tree that orders a plan's instances, much like one of isl's schedule trees.
//!
//! Tiling is strip-mining followed by interchange, so it needs no node of its own. A *strip* is a
//! run of consecutive values of an index, and a tile is one iteration of some loops over strips:
//!
//! ```text
//! for i:             for t0 = 0, 32, 64, ...:        a Loop over strips of j
//!   for j:             for i:                        a plain Loop
//!     S(i, j);           for j in t0 .. t0 + 32:     a plain Loop
//!                          S(i, j);                  a Statement
//! ```
//!
//! Below a loop over strips, the strip's origin (`t0`) is an isl parameter. Everything there is
//! then an ordinary polyhedron again, with no division, however many levels of tiles are stacked.

use super::{Cache, Local, Pack};
use crate::isl::{self, Ctx, Linear, Map, PwAff, Set};
use crate::scop::{Access, Scop, StatementId};
use itertools::Itertools;
use std::collections::BTreeMap;

/// A set of instances for each of some statements.
pub type Instances = BTreeMap<StatementId, Set>;
/// For each of some statements, a function of its counters, such as `i + j`, for a loop to run
/// over.
pub type Indices = BTreeMap<StatementId, PwAff>;

/// A node receives instances from its parent, and says in which order they run.
#[derive(Clone, Debug)]
pub enum Node {
    /// Runs a statement. The loops around must have narrowed it down to one instance.
    Statement(StatementId),
    /// Shares the instances out among parts, which run one after another.
    Sequence(Vec<Part>),
    Loop(Box<Loop>),
    Lanes(Box<Lanes>),
    Pack(Box<Pack>),
    Local(Box<Local>),
    Cache(Box<Cache>),
}

/// One child of a sequence. Its body runs those of the sequence's instances that lie in
/// `instances`.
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
    /// How a script numbers the strips. It changes only how the loop is printed.
    pub numbering: Option<Numbering>,
    /// Whether iterations go to different threads.
    pub threads: bool,
    /// Whether the tiles of this loop and of the loop directly inside run diagonal by diagonal,
    /// with the tiles of one diagonal on different threads. Both loops must be over strips.
    pub wavefront: bool,
    /// Whether the loop runs too little to be worth vectorising or unrolling.
    pub cold: bool,
    /// Whether LLVM must not vectorise the loop, though it may unroll it.
    pub scalar: bool,
    /// Whether the loop is unrolled completely. Neither it nor a loop inside may have a strip.
    pub unrolled: bool,
    pub hints: Hints,
    pub body: Node,
}

/// What a script's `pragma` asks of LLVM's loop passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// Vectorise whatever the cost, if the iterations are independent.
    pub vectorise: bool,
    pub unroll: Option<UnrollHint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnrollHint {
    /// LLVM chooses the factor.
    Enable,
    /// A factor of 1 forbids unrolling.
    By(u16),
}

/// The index by which a script knows a loop over strips: strip number `k` is `base + step * k`.
/// `base` is constant within one iteration of the loops around.
#[derive(Clone, Debug)]
pub struct Numbering {
    pub base: Indices,
    pub step: i64,
}

/// The `size` values of an index that start at the origin `variable`, which is a multiple of
/// `size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    /// The name of the origin: `t` and a number. It must differ from that of every strip around.
    pub variable: String,
    pub size: i64,
    /// Whether it covers any multiple of `size`, which is chosen at run time to suit the number of threads.
    pub stretches: bool,
}

/// A register block, made by unroll-and-jam and vectorisation. The body's loops run once, and each
/// statement in them runs for every lane. With four lanes along `i`, in the strip that starts at
/// `t0`:
///
/// ```text
/// for i in t0 .. t0 + 4:    for k:
///   for k:                    S(t0, k); S(t0 + 1, k); S(t0 + 2, k); S(t0 + 3, k);
///     S(i, k);
/// ```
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

/// One dimension of a register block. It has a lane for each index in the strip of a loop around.
#[derive(Clone, Debug)]
pub struct Lane {
    pub strip: Strip,
    pub index: Indices,
    /// What is added to the counters of an instance to get the instance of the next lane.
    pub direction: Vec<i64>,
    /// How many lanes run at once as a vector. With `None`, the lanes are unrolled.
    pub width: Option<i64>,
}

impl Strip {
    pub fn new(variable: String, size: i64) -> Self {
        Strip { variable, size, stretches: false }
    }

    /// The parameter for the length of a strip that stretches.
    pub fn length(&self) -> Option<String> {
        self.stretches.then(|| format!("length.{}", self.variable))
    }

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
        let room = match self.length() {
            Some(length) => {
                index.domain_space().universe().parameter(&ctx.id(&length)).sub(&offset)
            }
            None => offset.neg().add_constant(&ctx.val(self.size)),
        };
        offset.nonnegative().intersect(&room.add_constant(&ctx.val(-1)).nonnegative())
    }

    /// The number of the strip that `index` lies in.
    pub fn number(&self, ctx: &Ctx, index: &PwAff) -> PwAff {
        index.scale_down(&ctx.val(self.size)).floor()
    }
}

impl Loop {
    /// The indices that one iteration covers, as a strip. For a plain loop that is a strip of size
    /// 1, whose origin is named `o` and the number of plain loops around.
    pub fn iteration(&self, plain_loops_around: usize) -> Strip {
        let single = || Strip::new(format!("o{plain_loops_around}"), 1);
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

    /// Those instances `of` the sequence that this part runs. A statement with none is left out.
    pub fn share(&self, of: &Instances) -> isl::Result<Instances> {
        let mut share = Instances::new();
        for (id, offered) in of {
            let Some(filter) = self.instances.get(id) else { continue };
            if filter.plain_is_universe()? {
                share.insert(*id, offered.clone());
            } else if !offered.is_disjoint(filter)? {
                share.insert(*id, offered.intersect(filter).coalesce());
            }
        }
        Ok(share)
    }
}

impl Lanes {
    /// The vector dimension, if the block has rows and several vectors in each. Where such a block is only
    /// partly filled, it runs one column of vectors after another, and skips those that are idle.
    pub fn columns(&self) -> Option<&Lane> {
        let [_, columns] = &self.lanes[..] else { return None };
        columns.width.is_some_and(|width| width < columns.strip.size).then_some(columns)
    }

    /// For each dimension of the block, the function that gives the number of an instance's lane,
    /// from 0.
    pub fn numbers(&self, ctx: &Ctx, id: StatementId) -> Vec<PwAff> {
        self.lanes.iter().map(|lane| lane.strip.offset(ctx, &lane.index[&id])).collect()
    }

    /// The map from the numbers of a lane to the elements that its `instances` touch through
    /// `access`.
    pub fn elements(&self, ctx: &Ctx, id: StatementId, instances: &Set, access: &Access) -> Map {
        instances.map_by(&self.numbers(ctx, id)).reverse().apply_range(&access.relation)
    }

    /// The counters of the point that corresponds to an instance in lane 0. At the edge of the
    /// domain, that point may not be an instance itself.
    pub fn first_lane(&self, scop: &Scop, id: StatementId) -> Vec<PwAff> {
        let numbers = self.numbers(&scop.ctx, id);
        let in_first_lane = |depth: usize| {
            let steps = self
                .lanes
                .iter()
                .zip(&numbers)
                .map(|(lane, number)| number.scale(&scop.ctx.val(lane.direction[depth])));
            steps.fold(scop[id].counter(depth), |counter, step| counter.sub(&step))
        };
        (0..scop[id].depth()).map(in_first_lane).collect()
    }
}

impl Node {
    /// `statements`, in their source loops from `depth` inwards.
    pub fn source_order(scop: &Scop, statements: &[StatementId], depth: usize) -> Node {
        // Neighbours stay together if they share their loop at this depth.
        let groups =
            statements.chunk_by(|first, second| scop[*first].shared_depth(&scop[*second]) > depth);
        Node::sequence(groups.map(|group| {
            let body = match scop[group[0]].depth() > depth {
                true => Node::source_order(scop, group, depth + 1)
                    .inside(group.iter().map(|id| (*id, scop[*id].counter(depth))).collect(), None),
                false => Node::Statement(group[0]),
            };
            Part::whole(scop, group.iter().copied(), body)
        }))
    }

    /// A sequence of parts that share out all instances, or the body of the only part.
    pub fn sequence(parts: impl IntoIterator<Item = Part>) -> Node {
        match parts.into_iter().exactly_one() {
            Ok(only) => only.body,
            Err(parts) => Node::Sequence(parts.collect()),
        }
    }

    /// The node inside a new loop over `index`, or over the strips of `index`.
    #[must_use]
    pub fn inside(self, index: Indices, strip: Option<Strip>) -> Node {
        Node::Loop(Box::new(Loop {
            index,
            strip,
            numbering: None,
            threads: false,
            wavefront: false,
            cold: false,
            scalar: false,
            unrolled: false,
            hints: Hints::default(),
            body: self,
        }))
    }

    /// Whether a node here or below keeps values in an array of its own.
    pub fn has_buffer(&self) -> bool {
        self.any(&|node| match node {
            Node::Local(local) => !local.subscripts.is_empty(),
            node => matches!(node, Node::Pack(_) | Node::Cache(_)),
        })
    }

    /// The node as the body of a register block.
    #[must_use]
    pub fn in_lanes(self, lanes: Vec<Lane>) -> Node {
        Node::Lanes(Box::new(Lanes { lanes, promoted: vec![], body: self }))
    }

    /// This loop, with its iterations shared among threads if `threads` is set.
    #[must_use]
    pub fn on_threads(mut self, threads: bool) -> Node {
        if let Node::Loop(this) = &mut self {
            this.threads = threads;
        }
        self
    }

    /// The node with all its loops marked as running little.
    #[must_use]
    pub fn cold(self) -> Node {
        self.with_all_loops(&|inner| inner.cold = true)
    }

    /// The node after `change` has been applied to each of its loops.
    #[must_use]
    pub fn with_all_loops(mut self, change: &impl Fn(&mut Loop)) -> Node {
        if let Node::Loop(this) = &mut self {
            change(this);
        }
        self.children_mut()
            .into_iter()
            .for_each(|child| child.wrap(|below| below.with_all_loops(change)));
        self
    }

    /// The nodes directly below. The nodes that fill or drain a buffer do not count.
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

    /// Whether this node or one below is a loop that is not unrolled.
    pub fn has_loop(&self) -> bool {
        self.any(&|node| matches!(node, Node::Loop(found) if !found.unrolled))
    }

    /// Replaces the node by what `wrap` makes of it.
    pub fn wrap(&mut self, wrap: impl FnOnce(Node) -> Node) {
        *self = wrap(std::mem::replace(self, Node::Sequence(vec![])));
    }
}
