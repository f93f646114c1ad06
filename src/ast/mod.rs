//! Lowers a checked plan to a [`Program`]: a guard, buffers and a tree of loops.
//!
//! A plan says only in which order instances run. Lowering finds the loop bounds, the address of
//! every access, and the size of every buffer, so that emission has nothing left to decide about
//! them. Start reading at [`lower()`].
//!
//! A [`Program`] holds no isl object. Its expressions name parameters, loop variables, the guard's
//! own variables, and `i0`, `i1`, … for the counters of the instance being run.

mod buffers;
mod cache;
mod checks;
mod guard;
mod intervals;
mod lanes;
mod lower;
mod outer_loop;
mod overflow;
mod overlap;
mod parallel;
mod places;
mod plain_loops;
mod print;
mod skip;
#[cfg(test)]
mod tests;
mod tidy;
mod widened;

pub use crate::scop::PARAMETER_LIMIT;
pub use crate::transform::{AccessPattern, Hints, Trial, UnrollHint};
pub use checks::{Cause, Check, MAX_NUMBERS};
pub use guard::MAX_BUFFER_BYTES;
pub use lower::lower;

use crate::isl::AstExpr;
use crate::scev::InvariantId;
use crate::scop::{ArrayId, StatementId};
use crate::target::Extension;
use std::collections::BTreeMap;
use std::rc::Rc;

/// The fast version of a SCoP, ready to be emitted.
#[derive(Clone, Debug)]
pub struct Program {
    /// The part of the guard that runs in the user's function: whether the nest is large enough to
    /// gain.
    pub entry: Vec<Step>,
    /// The rest of the guard. It also defines every value that the tree uses.
    pub guard: Vec<Step>,
    /// What each check ensures, in the user's terms. The `check` of a [`Step`] is an index into
    /// this.
    pub checks: Vec<Check>,
    pub buffers: Vec<Buffer>,
    /// The strides in bytes of each array in memory.
    pub strides: BTreeMap<ArrayId, Vec<AstExpr>>,
    /// The arrays whose first subscript is taken modulo so many rows.
    pub folds: BTreeMap<ArrayId, i64>,
    /// The instructions that it may use beyond those of the build's CPU.
    pub extension: Option<Extension>,
    /// For each statement with a [hazard on invariants](crate::scop::Statement::hazards_on_invariants): whether it
    /// runs at all. LLVM may move such an operation ahead of every loop and branch.
    pub runs: BTreeMap<StatementId, AstExpr>,
    /// The width of the vectors that the plan was made for, if any. `Some(0)` tells LLVM not to
    /// vectorise.
    pub vector_bits: Option<u32>,
    /// Where this does not hold, a loop for threads runs on the calling thread alone.
    pub threads_pay: AstExpr,
    /// Its expressions use only what `entry` defines.
    pub trial: Option<Trial>,
    pub tree: Tree,
}

/// A step of the guard. Its arithmetic is checked, and an overflow fails the next check.
#[derive(Clone, Debug)]
pub enum Step {
    /// Computes an invariant, or takes zero where `when` does not hold. With a check, it fails if that sets
    /// `errno`.
    Invariant { id: InvariantId, when: Option<AstExpr>, check: Option<usize> },
    /// Computes a parameter, and fails if it is beyond [`PARAMETER_LIMIT`]. There is no check where
    /// its range is within that limit anyway.
    Parameter { index: usize, check: Option<usize> },
    /// Names the address that an invariant holds.
    Address(String, InvariantId),
    /// Defines [`CPU_LEVEL`](crate::transform::CPU_LEVEL).
    CpuLevel,
    /// Defines [`CANDIDATE`](crate::transform::CANDIDATE).
    Candidate,
    /// Names the address of `errno`.
    Errno(String),
    /// Names the value of an expression.
    Let(String, AstExpr),
    /// Names the least and the greatest of the signed integers of `element` bytes that lie from `start` up to `end`
    /// bytes into a table. There is at least one.
    Scan { names: [String; 2], table: InvariantId, start: AstExpr, end: AstExpr, element: i64 },
    /// Fails unless the condition holds.
    Require { check: usize, holds: AstExpr, causes: Vec<Cause> },
    /// Fails unless one of two conditions holds. The second divides, so it is tried only if the first
    /// is false, and only on a CPU with 64-bit words.
    RequireEither { check: usize, usual: AstExpr, costly: AstExpr, causes: Vec<Cause> },
    /// Fails if a range that is written overlaps any other.
    Apart { check: usize, spans: Vec<ByteRange> },
    /// Fails unless all rows have this length whose entries lie from byte `first` to byte `last` of
    /// their table.
    EqualRowLengths { check: usize, length: InvariantId, first: AstExpr, last: AstExpr },
    /// Finds scratch memory for the buffers that have no stack slot.
    Allocate { check: usize },
}

impl Step {
    /// The ways in which its check may fail that have messages of their own.
    pub fn causes(&self) -> &[Cause] {
        match self {
            Step::Require { causes, .. } | Step::RequireEither { causes, .. } => causes,
            _ => &[],
        }
    }
}

/// The bytes from `start` up to `end`. These are addresses, or with `rows` offsets into each of
/// some rows.
#[derive(Clone, Debug)]
pub struct ByteRange {
    /// An array that is a table of row pointers, and the first and last of its rows.
    pub rows: Option<(ArrayId, AstExpr, AstExpr)>,
    pub start: AstExpr,
    pub end: AstExpr,
    pub written: bool,
}

/// A dense array of the generated code's own.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The size of an element in bytes.
    pub element: i64,
    /// The length of each dimension, from the outermost in.
    pub extents: Vec<AstExpr>,
    /// Whether each thread needs a buffer of its own.
    pub per_thread: bool,
    /// Its size, if it has a stack slot of its own. The others share one block of scratch memory.
    pub slot_bytes: Option<i64>,
}

/// The loops of a program, and what they run.
#[derive(Clone, Debug)]
pub enum Tree {
    Block(Vec<Tree>),
    For(Box<For>),
    If(AstExpr, Box<Tree>, Box<Tree>),
    Run(Run),
    Lanes(Box<LaneBlock>),
    /// Runs the first tree, whose routines test a condition. If it held every time, the second tree
    /// runs next, and otherwise the third.
    TestedAhead(Box<[Tree; 3]>),
    Widened(Widened),
}

/// The source's own code for a [summary](crate::scop::Summary), with the outermost loop on vectors.
#[derive(Clone, Debug)]
pub struct Widened {
    pub lanes: i64,
    /// How many iterations, from the first, may run on vectors.
    pub iterations: AstExpr,
    /// For each buffer: the scratch array whose copies it holds, and the offset of that array's first byte in use.
    pub copies: Vec<(ArrayId, AstExpr)>,
}

/// `for (variable = first; test; variable += step) body`
#[derive(Clone, Debug)]
pub struct For {
    pub variable: String,
    pub first: AstExpr,
    pub test: AstExpr,
    pub step: AstExpr,
    pub style: Style,
    /// The header to print instead, where a script gave the loop another index.
    pub shown: Option<Box<Header>>,
    pub stretch: Option<Box<Stretch>>,
    pub body: Tree,
}

/// For a loop on threads: its real step is the least multiple of [`For::step`] that leaves each thread at most
/// `iterations_per_thread`.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// The name by which the body knows that step.
    pub length: String,
    /// No value of the loop's variable is greater.
    pub last: AstExpr,
    pub iterations_per_thread: i64,
}

/// The header of a loop as a script numbers its iterations. It is only printed. In `real`, the name
/// of the loop's variable stands for the script's index.
#[derive(Clone, Debug)]
pub struct Header {
    pub first: AstExpr,
    pub last: AstExpr,
    pub step: i64,
    /// The value of the loop's real variable.
    pub real: AstExpr,
}

/// What the plan asks for a loop, and what the checker has proved of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Whether iterations go to different threads.
    pub threads: bool,
    /// Whether the loop runs too little to be worth vectorising or unrolling.
    pub cold: bool,
    /// Whether LLVM must not vectorise it.
    pub scalar: bool,
    pub hints: Hints,
    /// Whether it is proved that no iteration depends on another.
    pub independent: bool,
    /// Whether one iteration may store an element and then touch it again.
    pub revisits: bool,
}

/// Runs one instance of a statement. Within a [`LaneBlock`] it runs one for each lane, and the
/// counters are those of the first lane.
#[derive(Clone, Debug)]
pub struct Run {
    pub counters: Vec<AstExpr>,
    pub routine: Rc<Routine>,
}

/// How a statement is run at one leaf of the plan. Operations and accesses are named by their
/// indices in the statement.
#[derive(Clone, Debug)]
pub struct Routine {
    pub statement: StatementId,
    /// Where each access that has subscripts goes.
    pub places: BTreeMap<usize, Place>,
    /// The test of each [`Op::Within`](crate::scop::Op::Within), by operation.
    pub tests: BTreeMap<usize, AstExpr>,
    /// Operations whose value is taken from a buffer.
    pub packed: BTreeMap<usize, Place>,
    /// If set, the routine only computes this operation, and stores its value in this place.
    pub fills: Option<(usize, Place)>,
    /// If set, the routine only finds out whether this operation's value is true.
    pub tested: Option<usize>,
    /// An operation that is known to be true here, so that what it guards needs no test.
    pub known_true: Option<usize>,
    /// The step of a reduction. Its instances may run in a new order, so the source's promises that
    /// it does not wrap are void.
    pub reordered: Option<usize>,
    /// Whether it is a [scalar reduction](crate::scop::scalar_reduction) in a vector.
    pub combines_lanes: bool,
}

/// An element that an access or a packed value refers to.
#[derive(Clone, Debug)]
pub struct Place {
    pub storage: Storage,
    pub subscripts: Vec<AstExpr>,
    /// How the address moves from one lane of a vector to the next.
    pub pattern: AccessPattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Storage {
    /// An array in memory, or a scalar of which there is only one.
    Array(ArrayId),
    /// An index into [`Program::buffers`].
    Buffer(usize),
    /// A value for each lane, by a number that is unique in the program.
    Register(usize),
}

/// A register block.
#[derive(Clone, Debug)]
pub struct LaneBlock {
    pub lanes: Vec<LaneDimension>,
    /// Whether all lanes are active.
    pub full: AstExpr,
    /// Whether the lane with the numbers `i0`, `i1`, … is active, that is, has instances to run.
    pub active: AstExpr,
    /// Whether it runs its [columns](crate::transform::Lanes::columns) in turn, unless it is full.
    pub has_narrow_edges: bool,
    /// Elements that stay in registers while the body runs.
    pub promoted: Vec<PromotedElement>,
    pub body: Tree,
}

/// One dimension of a register block, with `count` lanes. See [`Lane`](crate::transform::Lane).
#[derive(Clone, Debug)]
pub struct LaneDimension {
    pub count: i64,
    pub direction: Vec<i64>,
    pub width: Option<i64>,
}

/// An element of which each lane keeps its own in a register. `place` is its home in memory.
#[derive(Clone, Debug)]
pub struct PromotedElement {
    pub register: usize,
    /// A statement that stores the element, and counters for which it does so in the first lane.
    pub writer: StatementId,
    pub counters: Vec<AstExpr>,
    pub place: Place,
    /// Whether every store is conditional, so that an unchanged element must not be written back.
    pub conditional: bool,
}

impl Buffer {
    /// The stride of each dimension, in bytes.
    pub fn strides(&self) -> Vec<AstExpr> {
        let inner = |position: usize| {
            Buffer { extents: self.extents[position + 1..].to_vec(), ..*self }.bytes()
        };
        (0..self.extents.len()).map(inner).collect()
    }

    pub fn bytes(&self) -> AstExpr {
        self.extents
            .iter()
            .cloned()
            .fold(self.element.into(), |bytes: AstExpr, extent| bytes * extent)
    }
}

impl Tree {
    pub fn nothing() -> Tree {
        Tree::Block(vec![])
    }

    #[must_use]
    pub fn only_if(self, condition: AstExpr) -> Tree {
        match condition {
            AstExpr::Int(0) => Tree::nothing(),
            AstExpr::Int(_) => self,
            _ => Tree::If(condition, Box::new(self), Box::new(Tree::nothing())),
        }
    }

    pub fn children(&self) -> Vec<&Tree> {
        match self {
            Tree::Block(trees) => trees.iter().collect(),
            Tree::For(for_loop) => vec![&for_loop.body],
            Tree::If(_, then, otherwise) => vec![then, otherwise],
            Tree::Run(_) | Tree::Widened(_) => vec![],
            Tree::TestedAhead(parts) => parts.iter().collect(),
            Tree::Lanes(block) => vec![&block.body],
        }
    }

    /// Whether this tree or one below passes `test`.
    pub fn any(&self, test: &impl Fn(&Tree) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }
}

impl Program {
    pub fn uses_threads(&self) -> bool {
        self.tree.any(&|tree| matches!(tree, Tree::For(for_loop) if for_loop.style.threads))
    }

    /// Whether it needs scratch memory, for buffers or to sort the ranges of rows.
    pub fn uses_scratch(&self) -> bool {
        self.guard.iter().any(|step| matches!(step, Step::Allocate { .. } | Step::Apart { .. }))
    }
}
