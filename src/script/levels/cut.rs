//! The steps that cut a loop in two: splitting, peeling, and unrolling with its remainder.

use super::{Both, Fragment, Level, MAX_COPIES, Refusal, Result, ScriptedNest, Side, Steps};
use crate::isl::{self, Dim, PwAff, Set};
use itertools::Itertools;
use std::rc::Rc;

impl ScriptedNest {
    /// `condition` is over the indices of the levels up to `level`. Where it fails, new statements run.
    pub fn split(&mut self, number: i64, level: i64, condition: &Set) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        let members = self.inside(&anchor, level);
        let points = members
            .iter()
            .map(|at| self.pieces[*at].instances.map_by(self.pieces[*at].values(level)).range());
        let points = points
            .reduce(|all, more| all.union(&more))
            .ok_or(isl::Error)?
            .intersect_params(&self.scop().context);
        let pairs = (0..level - 1)
            .fold(points.intersect(condition).to(&points.subtract(condition)), |pairs, at| {
                pairs.equate(Dim::In, at, Dim::Out, at)
            });
        let rest_first = !pairs.is_empty()?
            && pairs.order_lt(Dim::In, level - 1, Dim::Out, level - 1).is_empty()?;
        self.cut(&members, level, condition, rest_first)?;
        self.settle()
    }

    /// The statement's level, once it is known to exist.
    pub fn level(&self, number: i64, level: i64) -> Result<usize> {
        Ok(self.anchor(number, level)?.1)
    }

    /// New statements run the first `count` iterations, or for a negative count the last.
    pub fn peel(&mut self, number: i64, level: i64, count: i64) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        let members = self.inside(&anchor, level);
        let (range, ctx) = (self.range(&members, level - 1, level)?, self.ctx());
        let (index, distance) = (
            ctx.set_space(0, level).variable(level - 1),
            ctx.val(i128::from(count) * i128::from(range.stride()?)),
        );
        let stays = match count {
            0 => return Ok(()),
            1.. => index.ge(&range.first()?.add_dims(Dim::In, 1).add_constant(&distance)),
            _ => index.le(&range.last()?.add_dims(Dim::In, 1).add_constant(&distance)),
        };
        self.cut(&members, level, &stays.coalesce(), count > 0)?;
        self.settle()
    }

    /// Each iteration runs `factor` old ones, jammed into the innermost loops. New statements run those left over.
    pub fn unroll(&mut self, number: i64, level: i64, factor: i64) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        let mut members = self.inside(&anchor, level);
        let (range, ctx) = (self.range(&members, level - 1, level)?, self.ctx());
        let (first, stride) = (range.first()?, range.stride()?);
        let copies = match factor {
            ..0 => return Err(Refusal::NegativeFactor(factor)),
            0 => range.width(&first)?.ok_or(Refusal::NoTripCount(level))? / stride + 1,
            1 => return Ok(()),
            _ => factor,
        };
        if copies > MAX_COPIES {
            return Err(Refusal::Limit(MAX_COPIES, "unrolled copies of a statement"));
        }
        let (index, first, step) = (
            ctx.set_space(0, level).variable(level - 1),
            first.add_dims(Dim::In, 1),
            copies * stride,
        );
        let group = index
            .sub(&first)
            .scale_down(&ctx.val(if factor == 0 { 1 } else { step }))
            .floor()
            .scale(&ctx.val(i64::from(factor != 0)));
        let start = first.add(&group.scale(&ctx.val(step))).coalesce();
        if factor != 0 {
            let is_full =
                start.add_constant(&ctx.val(step - stride)).le(&range.last()?.add_dims(Dim::In, 1));
            members = self.cut(&members, level, &is_full.coalesce(), false)?;
        }
        let (copy, jam) = (index.sub(&start).scale_down(&ctx.val(stride)).floor(), self.new_name());
        for at in members {
            let piece = &mut self.pieces[at];
            let [copy, value, index, base] =
                [&copy, &start, &group, &first].map(|function| piece.substitute(function, level));
            piece.jams.insert(0, (jam, copy));
            piece.levels[level - 1] =
                Level { value, steps: Some(Steps { base, step, index, strip: None }) };
            piece.repeats *= copies;
        }
        self.settle()
    }

    /// Moves the instances of `members` that fail `condition` to new statements in a loop of their own.
    /// Returns the pieces in which it holds.
    fn cut(
        &mut self,
        members: &[usize],
        level: usize,
        condition: &Set,
        rest_first: bool,
    ) -> Result<Vec<usize>> {
        let context = self.scop().context.clone();
        let runs = |piece: &Fragment| {
            piece.instances.intersect_params(&context).is_empty().map(|empty| !empty)
        };
        let (mut holding, mut failing) = (vec![], vec![]);
        for &at in members {
            let piece = self.pieces[at].clone();
            let holds = |values: Vec<&PwAff>| {
                condition.preimage(&piece.instances.space().universe().function_of(values))
            };
            let short = piece.levels[..level].iter().map(|each| &each.value.short).collect();
            let cut =
                Rc::new(Both { exact: holds(piece.values(level).collect()), short: holds(short) });
            let side = |inside: bool| {
                let instances = if inside {
                    piece.instances.intersect(&cut.exact)
                } else {
                    piece.instances.subtract(&cut.exact)
                };
                let sides = piece
                    .sides
                    .iter()
                    .cloned()
                    .chain([Side { cut: cut.clone(), inside }])
                    .collect();
                Fragment { instances: instances.coalesce(), sides, ..piece.clone() }
            };
            match (side(true), side(false)) {
                (_, rest) if !runs(&rest)? => holding.push(at),
                (kept, _) if !runs(&kept)? => failing.push(at),
                (kept, rest) => {
                    self.pieces[at] = kept;
                    holding.push(at);
                    failing.push(self.pieces.len());
                    self.pieces.push(rest);
                }
            }
        }
        // A store that was cut takes a new number, and the scalars beside it follow.
        let store_stays =
            |number: &usize| holding.iter().any(|at| self.pieces[*at].number == Some(*number));
        let renumbered = failing
            .iter()
            .filter_map(|at| self.pieces[*at].number)
            .filter(store_stays)
            .sorted()
            .dedup()
            .collect_vec();
        for at in &failing {
            let piece = &mut self.pieces[*at];
            piece.number = piece.number.map(|old| {
                renumbered
                    .iter()
                    .position(|each| *each == old)
                    .map_or(old, |rank| self.numbers + rank)
            });
        }
        self.numbers += renumbered.len();
        self.separate(level, |at| {
            usize::from(if rest_first { &holding } else { &failing }.contains(&at))
        });
        Ok(holding)
    }
}
