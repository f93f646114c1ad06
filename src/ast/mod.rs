//! From a checked plan to an owned program: a guard, buffers and a tree of loops.
//!
//! A [`Program`] holds no isl object. Its expressions name parameters, loop variables, the guard's
//! own variables, and `i0`, `i1`, … for the counters of the instance being run.

mod buffers;
mod cache;
mod guard;
mod lanes;
mod lower;
mod overlap;
mod parallel;
mod places;
mod print;
#[cfg(test)]
mod tests;
mod tidy;

pub use crate::scop::PARAMETER_LIMIT;
pub use lower::lower;

use crate::isl::AstExpr;
use crate::scev::InvariantId;
use crate::scop::{ArrayId, StatementId};
use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Debug)]
pub struct Program {
    /// The size test, which runs in the user's function.
    pub entry: Vec<Step>,
    /// The rest of the guard. It defines all that the tree uses.
    pub guard: Vec<Step>,
    /// What each check ensures, in the user's terms.
    pub checks: Vec<&'static str>,
    pub buffers: Vec<Buffer>,
    /// The strides in bytes of each array in memory.
    pub strides: BTreeMap<ArrayId, Vec<AstExpr>>,
    /// The width of vectors that it was planned for, if any was. With 0, LLVM is to make none.
    pub vector_bits: Option<u32>,
    /// Where this does not hold, a loop for threads runs on the calling thread alone.
    pub threads_pay: AstExpr,
    pub tree: Tree,
}

/// A step of the guard. Its arithmetic is checked, and an overflow fails the next check.
#[derive(Clone, Debug)]
pub enum Step {
    /// Computes an invariant, or takes zero where `when` does not hold.
    Invariant {
        id: InvariantId,
        when: Option<AstExpr>,
    },
    /// Computes a parameter. The check fails if it is beyond [`PARAMETER_LIMIT`].
    Parameter {
        index: usize,
        check: Option<usize>,
    },
    /// Names the address that an invariant holds.
    Address(String, InvariantId),
    /// Names the address of `errno`.
    Errno(String),
    Let(String, AstExpr),
    Require {
        check: usize,
        holds: AstExpr,
    },
    /// Fails if a written span meets any other.
    Apart {
        check: usize,
        spans: Vec<ByteRange>,
    },
    /// Fails unless the rows at the offsets from `first` to `last` have this length.
    Equal {
        check: usize,
        length: InvariantId,
        first: AstExpr,
        last: AstExpr,
    },
    /// Finds scratch memory for the buffers that have no stack slot.
    Allocate {
        check: usize,
    },
}

/// The bytes from `start` up to `end`: absolute, or else relative to each of some rows.
#[derive(Clone, Debug)]
pub struct ByteRange {
    /// The array, and the first and last of its rows.
    pub rows: Option<(ArrayId, AstExpr, AstExpr)>,
    pub start: AstExpr,
    pub end: AstExpr,
    pub written: bool,
}

/// A dense array of the generated code's own.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub element: i64,
    pub extents: Vec<AstExpr>,
    pub per_thread: bool,
    /// Its size, if it has a stack slot of its own. The others share one block of scratch memory.
    pub slot_bytes: Option<i64>,
}

#[derive(Clone, Debug)]
pub enum Tree {
    Block(Vec<Tree>),
    For(Box<For>),
    If(AstExpr, Box<Tree>, Box<Tree>),
    Run(Run),
    Lanes(Box<LaneBlock>),
    /// Runs the first tree, whose routines test a condition, and then the second if it always promoted,
    /// else the third.
    Tested(Box<[Tree; 3]>),
}

#[derive(Clone, Debug)]
pub struct For {
    pub variable: String,
    pub first: AstExpr,
    pub test: AstExpr,
    pub step: AstExpr,
    pub style: Style,
    /// The header to print instead, where a script gave the loop another index.
    pub shown: Option<Box<Header>>,
    pub body: Tree,
}

/// A loop's iterations under another index, which takes the name of the loop's variable.
#[derive(Clone, Debug)]
pub struct Header {
    pub first: AstExpr,
    pub last: AstExpr,
    pub step: i64,
    /// The value of the loop's real variable.
    pub real: AstExpr,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub threads: bool,
    pub cold: bool,
    pub independent: bool,
    pub revisits: bool,
}

/// One instance of a statement, or within a [`LaneBlock`] the first lane's.
#[derive(Clone, Debug)]
pub struct Run {
    pub counters: Vec<AstExpr>,
    pub routine: Rc<Routine>,
}

/// How a statement is run at one leaf of the plan.
#[derive(Debug)]
pub struct Routine {
    pub statement: StatementId,
    /// For each access that has subscripts.
    pub places: BTreeMap<usize, Place>,
    /// The test of each [`Op::Within`](crate::scop::Op::Within), by operation.
    pub tests: BTreeMap<usize, AstExpr>,
    /// Operations whose value is taken from a buffer.
    pub packed: BTreeMap<usize, Place>,
    /// If set, the routine only stores this operation's value there.
    pub fills: Option<(usize, Place)>,
    /// If set, the routine only finds out whether this operation's value is true.
    pub tested: Option<usize>,
    /// A guard that is known to hold.
    pub holding: Option<usize>,
    /// The operation whose chain may have been reordered, and so promises nothing about wrapping.
    pub reordered: Option<usize>,
}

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
    Buffer(usize),
    /// A value for each lane, by a number that is unique in the program.
    Register(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessPattern {
    Still,
    Forwards,
    /// Forwards, and lanes that are not active may be touched too.
    Padded,
    Backwards,
    /// Forwards, over a few values at a time.
    Strided(i64),
    /// Scattered, while it goes forwards from one unrolled lane to the next.
    Across,
    Scattered,
}

/// A register block.
#[derive(Clone, Debug)]
pub struct LaneBlock {
    pub lanes: Vec<LaneShape>,
    /// Whether all lanes are active.
    pub full: AstExpr,
    /// Whether the lane with the numbers `i0`, `i1`, … is.
    pub active: AstExpr,
    /// Elements that stay in registers while the body runs.
    pub promoted: Vec<PromotedElement>,
    pub body: Tree,
}

#[derive(Clone, Debug)]
pub struct LaneShape {
    pub count: i64,
    pub direction: Vec<i64>,
    pub width: Option<i64>,
}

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
    /// In bytes, for each subscript.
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
            Tree::Block(all) => all.iter().collect(),
            Tree::For(each) => vec![&each.body],
            Tree::If(_, then, otherwise) => vec![then, otherwise],
            Tree::Run(_) => vec![],
            Tree::Tested(parts) => parts.iter().collect(),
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
        self.tree.any(&|tree| matches!(tree, Tree::For(each) if each.style.threads))
    }

    pub fn uses_scratch(&self) -> bool {
        self.guard.iter().any(|step| matches!(step, Step::Allocate { .. } | Step::Apart { .. }))
    }
}
