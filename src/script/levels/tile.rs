//! Tiling: which loops are cut into strips, and where the first strip starts.
//!
//! ```text
//!                            tile(0, 2, 32)
//! for (i = 0; i < n; i++)    for (jj = 0; jj < m; jj += 32)        <- the controlling loop
//!   for (j = 0; j < m; j++)    for (i = 0; i < n; i++)
//!     s0(i, j);                  for (j = jj; j < min(m, jj + 32); j++)
//!                                  s0(i, j);
//! ```

use super::range::{Range, cost};
use super::{Fragment, Level, ReducedIndex, Refusal, Result, ScriptedNest, TwoForms};
use crate::isl::{Ctx, PwAff};
use crate::transform::Strip;
use itertools::Itertools;

/// What the index of a controlling loop counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The first index of each tile.
    Strided,
    /// Tiles, from 0.
    Counted,
}

/// The arguments of `tile`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub statement: i64,
    pub level: i64,
    pub size: i64,
    /// The level that the controlling loop gets.
    pub outer_level: i64,
    pub method: Method,
    /// The first tile starts at the lower bound less `offset`, rounded down to a `multiple`.
    pub offset: i64,
    pub multiple: i64,
}

/// Of several lower bounds of the loop at `level`, a counted loop takes the one that gives the simplest
/// trip count, and a strided loop takes the simplest.
pub(super) fn lower_bound(range: &Range, method: Method, level: usize) -> Result<PwAff> {
    let lows = range.lower_bounds()?;
    let highs = if method == Method::Counted { range.upper_bounds()? } else { vec![] };
    let trips =
        lows.iter().cartesian_product(&highs).map(|(low, high)| Ok((cost(&high.sub(low))?, low)));
    let simplest = trips
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .min_by_key(|(cost, _)| *cost)
        .map(|(_, low)| low);
    simplest.or(lows.first()).cloned().ok_or(Refusal::NoBound(level))
}

impl Tiling {
    fn validate(&self) -> Result<()> {
        match *self {
            Tiling { size: size @ ..0, .. } => Err(Refusal::NegativeSize(size)),
            Tiling { offset: offset @ ..0, .. } => Err(Refusal::NegativeOffset(offset)),
            Tiling { multiple: multiple @ ..1, .. } => Err(Refusal::SmallMultiple(multiple)),
            Tiling { outer_level: outer @ ..1, .. } => Err(Refusal::OuterLevelBelowOne(outer)),
            Tiling { outer_level: outer, level, .. } if outer > level => {
                Err(Refusal::OuterLevelAbove { outer, level })
            }
            _ => Ok(()),
        }
    }

    /// Where the first tile starts.
    fn origin(&self, ctx: &Ctx, range: &Range) -> Result<PwAff> {
        let low = lower_bound(range, self.method, self.level as usize)?;
        let multiple = ctx.val(self.multiple);
        Ok(low.add_constant(&ctx.val(-self.offset)).scale_down(&multiple).floor().scale(&multiple))
    }

    /// The loop over the tiles of `index`, which counts from `origin`.
    fn controlling(
        &self,
        ctx: &Ctx,
        strip: &Strip,
        origin: TwoForms<PwAff>,
        index: TwoForms<PwAff>,
    ) -> Level {
        let (base, step) = match self.method {
            Method::Strided => (origin, self.size),
            Method::Counted => (origin.map(|origin| origin.scale(&ctx.val(0))), 1),
        };
        if self.size == 1 {
            return Level::plain(base.combine(&index, PwAff::add));
        }
        let exact = base.exact.add(&strip.number(ctx, &index.exact).scale(&ctx.val(step)));
        let start = index.in_strips.sub(&strip.offset(ctx, &index.in_strips));
        // The checker also tries strips that start between multiples, so this must stay an integer.
        let in_strips = base
            .in_strips
            .add(&start.scale(&ctx.val(step)).scale_down(&ctx.val(self.size)).floor());
        Level {
            value: TwoForms { exact, in_strips },
            reduced: Some(ReducedIndex { base, step, index, strip: Some(strip.clone()) }),
        }
    }
}

impl ScriptedNest {
    pub fn tile(&mut self, tiling: &Tiling) -> Result<()> {
        let (anchor, level) = self.anchor(tiling.statement, tiling.level)?;
        tiling.validate()?;
        self.anchor(tiling.statement, tiling.outer_level)?;
        let (ctx, outer) = (self.ctx(), tiling.outer_level as usize - 1);
        let members = self.inside(&anchor, outer + 1);
        let levels = match tiling.size {
            0 => members
                .iter()
                .map(|member| Level::plain(self.fragments[*member].constant(&ctx, 0)))
                .collect(),
            _ => self.controlling_loops(tiling, &anchor, &members, level)?,
        };
        for (member, level) in members.into_iter().zip(levels) {
            let fragment = &mut self.fragments[member];
            fragment.levels.insert(outer, level);
            fragment.places.insert(outer + 1, 0);
            fragment
                .datacopies
                .iter_mut()
                .filter(|(depth, _)| *depth > outer)
                .for_each(|(depth, _)| *depth += 1);
        }
        self.deepen_datacopies(&anchor, outer);
        self.finish_step()
    }

    /// The controlling loop for each of `members`. One that lacks the tiled loop runs in the first
    /// tile if it stands before `anchor`, and otherwise in the last.
    fn controlling_loops(
        &mut self,
        tiling: &Tiling,
        anchor: &Fragment,
        members: &[usize],
        level: usize,
    ) -> Result<Vec<Level>> {
        let (ctx, outer) = (self.ctx(), tiling.outer_level as usize - 1);
        let strip = Strip::new(format!("t{}", self.new_name()), tiling.size);
        let range = self.range(members, outer, level)?;
        let origin = tiling.origin(&ctx, &range)?;
        let controlling = |member: &usize| {
            let fragment = &self.fragments[*member];
            let start = fragment.substitute(&origin, outer);
            let index = match fragment.levels.get(level - 1) {
                Some(tiled) => tiled.value.combine(&start, |value, start| value.sub(start)),
                None if fragment.places < anchor.places => fragment.constant(&ctx, 0),
                // Even an empty loop has a first tile, and nothing may run before that.
                None => {
                    fragment.substitute(&range.last()?.max(&origin).sub(&origin).coalesce(), outer)
                }
            };
            Ok(tiling.controlling(&ctx, &strip, start, index))
        };
        members.iter().map(controlling).collect()
    }
}
