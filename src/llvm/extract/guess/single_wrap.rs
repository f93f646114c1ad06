//! Guesses that a remainder in a subscript wraps round its dimension at most twice, as with periodic borders.
//!
//! ```text
//! a[(i + 1) % n]  =>  a[i + 1 < n ? i + 1 : i + 1 - n], assuming 0 <= i + 1 < 3 * n
//! ```

use super::Guess;
use crate::llvm::bindings::{Block, Opcode, Value};
use crate::llvm::extract::Extractor;
use crate::llvm::extract::expressions::ExprReader;
use crate::scev::{Class, Condition, Division, Expr, Invalid, Kind};
use itertools::Itertools;

pub(super) struct SingleWrap;

impl Guess for SingleWrap {
    fn name(&self) -> &'static str {
        "single wrap"
    }

    fn opaque_value(
        &self,
        reader: &mut ExprReader,
        value: Value,
        width: u32,
    ) -> Option<Result<Expr, Invalid>> {
        if !value.is(Opcode::LLVMSRem) {
            return None;
        }
        let operands = reader
            .value(value.operand(0))
            .and_then(|index| Ok((index, reader.value(value.operand(1))?)));
        let remainder = |(index, size): (Expr, Expr)| {
            let multiple = reader.wrapped_by(&index, &size, true)?;
            Some(index.plus(multiple.times(Expr::constant(width, -1))))
        };
        operands.map(remainder).transpose()
    }

    /// ScalarEvolution writes an unsigned remainder as `index - index / size * size`.
    fn product(&self, reader: &mut ExprReader, factors: &[Expr]) -> Option<Vec<Expr>> {
        (0..factors.len()).cartesian_product(0..factors.len()).find_map(|(quotient, size)| {
            let Kind::Divide(Division::UnsignedQuotient, index, divisor) = &*factors[quotient].kind
            else {
                return None;
            };
            let multiple =
                (*divisor == factors[size]).then(|| reader.wrapped_by(index, divisor, false))??;
            let mut factors = factors.to_vec();
            factors[quotient] = multiple;
            factors.remove(size);
            Some(factors)
        })
    }
}

impl ExprReader<'_, '_> {
    /// The multiple of `size` that a remainder takes off `index`, where a subscript wraps round the
    /// end of a dimension. The index is taken to be less than three times the size.
    fn wrapped_by(&mut self, index: &Expr, size: &Expr, signed: bool) -> Option<Expr> {
        let wraps = self.is_subscript
            && index.class() == Ok(Class::Affine)
            && size.class() == Ok(Class::Parameter)
            && self.extractor.bounds_loops(size, self.at);
        let multiple = |count| size.clone().times(Expr::constant(size.width, count));
        let below = |count| Condition::SignedLess(index.clone(), multiple(count));
        let near = match signed {
            true => Condition::SignedLess(multiple(-1), index.clone()),
            false => below(0).negated(),
        };
        let positive = Condition::SignedLess(multiple(0), size.clone());
        wraps.then(|| self.suppose(&near.and(below(3)).and(positive)))?.ok()?;
        let choose = |rest, count| {
            Expr::new(size.width, Kind::Select(below(count + 1), multiple(count), rest))
        };
        Some([1, 0].into_iter().fold(multiple(2), choose))
    }
}

impl Extractor<'_> {
    /// Whether every invariant in `size` also occurs in the bounds of the loops around `block`. If
    /// so, `size` is probably the length of a dimension.
    fn bounds_loops(&self, size: &Expr, block: Block) -> bool {
        let names =
            self.domains.blocks.get(&block).and_then(|facts| facts.domain.parameter_names().ok());
        let names = names.unwrap_or_default();
        let bounding =
            self.translator.parameters.iter().filter(|parameter| names.contains(&parameter.name));
        let bounding = bounding.flat_map(|parameter| parameter.expr.invariants()).collect_vec();
        size.invariants().iter().all(|id| bounding.contains(id))
    }
}
