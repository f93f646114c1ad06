//! A plan seen as numbered statements in numbered levels, and the steps that act on those.
//!
//! A [`ScriptedNest`] is flat: each [`Fragment`] lists its own loops and its place among its siblings at each
//! depth. No step asks whether it is legal. [`ScriptedNest::plan`] builds the tree for the checker.

mod copy;
mod cut;
mod range;
mod reorder;
mod source;
mod tile;
mod tree;

pub use copy::Datacopy;
pub use tile::{Method, Tiling};
pub use tree::{Shape, runs};

use crate::isl::{self, Ctx, PwAff, Set};
use crate::scop::{Scop, StatementId};
use crate::transform::{Plan, Strip};
use itertools::Itertools;
use std::rc::Rc;

const MAX_LEVELS: usize = 24;
const MAX_PIECES: usize = 128;
const MAX_COPIES: i64 = 256;

/// Why a step cannot be taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no statement {number}: the nest has statements 0 to {last}")]
    NoStatement { number: i64, last: usize },
    #[error("statement {0} never runs under the `known` conditions")]
    NeverRuns(i64),
    #[error("there is no level {level} around statement {number}, which is inside {depth} loops")]
    NoLevel { number: i64, level: i64, depth: usize },
    #[error("the tile size {0} is negative")]
    NegativeSize(i64),
    #[error("the alignment offset {0} is negative")]
    NegativeOffset(i64),
    #[error("the alignment multiple {0} is below 1")]
    SmallMultiple(i64),
    #[error("outer_level {0} is below 1")]
    OuterLevelBelowOne(i64),
    #[error("outer_level {outer} is above the tiled level {level}")]
    OuterLevelAbove { outer: i64, level: i64 },
    #[error(
        "the loops at level {0} have no lower bound in common; say with `known` which starts first, or distribute them"
    )]
    NoBound(usize),
    #[error("the order must list consecutive levels, each once")]
    NoPermutation,
    #[error("the order moves level {moved}, which is outside level {level}")]
    OrderOutside { moved: usize, level: usize },
    #[error("no statement is inside {0} loops")]
    TooShallow(usize),
    #[error(
        "the new index at level {0} no longer tells iterations apart; give that level a factor other than 0"
    )]
    Collapses(usize),
    #[error("the statements are in different loops at level {0}; fuse those first")]
    Apart(usize),
    #[error("statement {0} copies an array, and the loops at levels up to {1} are not its own")]
    NotOwnLoop(i64, usize),
    #[error("the unroll factor {0} is negative")]
    NegativeFactor(i64),
    #[error("the loop at level {0} has no constant trip count, so it cannot be unrolled fully")]
    NoTripCount(usize),
    #[error("no statement in the loop at level {level} accesses `{array}`")]
    Untouched { array: String, level: usize },
    #[error("`{array}` has no dimension {dimension}: its dimensions are 0 to {last}")]
    NoDimension { array: String, dimension: i64, last: usize },
    #[error("the nest would have more than {0} {1}")]
    Limit(i64, &'static str),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

type Result<T> = std::result::Result<T, Refusal>;

/// One thing, written twice.
#[derive(Clone, Debug)]
pub struct Both<T> {
    /// In terms of the counters alone.
    pub exact: T,
    /// With the variables of strips in place of divisions. It holds only inside those strips.
    pub short: T,
}

impl<T: Clone> Both<T> {
    fn same(value: T) -> Self {
        Both { exact: value.clone(), short: value }
    }

    pub fn map<U>(&self, change: impl Fn(&T) -> U) -> Both<U> {
        Both { exact: change(&self.exact), short: change(&self.short) }
    }

    pub fn with<U, V>(&self, other: &Both<U>, join: impl Fn(&T, &U) -> V) -> Both<V> {
        Both { exact: join(&self.exact, &other.exact), short: join(&self.short, &other.short) }
    }
}

/// A loop around a piece.
#[derive(Clone, Debug)]
pub struct Level {
    /// The loop's index, as scripts see it.
    pub value: Both<PwAff>,
    steps: Option<Steps>,
}

/// A simpler index that gives the same order wherever the loops around fix `base`.
#[derive(Clone, Debug)]
struct Steps {
    /// The level's value is `base` plus `step` times the index, or the number of its strip.
    base: Both<PwAff>,
    step: i64,
    index: Both<PwAff>,
    strip: Option<Strip>,
}

impl Level {
    fn plain(value: Both<PwAff>) -> Level {
        Level { value, steps: None }
    }
}

/// One side of a cut through a statement's instances.
#[derive(Clone, Debug)]
struct Side {
    cut: Rc<Both<Set>>,
    inside: bool,
}

/// What a piece does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the statement that its number stands for.
    Store,
    /// It computes a scalar for that statement, and goes where that goes.
    Scalar,
    /// Its instances are the elements that a datacopy brings in, or takes back.
    Fill(usize),
    Drain(usize),
}

/// Some instances of one statement.
#[derive(Clone, Debug)]
pub struct Fragment {
    pub statement: StatementId,
    /// `None` outside the selected nests.
    pub number: Option<usize>,
    pub role: Role,
    pub instances: Set,
    /// The source's own indices.
    pub indices: Vec<PwAff>,
    pub levels: Vec<Level>,
    /// Its rank among its siblings outside each level, and then inside the last.
    pub places: Vec<usize>,
    /// Each unrolled loop around it alone, inside all levels: a name for it, and the number of the copy.
    pub jams: Vec<(usize, Both<PwAff>)>,
    /// The datacopies in front of its loops, each with how many levels are around it.
    pub copies: Vec<(usize, usize)>,
    sides: Vec<Side>,
    /// How many times unrolling has repeated it.
    repeats: i64,
}

impl Fragment {
    /// A piece that no step has touched yet. It has no number.
    fn new(
        statement: StatementId,
        role: Role,
        instances: Set,
        indices: Vec<PwAff>,
        levels: Vec<Level>,
        places: Vec<usize>,
    ) -> Fragment {
        let (jams, copies, sides) = Default::default();
        Fragment {
            statement,
            number: None,
            role,
            instances,
            indices,
            levels,
            places,
            jams,
            copies,
            sides,
            repeats: 1,
        }
    }

    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// The indices of the first `count` levels.
    pub fn values(&self, count: usize) -> impl Iterator<Item = &PwAff> + Clone {
        self.levels[..count].iter().map(|level| &level.value.exact)
    }

    /// Whether both are inside the same loop at `level`. Level 0 holds everything.
    pub fn shares(&self, other: &Fragment, level: usize) -> bool {
        self.depth() >= level
            && other.depth() >= level
            && self.places[..level] == other.places[..level]
    }

    /// The name of the unrolled loop inside `depth` others, levels and unrolled ones together.
    pub fn jam(&self, depth: usize) -> Option<usize> {
        Some(self.jams.get(depth.checked_sub(self.depth())?)?.0)
    }

    pub fn datacopy(&self) -> Option<usize> {
        if let Role::Fill(copy) | Role::Drain(copy) = self.role { Some(copy) } else { None }
    }

    fn constant(&self, ctx: &Ctx, value: i64) -> Both<PwAff> {
        Both::same(self.instances.space().universe().constant(&ctx.val(value)))
    }

    /// A function of the first `count` levels' indices, as one of the instance.
    fn substitute(&self, function: &PwAff, count: usize) -> Both<PwAff> {
        let (universe, short) = (
            self.instances.space().universe(),
            self.levels[..count].iter().map(|level| &level.value.short),
        );
        Both {
            exact: function.pullback(&universe.function_of(self.values(count))),
            short: function.pullback(&universe.function_of(short)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ScriptedNest {
    /// In the order in which they stand in the code. Those of datacopies come last.
    pieces: Vec<Fragment>,
    datacopies: Vec<Datacopy>,
    /// How many statement numbers are taken, and how many names of strips and jams.
    numbers: usize,
    names: usize,
    /// Last, since it holds the isl context.
    start: Plan,
}

impl ScriptedNest {
    pub fn scop(&self) -> &Scop {
        self.start.scop()
    }

    /// The source order that the steps started from.
    pub fn start(&self) -> &Plan {
        &self.start
    }

    pub fn pieces(&self) -> &[Fragment] {
        &self.pieces
    }

    pub fn datacopies(&self) -> &[Datacopy] {
        &self.datacopies
    }

    fn ctx(&self) -> Ctx {
        self.scop().ctx.clone()
    }

    fn new_name(&mut self) -> usize {
        self.names += 1;
        self.names - 1
    }

    /// The piece that stands for a statement at `level`: its store, or else one of its scalars that is so deep.
    fn anchor(&self, number: i64, level: i64) -> Result<(Fragment, usize)> {
        let known = usize::try_from(number).ok().filter(|known| *known < self.numbers);
        let known =
            known.ok_or(Refusal::NoStatement { number, last: self.numbers.saturating_sub(1) })?;
        let family = self
            .pieces
            .iter()
            .filter(|piece| piece.number == Some(known))
            .sorted_by_key(|piece| piece.role == Role::Scalar)
            .collect_vec();
        let depth =
            family.iter().map(|piece| piece.depth()).max().ok_or(Refusal::NeverRuns(number))?;
        let reaching = family.into_iter().find(|piece| (1..=piece.depth() as i64).contains(&level));
        let piece = reaching.ok_or(Refusal::NoLevel { number, level, depth })?;
        match piece.datacopy().map(|copy| self.datacopies[copy].depth) {
            Some(around) if level as usize <= around => Err(Refusal::NotOwnLoop(number, around)),
            _ => Ok((piece.clone(), level as usize)),
        }
    }

    /// The pieces in the loop at `level` around `anchor`.
    fn inside(&self, anchor: &Fragment, level: usize) -> Vec<usize> {
        self.pieces.iter().positions(|piece| piece.shares(anchor, level)).collect()
    }

    /// The listed statements, and those of their scalars that share their loops at `level`.
    fn listed(&self, numbers: &[i64], level: i64) -> Result<Vec<usize>> {
        let anchors =
            numbers.iter().map(|number| self.anchor(*number, level)).collect::<Result<Vec<_>>>()?;
        let follows = |piece: &Fragment| {
            anchors.iter().any(|(anchor, level)| {
                piece.number == anchor.number && piece.shares(anchor, *level)
            })
        };
        Ok(self.pieces.iter().positions(follows).collect())
    }

    /// Breaks each loop at `level` into one for each rank that `rank` gives its pieces, lowest first.
    fn separate(&mut self, level: usize, rank: impl Fn(usize) -> usize) {
        let keys = self
            .pieces
            .iter()
            .enumerate()
            .map(|(at, piece)| piece.places.get(level - 1).map(|place| (*place, rank(at))))
            .collect_vec();
        let distinct = keys.iter().flatten().sorted().dedup().collect_vec();
        for (piece, key) in self.pieces.iter_mut().zip(&keys) {
            if let Some(key) = key {
                piece.places[level - 1] = distinct.partition_point(|other| *other < key);
            }
        }
    }

    /// Ends a step.
    fn settle(&mut self) -> Result<()> {
        self.pieces.sort_by(|first, second| first.places.cmp(&second.places));
        let most =
            |measure: fn(&Fragment) -> i64| self.pieces.iter().map(measure).max().unwrap_or(0);
        let limits = [
            (most(|piece| piece.depth() as i64), MAX_LEVELS as i64, "levels"),
            (self.pieces.len() as i64, MAX_PIECES as i64, "statements"),
            (most(|piece| piece.repeats), MAX_COPIES, "unrolled copies of a statement"),
        ];
        limits
            .into_iter()
            .find(|(count, limit, _)| count > limit)
            .map_or(Ok(()), |(_, limit, what)| Err(Refusal::Limit(limit, what)))
    }
}
