//! The polyhedral model of a static control part (SCoP): what runs, in which order, and what it
//! touches.
//!
//! A SCoP is a run of loop nests whose bounds and subscripts are affine functions of the loop
//! counters and of *parameters*, which are values that stay fixed while it runs.
//!
//! ```text
//! for (i = 1; i <= n; i++)      domain    [n] -> { S[c] : 0 <= c < n }
//!     A[i] = B[i - 1];          read      S[c] -> B[c]
//!                               write     S[c] -> A[c + 1]
//!                               schedule  S[c] -> [c]
//! ```
//!
//! A loop's *counter* always starts at 0 and steps by 1, whatever the source's index does. An
//! *instance* is one execution of a statement, such as `S[3]`. The model is true for all parameters
//! that meet its [`Assumption`]s, which a run-time guard checks.
//!
//! A [`Scop`] knows nothing of LLVM. It names values of the IR only by [`ValueId`].

mod assumption;
mod body;
mod context;
mod data_offset;
mod edit;
mod observed;
mod print;
mod reduction;
mod rejection;
#[cfg(any(test, fuzzing))]
pub mod sample;
mod skipping;
mod source_names;
mod source_order;
mod summary;
#[cfg(test)]
mod tests;

pub use assumption::{Assumption, AssumptionKind, Claim, Stride};
pub use body::{Literal, Op, OpClass, Operation, Scalar, ValueId};
pub use data_offset::{Combination, DataOffset, Interval};
pub use observed::{Observed, ObservedCalls};
pub use reduction::{Associative, reduction, reduction_operator, scalar_reduction};
pub use rejection::{Reason, Rejection, Rounding};
pub use scoptile_formats::record::Location;
pub use skipping::are_skipped_together;
pub use summary::{Reach, Spread, Summary, Work, WorkKind};

use crate::isl::{Ctx, Dim, Map, PwAff, Set};
use crate::scev::{Expr, InvariantId, Parameter};
use std::collections::BTreeMap;
use std::ops::Index;

/// The guard fails if the magnitude of a parameter exceeds this. That leaves loop bounds enough
/// room not to overflow 64 bits.
pub const PARAMETER_LIMIT: i64 = 1 << 48;

/// The size of `errno`, which is a C `int`.
pub const ERRNO_BYTES: i64 = 4;

/// Declares for each list of a [`Scop`] a typed index, `scop[id]`, and an iterator over all ids.
macro_rules! ids {
    ($($id:ident: $item:ty = $field:ident, $ids:ident;)*) => {$(
        #[doc = concat!("An index into [`Scop::", stringify!($field), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $id(pub usize);

        impl Index<$id> for Scop {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0]
            }
        }

        impl Scop {
            pub fn $ids(&self) -> impl Iterator<Item = $id> + Clone + use<> {
                (0..self.$field.len()).map($id)
            }
        }
    )*};
}
ids! {
    StatementId: Statement = statements, statement_ids;
    ArrayId: Array = arrays, array_ids;
    LoopId: Loop = loops, loop_ids;
}

/// The model of one region of a function.
#[derive(Clone, Debug)]
pub struct Scop {
    pub function: String,
    /// The names of the first block and of the block after the last.
    pub region: (String, String),
    pub location: Option<Location>,
    pub parameters: Vec<Parameter>,
    /// Indexed by [`InvariantId`].
    pub invariants: Vec<Invariant>,
    pub arrays: Vec<Array>,
    pub loops: Vec<Loop>,
    /// In source order.
    pub statements: Vec<Statement>,
    /// The parameter values that can occur at all, such as the ranges of their types.
    pub context: Set,
    /// What must hold, beyond the context, for the model to be true. The guard checks these.
    pub assumptions: Vec<Assumption>,
    /// Pairs of arrays that the model treats as disjoint, though the IR does not prove it.
    pub may_overlap: Vec<(ArrayId, ArrayId)>,
    /// Local arrays that nothing reads once the SCoP has ended.
    pub dead_afterwards: Vec<ArrayId>,
    /// Those of them whose contents before the SCoP do not matter either. That depends on the context, so it is
    /// known only in the SCoP of a plan.
    pub transient: Vec<ArrayId>,
    /// The scalars that hand costly terms to an ordered chain. They are worth a buffer, so that the terms of a
    /// tile can be computed first.
    pub terms_of_chains: Vec<ArrayId>,
    /// Arrays that might contain the `errno` which the SCoP's calls set. The model assumes that
    /// they do not.
    pub may_hold_errno: Vec<ArrayId>,
    /// Empty unless calls may set `errno` to different values, so that it matters which comes last.
    /// For each such call, it holds the position in the source of every loop around the call, and
    /// then that of the call itself.
    pub errno_order: BTreeMap<ValueId, Vec<i64>>,
    /// Instructions that have the same number here give equal results for equal operands. It is empty unless a
    /// statement has a condition.
    pub operators: BTreeMap<ValueId, usize>,
    /// What JSCoP files list beside the accesses. Empty in a model that only the optimiser sees.
    pub scalar_inputs: Vec<ScalarInput>,
    /// Set if the statements only summarise their blocks.
    pub summary: Option<Summary>,
    pub observed: Observed,
    /// Fields are dropped in order, so the context comes last to outlive the isl objects above.
    pub ctx: Ctx,
}

/// A statement's use of a floating-point value from outside, which Polly counts as a read of a scalar.
#[derive(Clone, Debug)]
pub struct ScalarInput {
    pub statement: String,
    /// The name that the value would have as an array.
    pub name: String,
    /// How many of the statement's accesses come before the first use.
    pub after: usize,
}

/// A value that the SCoP uses and never changes.
#[derive(Clone, Debug, Default)]
pub struct Invariant {
    pub source_name: Option<String>,
    /// The invariants from which the SCoP computes this one. Empty for a value from outside.
    pub operands: Vec<InvariantId>,
    /// For a value that is loaded from a field of a struct: the field's offset in bytes.
    pub field: Option<i128>,
    /// Whether it is a call that may set `errno`. The model assumes that it does not.
    pub may_set_errno: bool,
    /// Whether it is the truth value `false`.
    pub is_false: bool,
    /// Set for a load or a division that may trap.
    pub risk: Option<HoistCondition>,
    /// Set for the length that all rows of a table are assumed to have.
    pub length: Option<RowLength>,
}

/// Where to read the lengths of the rows of a table, such as a vector of vectors. The table is the
/// invariant's first operand.
#[derive(Clone, Debug)]
pub struct RowLength {
    /// The width of a length in bits.
    pub width: u32,
    /// The offset in the table, in bytes, of the first length that the original code reads.
    pub first: Expr,
    /// Set if the table holds a pointer to the row's end in place of a length, as `std::vector`
    /// does. The pointer to the row's start then lies this many bytes from it, and the length is
    /// their difference.
    pub start: Option<i64>,
    /// The distance in bytes from one entry of the table to the next.
    pub stride: i64,
}

/// Tells when the guard can safely compute an invariant that may trap, ahead of the loops.
#[derive(Clone, Debug)]
pub struct HoistCondition {
    /// The original code certainly computes it if the parameters lie in any one of these sets.
    pub computed: Vec<Set>,
    /// The parameters for which the original code may need it.
    pub needed: Set,
    /// Indices of the assumptions that must be checked first. If one fails, the original code might
    /// stop before it computes the invariant.
    pub after: Vec<usize>,
}

/// A loop of the source.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The name of the header block.
    pub name: String,
    pub location: Option<Location>,
    pub parent: Option<LoopId>,
    /// The source's own induction variable, if the loop has one.
    pub index: Option<SourceIndex>,
    /// What the source loop repeats in each iteration, and a fast version does not.
    pub overhead: Overhead,
}

/// Work that the source loop's own body does in each iteration, and a fast version only once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overhead {
    /// The number of bounds checks and similar tests.
    pub checks: usize,
    /// The number of bounds and pointers that are loaded again, because LLVM cannot rule out that
    /// the loop overwrites them.
    pub reloads: usize,
    /// Whether a square root may set `errno`. A fast version sets it once, after its loops.
    pub sets_errno: bool,
    /// The number of calls on operands that never change, which are repeated since they may set `errno`.
    pub calls: usize,
    /// The number of loads whose subscript data chooses from two. A fast version loads from both places.
    pub chosen_loads: usize,
    /// Whether the source has one loop in place of this one and the one around it, and works out the column.
    pub finds_column: bool,
    /// Whether a subscript from data keeps LLVM from testing two arrays for overlap.
    pub has_untested_overlap: bool,
    /// Whether only the model knows its trip count, so that LLVM does not unroll it.
    pub has_assumed_length: bool,
}

impl Overhead {
    /// Whether this work keeps LLVM from vectorising the source loop.
    pub fn keeps_scalar(self) -> bool {
        self.reloads + self.calls + self.chosen_loads > 0
            || self.sets_errno
            || self.finds_column
            || self.has_untested_overlap
    }
}

/// An induction variable of the source, such as the `i` of `for (i = 2; i < n; i += 3)`.
#[derive(Clone, Debug)]
pub struct SourceIndex {
    pub name: Option<String>,
    /// Its value as a function of the counters up to its own loop's, such as `2 + 3 * c`.
    pub value: PwAff,
}

/// Anything that statements read or write. A scalar variable is an array of no dimensions.
#[derive(Clone, Debug)]
pub struct Array {
    /// Its name in isl's sets and maps, such as `MemRef_A`.
    pub name: String,
    /// Its name in the source as scripts know it, or failing that in the IR.
    pub source_name: String,
    /// The variable or member that debug information declares where its accesses lie, such as `grid%cells`.
    pub declared_name: Option<String>,
    pub base: Base,
    /// The type of its first access, for printing.
    pub type_name: String,
    /// The size of an element in bytes. An access may cover several.
    pub element_bytes: i64,
    /// The stride in bytes of each dimension, from the outermost in. Subscripts that the [`Base`]
    /// uses, such as the one that picks a row pointer, have no stride here.
    pub strides: Vec<Stride>,
    /// Elements that are read once, ahead of the loops, for an [`Invariant`].
    pub hoisted: Vec<Access>,
    /// Bounds for all its accesses that have no subscripts, or for none.
    pub data_offsets: Vec<DataOffset>,
    /// Each element lies at the address that its subscripts give, with these low bits flipped.
    pub flipped_bits: i64,
}

/// Where an array lives.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// One block of memory, at this address.
    Pointer(InvariantId),
    /// The first subscript picks a pointer, at `table + offset + stride * subscript`.
    Rows { table: InvariantId, offset: i64, stride: i64 },
    /// The first subscript, 0 or 1, picks one of two pointers that the loop swaps.
    Swapped([InvariantId; 2]),
    /// A value of the IR that passes from one statement to another.
    Scalar,
    /// A value of the IR that is used after the SCoP.
    Result(ValueId),
    /// A copy of `of` for each iteration of `loops`, whose counters are the first subscripts.
    Private { of: ArrayId, loops: Vec<LoopId> },
    /// An array that a plan adds. A dimension without a size is as long as the accesses need.
    Buffer { sizes: Vec<Option<i32>> },
}

/// A `MustWrite` certainly overwrites its elements. A `MayWrite` might leave them as they are,
/// because its condition or its subscript depends on data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    MustWrite,
    MayWrite,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub array: ArrayId,
    pub kind: AccessKind,
    /// The subscripts of the first element touched, as functions of the counters that are also
    /// defined outside the statement's domain. `None` if they depend on data.
    pub subscripts: Option<Vec<PwAff>>,
    /// Maps each instance that may make the access to the elements that it may touch.
    pub relation: Map,
    /// Whether the source makes it in front of the statement's innermost loop, as the load in
    /// `t = a[k]; for (i…) a[i] += t`. It serves only to price the source.
    pub is_hoisted: bool,
}

/// One effect, usually a store, together with all that its value is computed from.
#[derive(Clone, Debug)]
pub struct Statement {
    pub name: String,
    pub location: Option<Location>,
    /// The loops around it, from the outermost in.
    pub loops: Vec<LoopId>,
    /// Its instances. The set has one dimension for each loop: the counter, which starts at 0.
    pub domain: Set,
    /// The paths through branches on data that lead to the statement. An instance makes its
    /// may-write exactly when all arms of some case are taken. Each case lists its arms in the
    /// order in which they are reached. Under `if (a || b)` the cases are `[a]` and `[!a, b]`.
    pub cases: Vec<Vec<Arm>>,
    pub accesses: Vec<Access>,
    /// Operands come before their users. The last operation is the statement's one effect.
    pub body: Vec<Operation>,
}

/// One way out of a branch on data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arm {
    /// A number that identifies the branch within the SCoP.
    pub branch: usize,
    /// How many loops are around the branch.
    pub depth: usize,
    /// Which of the branch's successors this arm leads to, counted from 0.
    pub taken: usize,
    /// How many successors the branch has.
    pub ways: usize,
}

impl Access {
    pub fn writes(&self) -> bool {
        self.kind != AccessKind::Read
    }
}

impl Base {
    /// The invariants that its addresses start from.
    pub fn pointers(&self) -> Vec<InvariantId> {
        match *self {
            Base::Pointer(id) | Base::Rows { table: id, .. } => vec![id],
            Base::Swapped(both) => both.to_vec(),
            _ => vec![],
        }
    }
}

impl Array {
    /// Whether the array exists only in the model, so that generated code may keep it anywhere.
    pub fn is_temporary(&self) -> bool {
        matches!(self.base, Base::Scalar | Base::Private { .. } | Base::Buffer { .. })
    }

    /// The dimensions whose size is declared, each with its last subscript. They start at 0.
    pub fn declared_ends(&self) -> impl Iterator<Item = (usize, i32)> {
        let sizes = if let Base::Buffer { sizes } = &self.base { &sizes[..] } else { &[] };
        sizes.iter().enumerate().filter_map(|(dimension, size)| Some((dimension, (*size)? - 1)))
    }

    /// Those of `elements` that lie within the declared sizes.
    pub fn within_sizes(&self, elements: &Set) -> Set {
        self.declared_ends().fold(elements.clone(), |inside, (dimension, last)| {
            inside.lower_bound(Dim::Out, dimension, 0).upper_bound(Dim::Out, dimension, last)
        })
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.base, Base::Pointer(_) | Base::Rows { .. } | Base::Swapped(_))
    }

    /// How many leading subscripts pick a pointer rather than an offset: 0 or 1.
    pub fn pointer_subscripts(&self) -> usize {
        usize::from(matches!(self.base, Base::Rows { .. } | Base::Swapped(_)))
    }
}

impl Statement {
    pub fn depth(&self) -> usize {
        self.loops.len()
    }

    /// How many loops are around both statements.
    pub fn shared_depth(&self, other: &Statement) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(left, right)| left == right).count()
    }

    /// The counter of the loop at `depth`, as a function of the instance.
    pub fn counter(&self, depth: usize) -> PwAff {
        self.domain.space().variable(depth)
    }

    /// The depth of the outermost loop that a branch on data may skip as a whole.
    pub fn skipped_from(&self) -> Option<usize> {
        self.cases.iter().flatten().map(|arm| arm.depth).min().filter(|depth| *depth < self.depth())
    }

    pub fn write(&self) -> Option<&Access> {
        self.accesses.iter().find(|access| access.writes())
    }
}

impl Scop {
    pub fn depth(&self) -> usize {
        self.statements.iter().map(Statement::depth).max().unwrap_or(0)
    }

    /// Whether the statement has a call whose place in the source's order decides `errno`.
    pub fn orders_errno(&self, id: StatementId) -> bool {
        !self.errno_order.is_empty() && self[id].may_set_errno()
    }

    pub fn statement_named(&self, name: &str) -> Option<StatementId> {
        self.statement_ids().find(|id| self[*id].name == name)
    }

    pub fn accesses_to(&self, array: ArrayId) -> impl Iterator<Item = (StatementId, &Access)> {
        let accesses = self
            .statement_ids()
            .flat_map(|id| self[id].accesses.iter().map(move |access| (id, access)));
        accesses.filter(move |(_, access)| access.array == array)
    }

    /// Whether the array is a private copy of one of the [`Scop::terms_of_chains`].
    pub fn holds_terms_of_chain(&self, array: ArrayId) -> bool {
        matches!(&self[array].base, Base::Private { of, .. } if self.terms_of_chains.contains(of))
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accesses_to(array).any(|(_, access)| access.writes())
    }

    /// Fails if an array that may overlap another is accessed by an unbounded subscript, as in
    /// `A[index[i]]`. The guard could not know which range of addresses to compare.
    pub fn check_bounded_overlaps(&self) -> Result<(), Rejection> {
        for array in self.may_overlap.iter().flat_map(|(first, second)| [*first, *second]) {
            for (id, access) in
                self.accesses_to(array).filter(|(_, access)| access.subscripts.is_none())
            {
                if self[array].data_offsets.is_empty() && !access.relation.range().is_bounded()? {
                    let name = self[array].name_for_message();
                    let reason = match self[id].has_subscript_from_data(array) {
                        true => Reason::UnboundedArray(name),
                        false => Reason::NonAffineSubscript(name),
                    };
                    return Err(reason.at(self[id].location.clone()));
                }
            }
        }
        Ok(())
    }
}
