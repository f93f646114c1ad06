//! A nest as a script sees it, and the steps that transform it.
//!
//! As in CHiLL, a script names statements by number, from 0, and the loops around a statement by
//! *level*, from 1 for the outermost. Steps such as `split` cut a statement's instances into
//! [`Fragment`]s. A [`ScriptedNest`] is a flat list of those, each with a schedule in the "2d+1"
//! form: its `levels` give the index of each loop around it, and its `places` give the textual
//! order between them.
//!
//! ```text
//! for (i ...) {                     levels   places
//!   A[i] = 0;          statement 0  [i]      [0, 0]
//!   for (j ...)
//!     A[i] += B[j];    statement 1  [i, j]   [0, 1, 0]
//! }
//! ```
//!
//! No step asks whether it is legal. [`ScriptedNest::plan`] builds the tree for the checker.

mod copy;
mod cut;
mod fuse;
mod indices;
mod permute;
mod pragma;
mod range;
mod source;
mod tile;
mod tree;

pub use copy::{Copying, Datacopy};
pub use cut::Unrolling;
pub use permute::Sinking;
pub use pragma::Pragma;
pub use tile::{Method, Tiling};
pub use tree::{Construct, group_by_construct};

use crate::isl::{self, Ctx, PwAff, Set};
use crate::scop::{Scop, StatementId};
use crate::transform::{Plan, Strip};
use itertools::Itertools;
use std::rc::Rc;

const MAX_LEVELS: usize = 24;
pub const MAX_FRAGMENTS: usize = 128;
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
    #[error("the matrix has {0} rows, so each must have {0} entries, or one more for a constant")]
    NotSquare(usize),
    #[error("the matrix is singular, so the new indices do not tell iterations apart")]
    Singular,
    #[error("cleanup_split_level {remainder} is not among the levels 1 to {level}")]
    RemainderLevel { remainder: i64, level: usize },
    #[error("the privatized levels must ascend, and start at level {0} or deeper")]
    PrivatizedLevels(usize),
    #[error("the statements are not all in the same loop at level {0}")]
    NotInOneLoop(usize),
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

/// An index or a condition, in two forms that mean the same. The start of a tile of 32 is `32 *
/// floor(i / 32)` in one, and the variable of the strip in the other, which is cheaper for isl.
#[derive(Clone, Debug)]
pub struct TwoForms<T> {
    /// In terms of the source's loop counters alone, and so valid anywhere.
    pub exact: T,
    /// With the variables of strips in place of divisions, and so valid only inside those strips.
    pub in_strips: T,
}

impl<T: Clone> TwoForms<T> {
    fn same(value: T) -> Self {
        TwoForms { exact: value.clone(), in_strips: value }
    }

    pub fn map<U>(&self, change: impl Fn(&T) -> U) -> TwoForms<U> {
        TwoForms { exact: change(&self.exact), in_strips: change(&self.in_strips) }
    }

    pub fn combine<U, V>(&self, other: &TwoForms<U>, join: impl Fn(&T, &U) -> V) -> TwoForms<V> {
        TwoForms {
            exact: join(&self.exact, &other.exact),
            in_strips: join(&self.in_strips, &other.in_strips),
        }
    }
}

/// A loop around a fragment.
#[derive(Clone, Debug)]
pub struct Level {
    /// The loop's index, as scripts see it.
    pub value: TwoForms<PwAff>,
    reduced: Option<ReducedIndex>,
}

/// A simpler index for a level whose value is `base + step * index`. It gives the same order
/// wherever the loops around fix `base`.
#[derive(Clone, Debug)]
struct ReducedIndex {
    /// The level's value where `index` is 0.
    base: TwoForms<PwAff>,
    step: i64,
    index: TwoForms<PwAff>,
    /// For a loop over tiles, the number of the strip that holds `index` takes the place of
    /// `index`.
    strip: Option<Strip>,
}

impl Level {
    fn plain(value: TwoForms<PwAff>) -> Level {
        Level { value, reduced: None }
    }
}

/// One side of a condition by which `split`, `peel` or `unroll` has cut a statement's instances.
#[derive(Clone, Debug)]
struct Side {
    cut: Rc<TwoForms<Set>>,
    inside: bool,
}

/// What a fragment does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the statement that its number stands for, which normally is a store to memory.
    Store,
    /// It computes a scalar for the statement whose number it shares, or copies an element of a private
    /// array in or out for it. It moves with that statement.
    Scalar,
    /// Its instances are the elements that this datacopy brings into its buffer.
    Fill(usize),
    /// Its instances are the elements that this datacopy writes back.
    Drain(usize),
}

/// Some instances of one statement.
#[derive(Clone, Debug)]
pub struct Fragment {
    pub statement: StatementId,
    /// The statement's number in the script, or `None` outside the selected nests.
    pub number: Option<usize>,
    pub role: Role,
    pub instances: Set,
    /// The values of the source's loop variables, for messages and printing.
    pub indices: Vec<PwAff>,
    pub levels: Vec<Level>,
    /// Its position among its siblings at each depth, so one more than it has levels. Fragments
    /// whose first `k` places agree share their first `k` loops.
    pub places: Vec<usize>,
    /// The loops over the copies that unroll-and-jam has made, which lie inside all levels. Each
    /// has a name, and a function that tells which copy an instance belongs to.
    pub unrollings: Vec<(usize, TwoForms<PwAff>)>,
    /// The datacopies that serve it, each as the number of levels around the datacopy and its
    /// position in [`ScriptedNest::datacopies`].
    pub datacopies: Vec<(usize, usize)>,
    /// The cuts that have separated it from the rest of its statement.
    sides: Vec<Side>,
    /// How many times unrolling has repeated it.
    repeats: i64,
}

impl Fragment {
    /// A fragment that no step has touched yet. It has no number.
    fn new(
        statement: StatementId,
        role: Role,
        instances: Set,
        indices: Vec<PwAff>,
        levels: Vec<Level>,
        places: Vec<usize>,
    ) -> Fragment {
        let (unrollings, datacopies, sides) = Default::default();
        Fragment {
            statement,
            number: None,
            role,
            instances,
            indices,
            levels,
            places,
            unrollings,
            datacopies,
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
    pub fn unrolling(&self, depth: usize) -> Option<usize> {
        Some(self.unrollings.get(depth.checked_sub(self.depth())?)?.0)
    }

    pub fn datacopy(&self) -> Option<usize> {
        if let Role::Fill(copy) | Role::Drain(copy) = self.role { Some(copy) } else { None }
    }

    fn constant(&self, ctx: &Ctx, value: i64) -> TwoForms<PwAff> {
        TwoForms::same(self.instances.space().universe().constant(&ctx.val(value)))
    }

    /// Turns a function of the first `count` levels' indices into a function of the instance.
    fn substitute(&self, function: &PwAff, count: usize) -> TwoForms<PwAff> {
        let (universe, in_strips) = (
            self.instances.space().universe(),
            self.levels[..count].iter().map(|level| &level.value.in_strips),
        );
        TwoForms {
            exact: function.pullback(&universe.function_of(self.values(count))),
            in_strips: function.pullback(&universe.function_of(in_strips)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ScriptedNest {
    /// In the order in which they stand in the code. Those of datacopies come last.
    fragments: Vec<Fragment>,
    datacopies: Vec<Datacopy>,
    pragmas: Vec<pragma::Placed>,
    sinking: Sinking,
    /// Whether a statement has been sunk into the loop of its neighbour.
    has_joined: bool,
    /// How many statement numbers are taken.
    statement_count: usize,
    /// How many names of strips and of unrolled loops are taken.
    name_count: usize,
    /// It is the last field because it holds the isl context, which must be dropped last.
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

    pub fn fragments(&self) -> &[Fragment] {
        &self.fragments
    }

    pub fn datacopies(&self) -> &[Datacopy] {
        &self.datacopies
    }

    pub fn has_joined(&self) -> bool {
        self.has_joined
    }

    /// The fragment that a number stands for, apart from its scalars.
    pub fn statement(&self, number: i64) -> Option<&Fragment> {
        let number = usize::try_from(number).ok()?;
        self.fragments
            .iter()
            .find(|fragment| fragment.number == Some(number) && fragment.role != Role::Scalar)
    }

    fn ctx(&self) -> Ctx {
        self.scop().ctx.clone()
    }

    fn new_name(&mut self) -> usize {
        self.name_count += 1;
        self.name_count - 1
    }

    /// Checks a statement number and a level from the script. Returns the level, and the *anchor*:
    /// the fragment that identifies the loop. That is the statement's store or, if the store is not
    /// so deep, one of its scalars.
    fn anchor(&self, number: i64, level: i64) -> Result<(Fragment, usize)> {
        let valid = usize::try_from(number).ok().filter(|valid| *valid < self.statement_count);
        let valid = valid
            .ok_or(Refusal::NoStatement { number, last: self.statement_count.saturating_sub(1) })?;
        let numbered = self
            .fragments
            .iter()
            .filter(|fragment| fragment.number == Some(valid))
            .sorted_by_key(|fragment| fragment.role == Role::Scalar)
            .collect_vec();
        let depth = numbered
            .iter()
            .map(|fragment| fragment.depth())
            .max()
            .ok_or(Refusal::NeverRuns(number))?;
        let reaching =
            numbered.into_iter().find(|fragment| (1..=fragment.depth() as i64).contains(&level));
        let fragment = reaching.ok_or(Refusal::NoLevel { number, level, depth })?;
        match fragment.datacopy().map(|copy| self.datacopies[copy].depth) {
            Some(around) if level as usize <= around => Err(Refusal::NotOwnLoop(number, around)),
            _ => Ok((fragment.clone(), level as usize)),
        }
    }

    /// The positions of the fragments in the loop at `level` around `anchor`.
    fn inside(&self, anchor: &Fragment, level: usize) -> Vec<usize> {
        self.fragments.iter().positions(|fragment| fragment.shares(anchor, level)).collect()
    }

    /// The listed statements, and those of their scalars that share their loops at `level`.
    fn listed_fragments(&self, numbers: &[i64], level: i64) -> Result<Vec<usize>> {
        let anchors =
            numbers.iter().map(|number| self.anchor(*number, level)).collect::<Result<Vec<_>>>()?;
        let follows = |fragment: &Fragment| {
            anchors.iter().any(|(anchor, level)| {
                fragment.number == anchor.number && fragment.shares(anchor, *level)
            })
        };
        Ok(self.fragments.iter().positions(follows).collect())
    }

    /// Distributes each loop at `level` into one loop for each rank that `rank` gives the positions
    /// of its fragments, the lowest rank first.
    fn separate(&mut self, level: usize, rank: impl Fn(usize) -> usize) {
        let keys = self
            .fragments
            .iter()
            .enumerate()
            .map(|(position, fragment)| {
                fragment.places.get(level - 1).map(|place| (*place, rank(position)))
            })
            .collect_vec();
        let distinct = keys.iter().flatten().sorted().dedup().collect_vec();
        for (fragment, key) in self.fragments.iter_mut().zip(&keys) {
            if let Some(key) = key {
                fragment.places[level - 1] = distinct.partition_point(|smaller| *smaller < key);
            }
        }
    }

    /// Makes one loop at `level` of those that hold `members`, which are in textual order. It stands at
    /// `place` among its siblings.
    fn join(&mut self, members: &[usize], level: usize, place: usize) {
        let old_order = members
            .iter()
            .map(|member| self.fragments[*member].places[level - 1..=level].to_vec())
            .collect_vec();
        for (member, old_places) in members.iter().zip(&old_order) {
            self.fragments[*member].places[level - 1..=level].copy_from_slice(&[
                place,
                old_order.partition_point(|earlier| earlier < old_places),
            ]);
        }
    }

    /// Sorts the fragments into textual order again, and refuses a nest that has grown too large.
    fn finish_step(&mut self) -> Result<()> {
        self.fragments.sort_by(|first, second| first.places.cmp(&second.places));
        let most =
            |measure: fn(&Fragment) -> i64| self.fragments.iter().map(measure).max().unwrap_or(0);
        let limits = [
            (most(|fragment| fragment.depth() as i64), MAX_LEVELS as i64, "levels"),
            (self.fragments.len() as i64, MAX_FRAGMENTS as i64, "statements"),
            (most(|fragment| fragment.repeats), MAX_COPIES, "unrolled copies of a statement"),
        ];
        limits
            .into_iter()
            .find(|(count, limit, _)| count > limit)
            .map_or(Ok(()), |(_, limit, what)| Err(Refusal::Limit(limit, what)))
    }
}
