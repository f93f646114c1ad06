//! Bounds for an offset that depends on data, so that the guard can test its array for overlap.
//!
//! ```text
//! u[up[y] * width + x]    =>    Sum(Product(Table(up), Fixed(width)), Counter(1))
//! ```
//!
//! The guard evaluates such a tree by interval arithmetic. The dependences still take the access to touch any
//! element.

use super::{Access, Stride};
use crate::isl::Set;

/// A value that may lie this far from zero bounds no array that is worth a test.
const LARGEST_BOUND: i128 = 1 << 20;

/// Where one access with a subscript from data may lie.
#[derive(Clone, Debug)]
pub struct DataOffset {
    /// In bytes, from the array's base.
    pub offset: Interval,
    /// How many bytes the access covers.
    pub bytes: i64,
    /// The iterations in which it may be made.
    pub domain: Set,
}

/// An expression whose leaves are ranges of integers.
#[derive(Clone, Debug)]
pub enum Interval {
    Fixed(Stride),
    /// The counter of the loop at this depth.
    Counter(usize),
    Between(i128, i128),
    /// The signed integers that this access reads. The guard scans them.
    Table(Access),
    Binary(Combination, Box<[Interval; 2]>),
    /// The value modulo `2^width`, read as a signed number.
    Signed(u32, Box<Interval>),
    /// The same, read as an unsigned number.
    Unsigned(u32, Box<Interval>),
    /// The quotient by a positive constant, rounded down.
    Quotient(Box<Interval>, i128),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combination {
    Sum,
    Product,
    Min,
    Max,
    /// Data chooses one of the two.
    Either,
}

impl Interval {
    #[must_use]
    pub fn with(self, how: Combination, other: Interval) -> Interval {
        Interval::Binary(how, Box::new([self, other]))
    }

    /// Whether it is likely to be narrower than its type.
    pub fn is_bounded(&self) -> bool {
        self.has_bounds() == (true, true)
    }

    /// Whether it has a useful lower bound, and an upper one.
    fn has_bounds(&self) -> (bool, bool) {
        match self {
            Interval::Fixed(_) | Interval::Counter(_) | Interval::Table(_) => (true, true),
            Interval::Between(least, most) => (*least > -LARGEST_BOUND, *most < LARGEST_BOUND),
            Interval::Signed(width, inner) | Interval::Unsigned(width, inner) => {
                let is_narrow = inner.is_bounded() || *width <= LARGEST_BOUND.ilog2();
                (is_narrow || matches!(self, Interval::Unsigned(..)), is_narrow)
            }
            Interval::Quotient(inner, _) => inner.has_bounds(),
            Interval::Binary(how, operands) => {
                let [first, second] = operands.each_ref().map(Interval::has_bounds);
                let (below, above) = (first.0 && second.0, first.1 && second.1);
                match how {
                    Combination::Sum | Combination::Either => (below, above),
                    Combination::Product => (below && above, below && above),
                    Combination::Min => (below, first.1 || second.1),
                    Combination::Max => (first.0 || second.0, above),
                }
            }
        }
    }

    /// The accesses whose elements the guard has to scan.
    pub fn tables(&self) -> Vec<&Access> {
        match self {
            Interval::Table(access) => vec![access],
            Interval::Binary(_, operands) => operands.iter().flat_map(Interval::tables).collect(),
            Interval::Signed(_, inner)
            | Interval::Unsigned(_, inner)
            | Interval::Quotient(inner, _) => inner.tables(),
            Interval::Fixed(_) | Interval::Counter(_) | Interval::Between(..) => vec![],
        }
    }
}
