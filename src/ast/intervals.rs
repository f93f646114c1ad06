//! The guard's interval arithmetic, which finds the bytes that a subscript from data may reach.

use super::Step;
use super::checks::WORTHWHILE;
use super::guard::Guard;
use crate::isl::expr::{plain_condition, projection, tight_bounds};
use crate::isl::{AstExpr, AstOp, Set};
use crate::scev::signed_range;
use crate::scop::{Access, Combination, DataOffset, Interval, Reason, Rejection};

/// The least and the greatest value.
pub(super) type Range = (AstExpr, AstExpr);

impl Guard<'_> {
    /// The offsets of the first byte that the access may touch, and of the one after its last.
    pub(super) fn data_range(&mut self, access: &DataOffset) -> Result<Range, Rejection> {
        let (least, most) = self.interval(&access.offset, &access.domain)?;
        Ok((least, most + access.bytes.into()))
    }

    fn interval(&mut self, interval: &Interval, domain: &Set) -> Result<Range, Rejection> {
        let (least, most) = match interval {
            Interval::Fixed(value) => {
                let value = self.stride(value)?;
                (value.clone(), value)
            }
            Interval::Counter(depth) => tight_bounds(&projection(domain, *depth)?, &self.known)?
                .ok_or(Reason::TooComplex)?,
            Interval::Between(least, most) => (AstExpr::Int(*least), AstExpr::Int(*most)),
            Interval::Table(access) => self.scan(access)?,
            Interval::Signed(width, inner) => {
                wrapped(self.interval(inner, domain)?, signed_range(*width))
            }
            Interval::Unsigned(width, inner) => {
                wrapped(self.interval(inner, domain)?, (0, (1 << (*width).min(63)) - 1))
            }
            Interval::Quotient(inner, divisor) => {
                let (least, most) = self.interval(inner, domain)?;
                [least, most].map(|end| end.with(AstOp::FloorDiv, AstExpr::Int(*divisor))).into()
            }
            Interval::Binary(how, operands) => combined(
                *how,
                self.interval(&operands[0], domain)?,
                self.interval(&operands[1], domain)?,
            ),
        };
        Ok((self.named(least)?, self.named(most)?))
    }

    /// The least and the greatest of the integers that `access` reads.
    fn scan(&mut self, access: &Access) -> Result<Range, Rejection> {
        let elements = access.relation.range();
        for (known, range) in &self.scanned {
            if known.0 == access.array && known.1.is_equal(&elements)? {
                return Ok(range.clone());
            }
        }
        // If nothing is read, the bounds mean nothing. The nest then has little to gain.
        self.require(WORTHWHILE, plain_condition(&elements.params(), &self.known)?)?;
        let array = &self.scop[access.array];
        let (start, end) =
            self.extent(access.array, std::iter::once(access))?.ok_or(Reason::TooComplex)?.bytes;
        let names = ["least", "greatest"].map(|end| format!("table.{}.{end}", self.steps.len()));
        let range: Range = names.clone().map(AstExpr::Name).into();
        let (table, element) = (array.base.pointers()[0], array.element_bytes);
        self.steps.push(Step::Scan { names, table, start, end, element });
        self.scanned.push(((access.array, elements), range.clone()));
        Ok(range)
    }
}

/// The range of a value that wraps into `low..=high`. If it may wrap at all, it may be anything.
fn wrapped((least, most): Range, (low, high): (i128, i128)) -> Range {
    let fits = AstExpr::all([
        AstExpr::Int(low).at_most(least.clone()),
        most.clone().at_most(AstExpr::Int(high)),
    ]);
    let or = |end: AstExpr, limit: i128| match fits {
        AstExpr::Int(0) => AstExpr::Int(limit),
        AstExpr::Int(_) => end,
        _ => AstExpr::Op(AstOp::Select, vec![fits.clone(), end, AstExpr::Int(limit)]),
    };
    (or(least, low), or(most, high))
}

fn combined(how: Combination, first: Range, second: Range) -> Range {
    let (lower, upper) = match how {
        Combination::Sum => (AstOp::Add, AstOp::Add),
        Combination::Min => (AstOp::Min, AstOp::Min),
        Combination::Max => (AstOp::Max, AstOp::Max),
        Combination::Either => (AstOp::Min, AstOp::Max),
        Combination::Product => {
            let scaled = |factor: &AstExpr| {
                let [low, high] = [&first.0, &first.1].map(|end| end.clone() * factor.clone());
                (low.clone().with(AstOp::Min, high.clone()), low.with(AstOp::Max, high))
            };
            return combined(Combination::Either, scaled(&second.0), scaled(&second.1));
        }
    };
    (first.0.with(lower, second.0), first.1.with(upper, second.1))
}
