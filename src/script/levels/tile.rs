//! Tiling: which loops are cut into strips, and where the first strip starts.

use super::range::{Range, cost};
use super::{Both, Fragment, Level, Refusal, Result, ScriptedNest, Steps};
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    pub statement: i64,
    pub level: i64,
    pub size: i64,
    pub outer_level: i64,
    pub method: Method,
    pub offset: i64,
    pub multiple: i64,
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
        let lows = range.lower_bounds()?;
        let highs = if self.method == Method::Counted { range.upper_bounds()? } else { vec![] };
        let trips = lows
            .iter()
            .cartesian_product(&highs)
            .map(|(low, high)| Ok((cost(&high.sub(low))?, low)));
        let simplest = trips
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .min_by_key(|(cost, _)| *cost)
            .map(|(_, low)| low);
        let low = simplest.or(lows.first()).ok_or(Refusal::NoBound(self.level as usize))?;
        let multiple = ctx.val(self.multiple);
        Ok(low.add_constant(&ctx.val(-self.offset)).scale_down(&multiple).floor().scale(&multiple))
    }

    /// The loop over the tiles of `index`, which counts from `origin`.
    fn controlling(
        &self,
        ctx: &Ctx,
        strip: &Strip,
        origin: Both<PwAff>,
        index: Both<PwAff>,
    ) -> Level {
        let (base, step) = match self.method {
            Method::Strided => (origin, self.size),
            Method::Counted => (origin.map(|origin| origin.scale(&ctx.val(0))), 1),
        };
        if self.size == 1 {
            return Level::plain(base.with(&index, PwAff::add));
        }
        let exact = base.exact.add(&strip.number(ctx, &index.exact).scale(&ctx.val(step)));
        let start = index.short.sub(&strip.offset(ctx, &index.short));
        // The checker also tries strips that start between multiples, so this must stay an integer.
        let short =
            base.short.add(&start.scale(&ctx.val(step)).scale_down(&ctx.val(self.size)).floor());
        Level {
            value: Both { exact, short },
            steps: Some(Steps { base, step, index, strip: Some(strip.clone()) }),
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
            0 => {
                members.iter().map(|at| Level::plain(self.pieces[*at].constant(&ctx, 0))).collect()
            }
            _ => self.controlling_loops(tiling, &anchor, &members, level)?,
        };
        for (at, level) in members.into_iter().zip(levels) {
            let piece = &mut self.pieces[at];
            piece.levels.insert(outer, level);
            piece.places.insert(outer + 1, 0);
            piece
                .copies
                .iter_mut()
                .filter(|(depth, _)| *depth > outer)
                .for_each(|(depth, _)| *depth += 1);
        }
        self.deepen_datacopies(&anchor, outer);
        self.settle()
    }

    fn controlling_loops(
        &mut self,
        tiling: &Tiling,
        anchor: &Fragment,
        members: &[usize],
        level: usize,
    ) -> Result<Vec<Level>> {
        let (ctx, outer) = (self.ctx(), tiling.outer_level as usize - 1);
        let strip = Strip { variable: format!("t{}", self.new_name()), size: tiling.size };
        let range = self.range(members, outer, level)?;
        let origin = tiling.origin(&ctx, &range)?;
        let controlling = |at: &usize| {
            let piece = &self.pieces[*at];
            let start = piece.substitute(&origin, outer);
            let index = match piece.levels.get(level - 1) {
                Some(tiled) => tiled.value.with(&start, |value, start| value.sub(start)),
                None if piece.places < anchor.places => piece.constant(&ctx, 0),
                // Even an empty loop has a first tile, and nothing may run before that.
                None => {
                    piece.substitute(&range.last()?.max(&origin).sub(&origin).coalesce(), outer)
                }
            };
            Ok(tiling.controlling(&ctx, &strip, start, index))
        };
        members.iter().map(controlling).collect()
    }
}
