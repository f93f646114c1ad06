//! Recognises how a loop finds its row and column, and gives both a closed form in a copy with two counters.

use crate::llvm::bindings::{Analyses, Block, Builder, Loop, Opcode::*, Predicate::*, Value};
use crate::llvm::classify::effects::looks_invariant;
use itertools::Itertools;
use std::collections::HashMap;

/// The counters of the two new loops, in 64 bits.
#[derive(Clone, Copy)]
pub struct Position {
    pub row: Value,
    pub column: Value,
}

pub struct Grid {
    /// The length of a row, computed in front of the loop.
    pub width: Value,
    walk: Walk,
}

enum Walk {
    /// `row = i / width; column = i % width;`
    Division { counter: Value, quotients: Vec<Value>, remainders: Vec<Value> },
    /// `if (column == width) { column = 0; row++; }`
    Reset {
        column: Value,
        /// The select that gives 0 at the end of a row.
        wrapped: Value,
        /// Whether the test comes before the column is used and stepped, and not after that.
        tests_first: bool,
        rows: Vec<RowCounter>,
    },
}

/// A phi that grows by `step` whenever the column is reset.
struct RowCounter {
    phi: Value,
    next: Value,
    step: i64,
}

fn body(of: Loop) -> impl Iterator<Item = Value> {
    of.blocks().into_iter().flat_map(Block::instructions)
}

fn is_header_phi(of: Loop, value: Value) -> bool {
    value.is(LLVMPHI) && value.block() == Some(of.header())
}

fn without_extension(value: Value) -> Value {
    if value.is(LLVMSExt) || value.is(LLVMZExt) { value.operand(0) } else { value }
}

/// The constant that `sum` adds to `term`.
fn added_to(sum: Value, term: Value) -> Option<i64> {
    (sum.is(LLVMAdd) && sum.operand(0) == term)
        .then(|| sum.operand(1).integer()?.try_into().ok())?
}

fn is_run_time_width(analyses: Analyses, of: Loop, width: Value) -> bool {
    !width.is_constant()
        && width.ty().integer_width().is_some_and(|bits| bits <= 64)
        && looks_invariant(analyses, of, width)
}

/// Whether it divides one of the header's phis by a run-time value.
fn is_row_quotient(analyses: Analyses, of: Loop, value: Value) -> bool {
    (value.is(LLVMSDiv) || value.is(LLVMUDiv))
        && is_header_phi(of, without_extension(value.operand(0)))
        && is_run_time_width(analyses, of, value.operand(1))
}

/// A select that gives 0 once a value has reached a run-time width, and that value before.
struct Wrap {
    test: Value,
    /// The result of the test at the end of a row.
    at_end: bool,
    tested: Value,
    width: Value,
}

fn as_wrap(analyses: Analyses, of: Loop, select: Value) -> Option<Wrap> {
    let test = select.is(LLVMSelect).then(|| select.operand(0)).filter(|test| test.is(LLVMICmp))?;
    let (tested, width) = (test.operand(0), test.operand(1));
    let at_end = match test.predicate() {
        LLVMIntEQ | LLVMIntUGE | LLVMIntSGE => true,
        LLVMIntNE | LLVMIntULT | LLVMIntSLT => false,
        _ => return None,
    };
    let (reset, kept) = arms(select, at_end);
    (reset.integer() == Some(0) && kept == tested && is_run_time_width(analyses, of, width))
        .then_some(Wrap { test, at_end, tested, width })
}

/// What a select gives if its condition is `first`, and what it gives otherwise.
fn arms(select: Value, first: bool) -> (Value, Value) {
    (select.operand(2 - u32::from(first)), select.operand(1 + u32::from(first)))
}

/// A quick test that needs no ScalarEvolution. Before canonicalisation, a reset may still be a branch.
pub fn may_walk_grid(analyses: Analyses, of: Loop) -> bool {
    let is_reset = |value: Value| {
        let has_zero = || value.arguments().iter().any(|input| input.integer() == Some(0));
        let is_join = value.is(LLVMPHI) && value.block().is_some_and(|block| block != of.header());
        (value.is(LLVMSelect) || is_join)
            && value.ty().integer_width().is_some()
            && has_zero()
            && of.header().phis().count() > 2
            && value.block().and_then(|block| analyses.loop_of(block)) == Some(of)
            && value
                .users()
                .iter()
                .any(|user| is_header_phi(of, *user) || added_to(*user, value) == Some(1))
    };
    body(of).any(|value| is_row_quotient(analyses, of, value) || is_reset(value))
}

pub fn fits_word(value: Value) -> bool {
    value.ty().integer_width().is_none_or(|bits| bits <= 64)
}

/// `start + count * step`, for a pointer, or an integer that [fits a word](fits_word).
pub fn advanced(b: &Builder, start: Value, count: Value, step: i64) -> Value {
    let distance = b.binary(LLVMMul, count, b.int(step));
    match start.ty().is_pointer() {
        true => b.offset(start, distance),
        false => b.binary(LLVMAdd, start, b.resize(distance, start.ty(), true)),
    }
}

impl Grid {
    /// `inductions` are the header's phis with a constant step.
    pub fn of(
        analyses: Analyses,
        of: Loop,
        inductions: &HashMap<Value, i64>,
        preheader: Block,
        latch: Block,
    ) -> Option<Grid> {
        let (width, walk) =
            by_division(analyses, of, inductions).or_else(|| by_reset(analyses, of, latch))?;
        let (evolution, ahead) = (analyses.evolution(preheader.function()), preheader.terminator());
        let width = evolution
            .of(width, Some(of))
            .filter(|width| evolution.is_ready_at(*width, of, ahead))?;
        Some(Grid { width: evolution.expand(width, ahead), walk })
    }

    /// Whether the current iteration is the first of a row, and the closed forms hold for the `left` that follow.
    /// The width is known to be positive.
    pub fn starts_row(&self, b: &Builder, left: Value) -> Value {
        let (width, ty) = (self.width, self.width.ty());
        match &self.walk {
            Walk::Division { counter, .. } => {
                // A counter that stays positive is the same whether it is signed or not, and in any width.
                let most = i64::MAX >> (64 - counter.ty().integer_width().unwrap_or(64));
                let wide = b.resize(*counter, b.word(), true);
                let is_positive = b.compare(LLVMIntSGE, wide, b.int(0));
                let stays = b.compare(LLVMIntSLE, left, b.binary(LLVMSub, b.int(most), wide));
                let column = b.binary(LLVMURem, b.resize(*counter, ty, false), width);
                let is_first = b.compare(LLVMIntEQ, column, ty.zero());
                b.binary(LLVMAnd, b.binary(LLVMAnd, is_positive, stays), is_first)
            }
            Walk::Reset { column, tests_first, .. } => {
                b.compare(LLVMIntEQ, *column, if *tests_first { width } else { ty.zero() })
            }
        }
    }

    /// The quotient in the first of the whole rows.
    pub fn first_row(&self, b: &Builder) -> Option<Value> {
        let Walk::Division { counter, .. } = self.walk else { return None };
        Some(b.binary(LLVMUDiv, b.resize(counter, self.width.ty(), false), self.width))
    }

    /// Whether [`Grid::phi_at`] knows the phi.
    pub fn follows(&self, phi: Value) -> bool {
        let Walk::Reset { column, rows, .. } = &self.walk else { return false };
        phi == *column || rows.iter().any(|row| row.phi == phi)
    }

    /// The value of the phi of a column or a row.
    pub fn phi_at(&self, b: &Builder, phi: Value, at: Position) -> Option<Value> {
        let Walk::Reset { column, tests_first, rows, .. } = &self.walk else { return None };
        // Where the test comes first, the phis of the first column still hold the end of the row before.
        let is_behind =
            if *tests_first { b.compare(LLVMIntEQ, at.column, b.int(0)) } else { b.truth(false) };
        if phi == *column {
            return Some(b.select(is_behind, self.width, b.resize(at.column, phi.ty(), true)));
        }
        let row = rows.iter().find(|row| row.phi == phi)?;
        let resets = b.binary(LLVMAdd, at.row, b.int((*tests_first).into()));
        Some(advanced(b, phi, b.select(is_behind, at.row, resets), row.step))
    }

    /// The instructions that give the row and the column, each with its value. These need no choice and no division.
    pub fn values_at(
        &self,
        b: &Builder,
        first_row: Option<Value>,
        at: Position,
    ) -> Vec<(Value, Value)> {
        let column = b.resize(at.column, self.width.ty(), true);
        match (&self.walk, first_row) {
            (Walk::Division { counter, quotients, remainders }, Some(first_row)) => {
                let row = b.exact(LLVMAdd, first_row, b.resize(at.row, first_row.ty(), true));
                // In this form `i - i / width * width` cancels.
                let cell = b.exact(LLVMAdd, b.exact(LLVMMul, row, self.width), column);
                let rows = quotients.iter().map(|quotient| (*quotient, row));
                let columns = remainders.iter().map(|remainder| (*remainder, column));
                rows.chain(columns)
                    .chain([(*counter, b.resize(cell, counter.ty(), true))])
                    .collect()
            }
            (Walk::Reset { wrapped, tests_first: true, rows, .. }, _) => {
                let resets = b.binary(LLVMAdd, at.row, b.int(1));
                let rows =
                    rows.iter().map(|row| (row.next, advanced(b, row.phi, resets, row.step)));
                rows.chain([(*wrapped, column)]).collect()
            }
            _ => vec![],
        }
    }
}

/// A quotient alone, as in `small[i / scale]`, is no sign of a grid. The column must be computed too.
fn by_division(
    analyses: Analyses,
    of: Loop,
    inductions: &HashMap<Value, i64>,
) -> Option<(Value, Walk)> {
    let evolution = analyses.evolution(of.header().function());
    let same = |first: Value, second: Value| {
        evolution.of(first, Some(of)) == evolution.of(second, Some(of))
    };
    body(of).filter(|value| is_row_quotient(analyses, of, *value)).find_map(|quotient| {
        let (counter, width) = (without_extension(quotient.operand(0)), quotient.operand(1));
        let with_opcode = |opcodes: [_; 2]| {
            let alike = body(of).filter(|value| opcodes.iter().any(|opcode| value.is(*opcode)));
            alike
                .filter(|value| {
                    without_extension(value.operand(0)) == counter && same(value.operand(1), width)
                })
                .collect_vec()
        };
        let (quotients, remainders) =
            (with_opcode([LLVMSDiv, LLVMUDiv]), with_opcode([LLVMSRem, LLVMURem]));
        let is_scaled_back = |user: Value| {
            user.is(LLVMMul) && user.arguments().iter().any(|factor| same(*factor, width))
        };
        let has_column = !remainders.is_empty()
            || quotients.iter().flat_map(|row| row.users()).any(is_scaled_back);
        (has_column && inductions.get(&counter) == Some(&1))
            .then_some((width, Walk::Division { counter, quotients, remainders }))
    })
}

/// A column that is reset with no row to count, as in a ring buffer, is no sign of a grid.
fn by_reset(analyses: Analyses, of: Loop, latch: Block) -> Option<(Value, Walk)> {
    let next_of = |phi: Value| Some(phi.incoming().into_iter().find(|(from, _)| *from == latch)?.1);
    of.header().phis().find_map(|column| {
        let next = next_of(column)?;
        let tests_first = next.is(LLVMAdd);
        let wrapped = if tests_first { next.operand(0) } else { next };
        let Wrap { test, at_end, tested, width } = as_wrap(analyses, of, wrapped)?;
        let steps = match tests_first {
            true => tested == column && added_to(next, wrapped) == Some(1),
            false => added_to(tested, column) == Some(1),
        };
        // Whether `flag` is true at the end of a row, and only there.
        let marks_end = |flag: Value| {
            let is_opposite = flag.is(LLVMICmp)
                && flag.arguments() == test.arguments()
                && matches!(
                    (test.predicate(), flag.predicate()),
                    (LLVMIntULT, LLVMIntUGE) | (LLVMIntSLT, LLVMIntSGE) | (LLVMIntNE, LLVMIntEQ)
                );
            let is_negation = flag.is(LLVMXor)
                && flag.operand(0) == test
                && flag.operand(1).integer() == Some(-1);
            if at_end { flag == test } else { is_opposite || is_negation }
        };
        let as_row = |phi: Value| {
            let next = next_of(phi)?;
            let step = match next.opcode()? {
                LLVMSelect if next.operand(0) == test && arms(next, at_end).1 == phi => {
                    added_to(arms(next, at_end).0, phi)?
                }
                LLVMAdd => {
                    let carry = next
                        .arguments()
                        .into_iter()
                        .filter(|term| *term != phi)
                        .exactly_one()
                        .ok()?;
                    (carry.is(LLVMZExt) && marks_end(carry.operand(0))).then_some(1)?
                }
                _ => return None,
            };
            Some(RowCounter { phi, next, step })
        };
        let rows =
            of.header().phis().filter(|phi| fits_word(*phi)).filter_map(as_row).collect_vec();
        (steps && !rows.is_empty())
            .then_some((width, Walk::Reset { column, wrapped, tests_first, rows }))
    })
}
