//! The model of a static control part: what runs, in which order, and what it touches.
//!
//! A [`Scop`] knows nothing of LLVM. It names values of the IR only by [`ValueId`].

mod assumption;
mod body;
mod edit;
mod print;
mod reduction;
mod rejection;
#[cfg(any(test, fuzzing))]
pub mod sample;
mod source_names;

pub use assumption::{Assumption, AssumptionKind, Claim, Stride};
pub use body::{Literal, Op, OpClass, Operation, Scalar, ValueId};
pub use reduction::{Associative, reduction, reduction_operator};
pub use rejection::{Reason, Rejection, Rounding};
pub use scoptile_formats::record::Location;

use crate::isl::{self, Ctx, Dim, Map, PwAff, Set};
use crate::scev::{Expr, InvariantId, Parameter};
use std::collections::BTreeMap;
use std::ops::Index;

/// The guard fails for a parameter beyond this, which leaves loop bounds room not to overflow.
pub const PARAMETER_LIMIT: i64 = 1 << 48;

pub const ERRNO_BYTES: i64 = 4;

macro_rules! ids {
    ($($id:ident: $item:ty = $field:ident, $all:ident;)*) => {$(
        #[doc = concat!("A place in [`Scop::", stringify!($field), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $id(pub usize);

        impl Index<$id> for Scop {
            type Output = $item;
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0]
            }
        }

        impl Scop {
            pub fn $all(&self) -> impl Iterator<Item = $id> + Clone + use<> {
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
    /// What is known about the parameters.
    pub context: Set,
    /// What must hold besides, for the model to be true.
    pub assumptions: Vec<Assumption>,
    /// Arrays that the model takes to be apart, though the IR does not prove it.
    pub may_overlap: Vec<(ArrayId, ArrayId)>,
    /// Local arrays that nothing reads once the SCoP has ended.
    pub dead_afterwards: Vec<ArrayId>,
    /// Arrays that the model takes not to hold the `errno` which its calls set.
    pub may_hold_errno: Vec<ArrayId>,
    /// Where calls may set `errno` to different values: for each, the place in the source of every loop
    /// around it, and then its own.
    pub errno_order: BTreeMap<ValueId, Vec<i64>>,
    /// Last, so that it outlives the objects above.
    pub ctx: Ctx,
}

/// A value that the SCoP uses and never changes.
#[derive(Clone, Debug, Default)]
pub struct Invariant {
    pub source_name: Option<String>,
    /// Empty for a value from outside. Otherwise the SCoP computes it, from these.
    pub operands: Vec<InvariantId>,
    /// For a load or a division that may trap.
    pub risk: Option<Risk>,
    /// Set for the length that all rows of a table are assumed to have.
    pub length: Option<RowLength>,
}

/// Where to read the lengths of rows. Their table is the invariant's first operand.
#[derive(Clone, Debug)]
pub struct RowLength {
    pub width: u32,
    /// The offset in bytes of the first length that the original reads.
    pub first: Expr,
    /// If that is the address of the row's end: how many bytes on the address of its start is.
    pub start: Option<i64>,
    /// The bytes from one entry to the next.
    pub stride: i64,
}

/// When an invariant that may trap can be computed ahead of the loops.
#[derive(Clone, Debug)]
pub struct Risk {
    /// Parameters for which the original certainly computes it. Any one set will do.
    pub computed: Vec<Set>,
    /// Parameters for which the original may need it.
    pub needed: Set,
    /// Assumptions, by index, without which the original might stop before it gets there.
    pub after: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// The name of the header block.
    pub name: String,
    pub location: Option<Location>,
    pub parent: Option<LoopId>,
    /// The source's own induction variable, over the counters up to this loop's, where it has one.
    pub index: Option<SourceIndex>,
    /// What its own body does in each iteration, and a guard does once.
    pub overhead: Overhead,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overhead {
    /// Bounds checks and their like.
    pub checks: usize,
    /// Loads of bounds and pointers that, for all LLVM knows, the loop overwrites. They keep it scalar.
    pub reloads: usize,
    /// Whether a square root may set `errno`, which a fast version leaves until after its loops.
    pub sets_errno: bool,
}

impl Overhead {
    pub fn keeps_scalar(self) -> bool {
        self.reloads > 0 || self.sets_errno
    }
}

#[derive(Clone, Debug)]
pub struct SourceIndex {
    pub name: Option<String>,
    pub value: PwAff,
}

#[derive(Clone, Debug)]
pub struct Array {
    /// As isl knows it, such as `MemRef_A`.
    pub name: String,
    /// As the user knows it.
    pub source_name: String,
    pub base: Base,
    /// The type of its first access, for printing.
    pub type_name: String,
    /// The size of an element in bytes. An access may cover several.
    pub element: i64,
    /// In bytes, for each dimension that follows those of the base.
    pub strides: Vec<Stride>,
    /// Elements that are read once, ahead of the loops, for an [`Invariant`].
    pub hoisted: Vec<Access>,
}

/// Where an array lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    Pointer(InvariantId),
    /// The first subscript picks a pointer, at `table + offset + stride * subscript`.
    Rows {
        table: InvariantId,
        offset: i64,
        stride: i64,
    },
    /// The first subscript, 0 or 1, picks one of two pointers that the loop swaps.
    Swapped([InvariantId; 2]),
    /// A value of the IR that passes from one statement to another.
    Scalar,
    /// A value of the IR that is used after the SCoP.
    Result(ValueId),
    /// A copy of `of` for each iteration of `loops`, whose counters are the first subscripts.
    Private {
        of: ArrayId,
        loops: Vec<LoopId>,
    },
}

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
    /// The first element touched, also outside the domain. `None` if it depends on data.
    pub subscripts: Option<Vec<PwAff>>,
    /// From each instance that may make the access to the elements it may touch.
    pub relation: Map,
}

#[derive(Clone, Debug)]
pub struct Statement {
    pub name: String,
    pub location: Option<Location>,
    /// From the outermost in. The domain has one counter for each, from 0.
    pub loops: Vec<LoopId>,
    pub domain: Set,
    /// An instance makes its may-write exactly when all arms of some case are taken. Each case
    /// lists its arms in the order in which they are reached.
    pub cases: Vec<Vec<Arm>>,
    pub accesses: Vec<Access>,
    /// Operands come before their users. The last operation is the statement's one effect.
    pub body: Vec<Operation>,
}

/// One way out of a branch on data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arm {
    /// Tells the SCoP's branches apart.
    pub branch: usize,
    /// How many loops are around the branch.
    pub depth: usize,
    /// This is way number `taken` of `ways`.
    pub taken: usize,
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
        matches!(self.base, Base::Scalar | Base::Private { .. })
    }

    pub fn is_in_memory(&self) -> bool {
        matches!(self.base, Base::Pointer(_) | Base::Rows { .. } | Base::Swapped(_))
    }

    /// How many subscripts pick a pointer.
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
        self.loops.iter().zip(&other.loops).take_while(|(own, other)| own == other).count()
    }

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

    pub fn statement_named(&self, name: &str) -> Option<StatementId> {
        self.statement_ids().find(|id| self[*id].name == name)
    }

    pub fn accesses_to(&self, array: ArrayId) -> impl Iterator<Item = (StatementId, &Access)> {
        let all = self
            .statement_ids()
            .flat_map(|id| self[id].accesses.iter().map(move |access| (id, access)));
        all.filter(move |(_, access)| access.array == array)
    }

    pub fn is_written(&self, array: ArrayId) -> bool {
        self.accesses_to(array).any(|(_, access)| access.writes())
    }

    /// Fails where a guard would have to compare an array of which it cannot know the extent.
    pub fn has_bounded_overlaps(&self) -> Result<(), Rejection> {
        for array in self.may_overlap.iter().flat_map(|(first, second)| [*first, *second]) {
            for (id, access) in
                self.accesses_to(array).filter(|(_, each)| each.subscripts.is_none())
            {
                if !access.relation.range().is_bounded()? {
                    let name = self[array].in_words();
                    return Err(Reason::UnboundedArray(name).at(self[id].location.clone()));
                }
            }
        }
        Ok(())
    }

    /// The parameters for which an affine assumption fails.
    pub fn invalid_context(&self) -> Set {
        let avoided = self.assumptions.iter().filter_map(Assumption::avoided);
        avoided.fold(self.context.space().empty(), |all, set| all.union(set)).coalesce()
    }

    /// The parameters for which the affine assumptions hold, or a convex superset of them.
    pub fn valid_context(&self) -> isl::Result<Set> {
        // The limits of types slow isl down wherever they go. Those near 2^63 tell nothing useful, and
        // the others only simplify statements that have such numbers themselves.
        let moderate = self.has_large_numbers()?.then(|| self.moderate_context());
        let mut valid = match moderate {
            Some(_) => self.context.gist(&self.moderate_parameters()),
            None => self.context.without_large_bounds()?,
        };
        for avoided in self.assumptions.iter().filter_map(Assumption::avoided) {
            for piece in avoided.pieces()?.iter().map(|piece| piece.to_set()) {
                let is_far = match &moderate {
                    Some(moderate) => piece.is_disjoint(moderate)?,
                    None => piece.has_large_numbers()?,
                };
                if is_far {
                    continue;
                }
                // Only a half-space can be cut off, and finding that out from the rest costs far more.
                let cut = piece.gist(&valid);
                let bounds = cut.pieces()?.first().map(|own| own.constraints()).transpose()?;
                if bounds.flatten().is_none_or(|bounds| bounds.len() <= 1) {
                    let narrower = valid.subtract(&cut).coalesce();
                    valid = if narrower.piece_count()? <= 1 { narrower } else { valid };
                }
            }
        }
        Ok(valid)
    }

    /// Whether a statement depends on where an index wraps, or on some other large number.
    fn has_large_numbers(&self) -> isl::Result<bool> {
        let mut sets = self.statements.iter().flat_map(|statement| {
            let tests = statement.body.iter().filter_map(|operation| match &operation.op {
                Op::Within(set) => Some(set.clone()),
                _ => None,
            });
            let accesses = statement.accesses.iter().map(|access| access.relation.wrap());
            [statement.domain.clone()].into_iter().chain(tests).chain(accesses)
        });
        sets.try_fold(false, |found, set| Ok(found || set.has_large_numbers()?))
    }

    /// The context, with no parameter beyond [`PARAMETER_LIMIT`].
    pub fn moderate_context(&self) -> Set {
        self.context.intersect(&self.moderate_parameters())
    }

    fn moderate_parameters(&self) -> Set {
        let (everything, limit) = (self.ctx.everything(), self.ctx.val(PARAMETER_LIMIT));
        self.parameters.iter().fold(self.context.space().universe(), |known, parameter| {
            let value = everything.parameter(&self.ctx.id(&parameter.name));
            known
                .intersect(&value.add_constant(&limit).nonnegative())
                .intersect(&value.neg().add_constant(&limit).nonnegative())
        })
    }

    /// What is assumed by the assumption that rules out the last parameters for which a loop runs.
    pub fn first_failing_assumption(&self) -> isl::Result<&'static str> {
        let looping = self.statements.iter().filter(|statement| statement.depth() > 0);
        let mut left = looping
            .fold(self.context.space().empty(), |all, statement| {
                all.union(&statement.domain.params())
            })
            .intersect(&self.context);
        for assumption in &self.assumptions {
            left = assumption
                .avoided()
                .map_or(left.clone(), |avoided| left.subtract(avoided).coalesce());
            if left.is_empty()? {
                return Ok(assumption.kind.reason());
            }
        }
        Ok("the loops run")
    }

    /// The source order, as a map from the statement's instances to points in time.
    pub fn source_schedule(&self, id: StatementId) -> Map {
        let statement = &self[id];
        let universe = statement.domain.space().universe();
        let constant = |value: usize| universe.constant(&self.ctx.val(value as i64));
        let mut time = vec![];
        // Each level has a place among its siblings, where there are any, and then a counter.
        for depth in 0..=statement.depth() {
            let inside = |other: &StatementId| self[*other].shared_depth(statement) >= depth;
            let child = |other: StatementId| self[other].loops.get(depth).ok_or(other);
            let mut children: Vec<_> = self.statement_ids().filter(inside).map(child).collect();
            children.dedup();
            if children.len() > 1 {
                time.push(constant(
                    children.iter().take_while(|other| **other != child(id)).count(),
                ));
            }
            time.extend((depth < statement.depth()).then(|| statement.counter(depth)));
        }
        universe.map_by(&time)
    }

    /// [`Scop::source_schedule`] for every statement, padded with zeros to one length.
    pub fn source_schedules(&self) -> isl::Result<Vec<Map>> {
        let maps: Vec<Map> = self.statement_ids().map(|id| self.source_schedule(id)).collect();
        let lengths = maps.iter().map(|map| map.dim(Dim::Out)).collect::<isl::Result<Vec<_>>>()?;
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let pad = |(map, length): (Map, &usize)| {
            let universe = map.domain();
            let zeros = vec![universe.constant(&self.ctx.val(0)); longest - length];
            map.flat_range_product(&universe.map_by(&zeros))
        };
        Ok(maps.into_iter().zip(&lengths).map(pad).collect())
    }
}
