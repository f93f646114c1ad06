//! Gives a loop that walks a grid with one counter a copy with two, which runs its whole rows. This undoes
//! loop coalescing, as by OpenMP's `collapse` or an iterator over pixels.
//!
//! ```text
//! for (i = first; i < end; i++) {           for (i = first; i < end; i++) {
//!   body(i / w, i % w);               =>      if (i % w == 0 && end - i >= w) {
//! }                                             for (r = 0; r < (end - i) / w; r++)
//!                                                 for (c = 0; c < w; c++) body(i / w + r, c);
//!                                               i += (end - i) / w * w;
//!                                             }
//!                                             if (i < end) body(i / w, i % w);
//!                                           }
//! ```
//!
//! The original loop still runs the parts of rows at either end. It is also the fallback: the copy only serves as a
//! model, and [runs no row](skip_rows) once it has a fast version. `grid` recognises the loops.

mod grid;

pub use grid::may_walk_grid;

use super::{CANONICALISE, PrivateCopy};
use crate::llvm::bindings::{Analyses, Block, Builder, Loop, Opcode::*, Predicate::*, Value};
use crate::llvm::classify::effects::effect;
use crate::llvm::classify::pragmas::{has_wish, must_stay};
use crate::llvm::host::marks::{COLUMNS, DONE};
use grid::{Grid, Position};
use itertools::Itertools;
use std::collections::HashMap;

const MAX_SPLIT_LOOPS: usize = 4;
const MAX_INSTRUCTIONS: usize = 1000;

/// A loop to split, with what has been computed in front of it.
struct FlatLoop {
    grid: Grid,
    header: Block,
    preheader: Block,
    latch: Block,
    /// How many iterations pass the test at the loop's end.
    count: Value,
    /// The header's phis that grow by a constant, each with that step.
    inductions: HashMap<Value, i64>,
    /// The copy of each of the loop's blocks and instructions.
    blocks: HashMap<Block, Block>,
    values: HashMap<Value, Value>,
}

impl PrivateCopy {
    pub fn split_flat_loops(&self) {
        for _ in 0..MAX_SPLIT_LOOPS {
            let loops = self.analyses.loops(self.function);
            let Some((of, flat)) =
                loops.iter().find_map(|of| Some((*of, self.copied_flat_loop(*of)?)))
            else {
                return;
            };
            // The original loops run less than two rows, so they need no fast version.
            loops
                .iter()
                .filter(|inner| inner.ancestry().contains(&of))
                .for_each(|inner| inner.add_tag(DONE));
            let b = Builder::new(self.function);
            b.locate(of.debug_location());
            self.analyses.invalidate(self.function);
            flat.insert_rows(&b);
            drop(b);
            self.analyses.run(self.function, &format!("sroa,adce,{CANONICALISE}"));
        }
    }

    /// If the loop can be split, copies its blocks. They are not yet reachable.
    fn copied_flat_loop(&self, of: Loop) -> Option<FlatLoop> {
        let (analyses, header) = (self.analyses, of.header());
        if !may_walk_grid(analyses, of) || !self.can_copy(of) {
            return None;
        }
        let sources = header.phis().next()?.incoming().into_iter().map(|(from, _)| from);
        let (preheader, latch) =
            sources.sorted_by_key(|from| analyses.contains(of, *from)).collect_tuple()?;
        let evolution = analyses.evolution(self.function);
        let is_ready = |scev| evolution.is_ready_at(scev, of, preheader.terminator());
        // The copy of the latch is to lead to the next column and nowhere else.
        let exiting = if latch.successors().len() == 1 { header } else { latch };
        let count = evolution.exit_count(of, exiting).filter(|count| is_ready(*count))?;
        let fits = evolution.parts(count).width <= self.function.module().pointer_bits().min(64);
        if !fits || exiting.successors().len() != 2 || !exiting.terminator().is(LLVMBr) {
            return None;
        }
        let inductions = header
            .phis()
            .filter(|phi| grid::fits_word(*phi))
            .filter_map(|phi| Some((phi, evolution.constant_step(phi, of)?)))
            .collect();
        let grid = Grid::of(analyses, of, &inductions, preheader, latch)?;
        let count = evolution.expand(count, preheader.terminator());
        let blocks: HashMap<_, _> =
            of.blocks().into_iter().zip(analyses.copy_blocks(of, exiting)).collect();
        let pairs = blocks
            .iter()
            .flat_map(|(block, copy)| block.instructions().into_iter().zip(copy.instructions()));
        let values = pairs.collect();
        Some(FlatLoop { grid, header, preheader, latch, count, inductions, blocks, values })
    }

    /// Whether the loop could be part of a region, and a copy of it would round as it does. With other loops
    /// around it, a product under `contract` might be hoisted, and then no longer be fused.
    fn can_copy(&self, of: Loop) -> bool {
        let body = of.blocks().into_iter().flat_map(Block::instructions).collect_vec();
        let is_plain = |instruction: &Value| {
            effect(*instruction, self.analyses).is_ok()
                && (!instruction.allows_contraction() || instruction.allows_reassociation())
        };
        let mut loops =
            of.blocks().into_iter().filter_map(|block| self.analyses.loop_of(block)).unique();
        body.len() <= MAX_INSTRUCTIONS
            && body.iter().all(is_plain)
            && !loops.any(|inner| must_stay(self.analyses, inner) || has_wish(inner))
    }
}

/// For a loop with the tag [`COLUMNS`]: the loop over rows around it, if that still has its test at the top.
pub fn loop_over_rows(analyses: Analyses, columns: Loop) -> Option<Loop> {
    let is_tested = |rows: &Loop| {
        let stays =
            rows.header().successors().into_iter().map(|next| analyses.contains(*rows, next));
        rows.header().terminator().is(LLVMBr) && stays.sorted().eq([false, true])
    };
    columns.parent().filter(is_tested)
}

/// Ends that loop before its first row, so that the original loop goes on where it was. LLVM would treat the copy in
/// other ways than the plain build's loop: it might, for example, vectorise a division under a condition.
pub fn skip_rows(analyses: Analyses, rows: Loop) {
    let (header, b) = (rows.header(), Builder::new(rows.header().function()));
    let leaves_if = !analyses.contains(rows, header.successors()[0]);
    b.replace_operand(header.terminator(), header.terminator().operand(0), b.truth(leaves_if));
}

impl FlatLoop {
    /// Puts the test and the loops over whole rows after the header's phis.
    fn insert_rows(&self, b: &Builder) {
        let phis = self.header.phis().collect_vec();
        b.insert_before(self.preheader.terminator());
        let count = b.resize(b.freeze(self.count), b.word(), false);
        let width = b.resize(self.grid.width, b.word(), true);
        let rest = b.split_before(self.header.instructions()[phis.len()]);
        b.insert_before(phis[0]);
        let left = b.phi(b.word());
        let latch = if self.latch == self.header { rest } else { self.latch };
        b.erase(self.header.terminator());
        b.enter(self.header);
        let (has_row, starts_row) = (b.block(), b.block());
        let is_long = b.binary(
            LLVMAnd,
            b.compare(LLVMIntSGT, width, b.int(0)),
            b.compare(LLVMIntSGE, left, width),
        );
        b.branch(b.freeze(is_long), has_row, rest);
        b.enter(has_row);
        b.branch(b.freeze(self.grid.starts_row(b, left)), starts_row, rest);
        b.enter(starts_row);
        let merges = self.whole_rows(b, &phis, left, width);
        b.jump(rest);
        b.insert_before(latch.terminator());
        b.add_incoming(left, count, self.preheader);
        b.add_incoming(left, b.binary(LLVMSub, left, b.int(1)), latch);
        merges.into_iter().for_each(|(old, new)| b.merge_definitions(old, &[new]));
    }

    /// Writes the two loops around the copied body. Returns each of `phis`, and `left`, with its value afterwards.
    fn whole_rows(
        &self,
        b: &Builder,
        phis: &[Value],
        left: Value,
        width: Value,
    ) -> Vec<(Value, Value)> {
        // A narrow counter gets a narrow division: a 32-bit CPU has no other.
        let [narrow_left, narrow_width] =
            [left, width].map(|value| b.resize(value, self.count.ty(), false));
        let rows = b.resize(b.binary(LLVMUDiv, narrow_left, narrow_width), b.word(), false);
        let first_row = self.grid.first_row(b);
        let in_closed_form = |phi: Value, at: Position| {
            let cell = || b.exact(LLVMAdd, b.exact(LLVMMul, at.row, width), at.column);
            let stepped =
                self.inductions.get(&phi).map(|step| grid::advanced(b, phi, cell(), *step));
            stepped.or_else(|| self.grid.phi_at(b, phi, at))
        };
        let is_carried =
            |phi: &&Value| !self.inductions.contains_key(phi) && !self.grid.follows(**phi);
        let carried: Vec<_> =
            phis.iter().filter(is_carried).map(|phi| (*phi, b.variable(*phi))).collect();
        let value_at = |phi: Value, at: Position| {
            let variable = carried.iter().find(|(carried, _)| *carried == phi);
            variable
                .map(|(_, variable)| variable.get())
                .or_else(|| in_closed_form(phi, at))
                .expect("a phi is carried or has a closed form")
        };
        let iteration = |at: Position| {
            let (header, latch, next) =
                (self.blocks[&self.header], self.blocks[&self.latch], b.block());
            let mut known = phis.iter().map(|phi| (*phi, value_at(*phi, at))).collect_vec();
            known.extend(self.grid.values_at(b, first_row, at));
            b.jump(header);
            b.insert_before(latch.terminator());
            for (phi, variable) in &carried {
                let from_latch =
                    self.values[phi].incoming().into_iter().find(|(from, _)| *from == latch);
                variable.set(from_latch.expect("a phi has a value from the latch").1);
            }
            // The later of two entries for one value counts.
            for (original, value) in known.into_iter().rev().unique_by(|(original, _)| *original) {
                b.replace(self.values[&original], value);
            }
            b.erase(latch.terminator());
            b.enter(latch);
            b.jump(next);
            b.enter(next);
        };
        // Returns the loop's back edge, and its counter.
        let counted = |count: Value, body: &dyn Fn(Value)| {
            let mut last = count;
            let step = |counter: Value| {
                body(counter);
                last = counter;
                b.exact(LLVMAdd, counter, b.int(1))
            };
            (b.repeat(b.int(0), |counter| b.compare(LLVMIntSLT, counter, count), step), last)
        };
        let (_, rows_done) = counted(rows, &|row| {
            let (back_edge, _) = counted(width, &|column| iteration(Position { row, column }));
            let mark = b.hint(COLUMNS, &[b.as_metadata(b.c_int(1))]);
            b.attach(back_edge, "llvm.loop", b.distinct_node(&[mark], true));
        });
        let end = Position { row: rows_done, column: b.int(0) };
        let after = phis.iter().map(|phi| (*phi, value_at(*phi, end)));
        // Either less than a row is left, or the guard has failed and is not to be tried again.
        let after = after.chain([(left, b.int(0))]).collect_vec();
        // Each new value must be an instruction of this block.
        after.into_iter().map(|(old, new)| (old, b.freeze(new))).collect()
    }
}
