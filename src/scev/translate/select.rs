//! Translates a choice between two values. In a flat subscript, each dimension gets a choice of its own:
//!
//! ```text
//! y == 0 ? at : at - n,  where at = n * y + x    =>    n * (y + (y == 0 ? 0 : -1)) + x
//! ```

use super::{Products, Translator};
use crate::scev::{Atom, Condition, Expr, Invalid, Polynomial};
use itertools::Itertools;
use std::collections::BTreeMap;

impl Translator {
    /// Notes the stride of each counter in `offset`, for the choices inside it.
    pub(super) fn note_strides(&mut self, offset: &Expr) {
        if self.chooses_by_dimension && self.products == Products::Expanded && offset.has_select() {
            let before = self.requirements.len();
            let value = self.exact(&offset.without_selects());
            self.counter_strides = value.unwrap_or_default().strides();
            self.requirements.truncate(before);
        }
    }

    /// The exact value of `whole`, which is `condition ? then : otherwise`.
    pub(super) fn select(
        &mut self,
        whole: &Expr,
        condition: &Condition,
        then: &Expr,
        otherwise: &Expr,
    ) -> Result<Polynomial, Invalid> {
        let depth = Self::depth_of(whole);
        let taken = self.holds(condition, depth)?;
        let (then, otherwise) = (self.exact(then)?, self.exact(otherwise)?);
        let parts = self.by_strides(condition, depth, then.sub(&otherwise)?)?;
        let choose = |this: &mut Self, then: &Polynomial, otherwise: &Polynomial| {
            let then = this.affine(then, depth)?.intersect_domain(&taken);
            let otherwise = this.affine(otherwise, depth)?.intersect_domain(&taken.complement());
            this.function_atom(then.union_add(&otherwise))
        };
        if otherwise.has_constant_strides() && parts.keys().all(|stride| stride.degree() == 0) {
            return choose(self, &then, &otherwise);
        }
        parts.iter().try_fold(otherwise, |sum, (stride, steps)| {
            sum.add(&stride.mul(&choose(self, steps, &Polynomial::default())?)?)
        })
    }

    /// Writes `difference` as a sum of strides times affine factors, and returns the factor of each stride.
    ///
    /// A difference of `n` may mean the next row, or the other end of this one. It is put in the dimension
    /// whose counter the condition tests. Either reading gives the same value.
    fn by_strides(
        &self,
        condition: &Condition,
        depth: usize,
        mut difference: Polynomial,
    ) -> Result<BTreeMap<Polynomial, Polynomial>, Invalid> {
        let mut parts = BTreeMap::<Polynomial, Polynomial>::new();
        let is_tested = |at: &usize| condition.operands().iter().any(|side| side.uses_counter(*at));
        let tested = (0..depth).filter(is_tested).exactly_one().ok();
        if let Some(stride) = tested.and_then(|at| self.counter_strides.get(&Atom::Counter(at))) {
            let row = stride.map(|_, coefficient| coefficient / stride.content());
            let (rows, rest) = difference.divide(&row)?;
            if rest.is_zero() && !rows.is_zero() && rows.has_constant_strides() {
                parts.insert(row, rows);
                difference = rest;
            }
        }
        for (atoms, coefficient) in difference.terms() {
            let (stride, factor) = match atoms.last() {
                Some(last) if last.varies() => atoms.split_at(atoms.len() - 1),
                _ => atoms.split_at(0),
            };
            let sum = parts.entry(Polynomial::term(stride.to_vec(), 1)).or_default();
            *sum = sum.add(&Polynomial::term(factor.to_vec(), coefficient))?;
        }
        Ok(parts)
    }
}
