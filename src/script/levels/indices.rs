//! The steps that give one level a new index.
//!
//! ```text
//! source:                 for (i) for (j = i; ...) s0(i, j);
//! skew([0], 2, [1, 1]):   for (i) for (k = 2 * i; ...) s0(i, k - i);
//! shift_to(0, 2, 0):      for (i) for (k = 0; ...) s0(i, k + i);
//! ```

use super::tile::{Method, lower_bound};
use super::{Fragment, Level, Refusal, Result, ScriptedNest, TwoForms};
use crate::isl::{Ctx, PwAff};

impl Fragment {
    /// The sum of each level's index times its factor, from the outermost level on.
    pub(super) fn combination(&self, ctx: &Ctx, factors: &[i64]) -> TwoForms<PwAff> {
        let terms = self.levels.iter().zip(factors).filter(|(_, factor)| **factor != 0);
        terms.fold(self.constant(ctx, 0), |sum, (term, factor)| {
            sum.combine(&term.value, |sum, value| sum.add(&value.scale(&ctx.val(*factor))))
        })
    }
}

impl Level {
    /// `amount` must be the same in all iterations of the loop.
    fn shift(&mut self, amount: &TwoForms<PwAff>) {
        let base = self.reduced.iter_mut().map(|reduced| &mut reduced.base);
        for value in base.chain([&mut self.value]) {
            *value = value.combine(amount, PwAff::add);
        }
    }
}

impl ScriptedNest {
    /// The index at `level` becomes the sum of each level's index times its factor.
    pub fn skew(&mut self, numbers: &[i64], level: i64, factors: &[i64]) -> Result<()> {
        let (ctx, deepest) = (
            self.ctx(),
            factors.iter().rposition(|factor| *factor != 0).map_or(1, |depth| depth + 1),
        );
        self.listed_fragments(numbers, deepest as i64)?;
        for member in self.listed_fragments(numbers, level)? {
            let fragment = &mut self.fragments[member];
            fragment.levels[level as usize - 1] = Level::plain(fragment.combination(&ctx, factors));
            let indices = fragment
                .values(fragment.depth())
                .chain(fragment.unrollings.iter().map(|(_, copy)| &copy.exact));
            if factors.get(level as usize - 1).is_none_or(|factor| *factor == 0)
                && !fragment.instances.map_by(indices).is_injective()?
            {
                return Err(Refusal::Collapses(level as usize));
            }
        }
        Ok(())
    }

    pub fn shift(&mut self, numbers: &[i64], level: i64, amount: i64) -> Result<()> {
        let ctx = self.ctx();
        for member in self.listed_fragments(numbers, level)? {
            let amount = self.fragments[member].constant(&ctx, amount);
            self.fragments[member].levels[level as usize - 1].shift(&amount);
        }
        Ok(())
    }

    /// Shifts all that is in the loop, so that its lower bound becomes `position`.
    pub fn shift_to(&mut self, number: i64, level: i64, position: i64) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        let members = self.inside(&anchor, level);
        let low = lower_bound(&self.range(&members, level - 1, level)?, Method::Counted, level)?;
        let distance = low.neg().add_constant(&self.ctx().val(position));
        for member in members {
            let amount = self.fragments[member].substitute(&distance, level - 1);
            self.fragments[member].levels[level - 1].shift(&amount);
        }
        Ok(())
    }

    /// Multiplies the index by `factor`. A negative one reverses the loop.
    pub fn scale(&mut self, numbers: &[i64], level: i64, factor: i64) -> Result<()> {
        // The level is checked before it becomes the length of a list.
        self.listed_fragments(numbers, level)?;
        let mut factors = vec![0; level as usize - 1];
        factors.push(factor);
        self.skew(numbers, level, &factors)
    }
}
