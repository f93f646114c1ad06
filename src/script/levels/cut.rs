//! The steps that cut a loop in two: splitting, peeling, and unrolling with its remainder.
//!
//! ```text
//! source:           for (i = 0; i < n; i++) s0(i);
//! peel(0, 1, 1):    s1(0); for (i = 1; i < n; i++) s0(i);
//! unroll(0, 1, 2):  for (i = 0; i + 1 < n; i += 2) { s0(i); s0(i + 1); }  if (n % 2) s1(n - 1);
//! ```

use super::{
    Fragment, Level, MAX_COPIES, ReducedIndex, Refusal, Result, ScriptedNest, Side, TwoForms,
};
use crate::isl::{self, Dim, PwAff, Set};
use itertools::Itertools;
use std::rc::Rc;

/// The arguments of `unroll` and `unroll_extra`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unrolling {
    pub statement: i64,
    pub level: i64,
    pub factor: i64,
    /// The level from which on the iterations left over have loops of their own. 0 stands for `level`.
    pub remainder_level: i64,
    /// Whether those iterations are unrolled too.
    pub unrolls_remainder: bool,
}

impl ScriptedNest {
    /// Index set splitting. The instances that fail `condition`, which is over the indices of the
    /// levels up to `level`, become new statements in a loop of their own.
    pub fn split(&mut self, number: i64, level: i64, condition: &Set) -> Result<()> {
        let (anchor, level) = self.anchor(number, level)?;
        let members = self.inside(&anchor, level);
        let points = members.iter().map(|member| {
            self.fragments[*member].instances.map_by(self.fragments[*member].values(level)).range()
        });
        let points = points
            .reduce(|so_far, next| so_far.union(&next))
            .ok_or(isl::Error)?
            .intersect_params(&self.scop().context);
        let pairs = (0..level - 1)
            .fold(points.intersect(condition).to(&points.subtract(condition)), |pairs, depth| {
                pairs.equate(Dim::In, depth, Dim::Out, depth)
            });
        // The new loop goes first if none of its iterations followed one in which the condition
        // holds.
        let rest_first = !pairs.is_empty()?
            && pairs.order_lt(Dim::In, level - 1, Dim::Out, level - 1).is_empty()?;
        self.cut(&members, level, condition, rest_first)?;
        self.finish_step()
    }

    /// Checks that the statement has a loop at `level`, and returns that level.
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
        self.finish_step()
    }

    /// Unroll-and-jam: each iteration runs `factor` old ones, whose copies go inside the innermost
    /// loops. New statements run the iterations that are left over. A factor of 0 unrolls fully.
    pub fn unroll(&mut self, unrolling: &Unrolling) -> Result<()> {
        let (anchor, level) = self.anchor(unrolling.statement, unrolling.level)?;
        let remainder_level = match unrolling.remainder_level {
            0 => level,
            outer if (1..=level as i64).contains(&outer) => outer as usize,
            remainder => return Err(Refusal::RemainderLevel { remainder, level }),
        };
        let factor = unrolling.factor;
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
        // The number of the new iteration that an old one falls in. Full unrolling leaves only one.
        let group = index
            .sub(&first)
            .scale_down(&ctx.val(if factor == 0 { 1 } else { step }))
            .floor()
            .scale(&ctx.val(i64::from(factor != 0)));
        let start = first.add(&group.scale(&ctx.val(step))).coalesce();
        if factor != 0 {
            let is_full =
                start.add_constant(&ctx.val(step - stride)).le(&range.last()?.add_dims(Dim::In, 1));
            let remainder;
            (members, remainder) = self.cut(&members, level, &is_full.coalesce(), false)?;
            if remainder_level < level {
                self.separate(remainder_level, |member| usize::from(remainder.contains(&member)));
            }
            // The remainder is one last group, in which some copies do not run.
            members.extend(remainder.into_iter().filter(|_| unrolling.unrolls_remainder));
        }
        let (copy, name) =
            (index.sub(&start).scale_down(&ctx.val(stride)).floor(), self.new_name());
        for member in members {
            let fragment = &mut self.fragments[member];
            let [copy, value, index, base] = [&copy, &start, &group, &first]
                .map(|function| fragment.substitute(function, level));
            fragment.unrollings.insert(0, (name, copy));
            fragment.levels[level - 1] =
                Level { value, reduced: Some(ReducedIndex { base, step, index, strip: None }) };
            fragment.repeats *= copies;
        }
        self.finish_step()
    }

    /// Moves the instances of `members` that fail `condition` to new statements in a loop of their own.
    /// Returns the fragments in which it holds, and those in which it fails.
    fn cut(
        &mut self,
        members: &[usize],
        level: usize,
        condition: &Set,
        rest_first: bool,
    ) -> Result<(Vec<usize>, Vec<usize>)> {
        let context = self.scop().context.clone();
        let runs = |fragment: &Fragment| {
            fragment.instances.intersect_params(&context).is_empty().map(|empty| !empty)
        };
        let (mut holding, mut failing) = (vec![], vec![]);
        for &member in members {
            let fragment = self.fragments[member].clone();
            let holds = |values: Vec<&PwAff>| {
                condition.preimage(&fragment.instances.space().universe().function_of(values))
            };
            let in_strips =
                fragment.levels[..level].iter().map(|outer| &outer.value.in_strips).collect();
            let cut = Rc::new(TwoForms {
                exact: holds(fragment.values(level).collect()),
                in_strips: holds(in_strips),
            });
            let side = |inside: bool| {
                let instances = if inside {
                    fragment.instances.intersect(&cut.exact)
                } else {
                    fragment.instances.subtract(&cut.exact)
                };
                let sides = fragment
                    .sides
                    .iter()
                    .cloned()
                    .chain([Side { cut: cut.clone(), inside }])
                    .collect();
                Fragment { instances: instances.coalesce(), sides, ..fragment.clone() }
            };
            match (side(true), side(false)) {
                (_, rest) if !runs(&rest)? => holding.push(member),
                (kept, _) if !runs(&kept)? => failing.push(member),
                (kept, rest) => {
                    self.fragments[member] = kept;
                    holding.push(member);
                    failing.push(self.fragments.len());
                    self.fragments.push(rest);
                }
            }
        }
        self.renumber(&holding, &failing);
        let second_loop = if rest_first { &holding } else { &failing };
        self.separate(level, |member| usize::from(second_loop.contains(&member)));
        Ok((holding, failing))
    }

    /// Gives a new number to the `failing` fragments of each statement that also has `holding` ones.
    /// The scalars that share a store's number get the same new one.
    fn renumber(&mut self, holding: &[usize], failing: &[usize]) {
        let number_of = |member: &usize| self.fragments[*member].number;
        let is_on_both_sides =
            |number: &usize| holding.iter().any(|member| number_of(member) == Some(*number));
        let renumbered = failing
            .iter()
            .filter_map(number_of)
            .filter(is_on_both_sides)
            .sorted()
            .dedup()
            .collect_vec();
        for member in failing {
            let fragment = &mut self.fragments[*member];
            if let Some(rank) = renumbered.iter().position(|old| Some(*old) == fragment.number) {
                fragment.number = Some(self.statement_count + rank);
            }
        }
        self.statement_count += renumbered.len();
    }
}
