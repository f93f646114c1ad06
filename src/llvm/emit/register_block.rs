//! Writes a register block: unroll-and-jam, in which the last unrolled dimension may be a vector.
//!
//! ```text
//! for (i = i0; i < i0 + 2; i++)          c0 = C[i0][j0:4]; c1 = C[i0 + 1][j0:4];
//!   for (j = j0; j < j0 + 4; j++)        for (k = 0; k < n; k++) {
//!     for (k = 0; k < n; k++)        =>    c0 += A[i0][k] * B[k][j0:4];
//!       C[i][j] += A[i][k] * B[k][j];      c1 += A[i0 + 1][k] * B[k][j0:4];
//!                                        }
//!                                        C[i0][j0:4] = c0; C[i0 + 1][j0:4] = c1;
//! ```
//!
//! The block's *rows* are the values of its first dimension, here `i`, and its *columns* are the
//! vectors along the last. A block is written twice: once for all lanes, and once with masks for the
//! edges of the domain, where some lanes are inactive. The masked version is a loop over the columns, so
//! that an edge of one element costs one vector in each row, and not a whole block.

use super::Emitter;
use super::statement::Instance;
use crate::ast::{AccessPattern, LaneBlock, LaneDimension, Place, PromotedElement, Storage, Tree};
use crate::isl::{AstExpr, AstOp};
use crate::llvm::bindings::{Opcode, Predicate::LLVMIntNE, Value};
use crate::scop::Base;
use itertools::Itertools;

/// One of the copies that a block makes of each statement: one lane, or one vector of lanes. Outside
/// a block, a statement has the default copy alone.
#[derive(Clone, Default)]
pub(super) struct UnrolledCopy<'a> {
    /// Its position among the block's copies.
    pub index: usize,
    /// How far each counter is from that of the block's first lane.
    pub offsets: Vec<i64>,
    /// In a loop over columns, the number of lanes by which all of the block's copies are moved along.
    pub column_start: Option<Value>,
    /// For a vector: how many lanes it has, and the step of each counter from one lane to the next.
    pub vector: Option<(i64, &'a [i64])>,
    /// The number of its row, and the block's first dimension.
    pub row: Option<(i64, &'a LaneDimension)>,
    /// Which of its lanes are active. `None` in a full block.
    pub mask: Option<Value>,
    /// Whether any lane of its row is active. `None` in a full block.
    pub row_is_active: Option<Value>,
    /// How many rows away an active row lies, or 0 if its own is. An idle row may load what that one loads,
    /// and then raises no exception of its own. `None` if it might not compute the same from them.
    pub active_row: Option<Value>,
    /// Which of its lanes are active in some row, if the active lanes of the block form a rectangle.
    pub column_is_active: Option<Value>,
    /// A zero that exists only inside a full block. What is computed from it cannot be hoisted ahead of the
    /// test for a full block, where `1.0 / (n - j)` would meet counters beyond their bounds.
    pub anchor: Option<Value>,
}

impl UnrolledCopy<'_> {
    /// Whether the rows of the block find different elements at `place`.
    pub fn moves_with_rows(&self, place: &Place) -> bool {
        let direction = self.row.iter().flat_map(|(_, rows)| rows.direction.iter());
        direction
            .positions(|step| *step != 0)
            .any(|depth| place.subscripts.iter().any(|subscript| uses_counter(subscript, depth)))
    }
}

fn uses_counter(expr: &AstExpr, depth: usize) -> bool {
    expr.names().contains(&AstExpr::counter(depth).to_string().as_str())
}

/// Whether `active` is a conjunction of tests that each concern the rows or the columns alone.
fn is_rectangle(active: &AstExpr) -> bool {
    match active {
        AstExpr::Op(AstOp::And, parts) => parts.iter().all(is_rectangle),
        test => !(uses_counter(test, 0) && uses_counter(test, 1)),
    }
}

impl Emitter<'_> {
    /// A zero that LLVM computes just here. See [`UnrolledCopy::anchor`].
    pub(super) fn anchor(&self) -> Value {
        let int = self.b.module.integer(32);
        self.b.assembly("", "=r,0", int, &[int.zero()])
    }

    /// Writes one version of the block: the masked one for the edges, or the one for all lanes.
    pub(super) fn register_block(&self, block: &LaneBlock, masked: bool) {
        let b = &self.b;
        let columns = block.lanes.last().filter(|_| masked && block.has_narrow_edges);
        let Some((count, width)) = columns.and_then(|lane| Some((lane.count, lane.width?))) else {
            return self.run_copies(block, &self.unrolled_copies(block, masked, None), masked);
        };
        let column = |start: Value| {
            let copies = self.unrolled_copies(block, true, Some(start));
            let rows = copies.iter().filter_map(|copy| copy.row_is_active);
            let is_active =
                rows.fold(b.truth(false), |any, row| b.binary(Opcode::LLVMOr, any, row));
            b.only_if(is_active, || self.run_copies(block, &copies, true));
            b.exact(Opcode::LLVMAdd, start, b.int(width))
        };
        b.keep_rolled(b.repeat(
            b.int(0),
            |start| b.compare(LLVMIntNE, start, b.int(count)),
            column,
        ));
    }

    fn run_copies(&self, block: &LaneBlock, copies: &[UnrolledCopy<'_>], masked: bool) {
        // Each version has slots of its own, so that neither keeps the other's values alive.
        self.registers.borrow_mut().clear();
        let elements = || block.promoted.iter().cartesian_product(copies);
        let initial_values =
            elements().map(|(promoted, copy)| self.load_promoted(promoted, copy)).collect_vec();
        if !masked {
            elements().for_each(|(promoted, copy)| self.prefetch(block, promoted, copy));
        }
        self.tree(&block.body, Some(copies));
        for ((promoted, copy), initial) in elements().zip(initial_values) {
            self.store_promoted(promoted, copy, initial);
        }
    }

    /// The block's copies, row by row. With `column_start`, only those of the column that starts there.
    fn unrolled_copies<'c>(
        &self,
        block: &'c LaneBlock,
        masked: bool,
        column_start: Option<Value>,
    ) -> Vec<UnrolledCopy<'c>> {
        let first_lanes = |lane: &LaneDimension| {
            let count = column_start.and(lane.width).unwrap_or(lane.count);
            (0..count).step_by(lane.width.unwrap_or(1) as usize)
        };
        let vector =
            block.lanes.last().and_then(|lane| Some((lane.width?, lane.direction.as_slice())));
        let needs_anchor = |tree: &Tree| matches!(tree, Tree::Run(run) if self.nest.scop[run.routine.statement].has_hazard_on_counters());
        let anchor = (!masked && block.body.any(&needs_anchor)).then(|| self.anchor());
        let mut copies = vec![];
        for numbers in block.lanes.iter().map(first_lanes).multi_cartesian_product() {
            self.name_lane_numbers(block, &numbers, column_start);
            let offset = |depth: usize| {
                let lanes = block.lanes.iter().zip(&numbers);
                lanes.map(|(lane, number)| lane.direction[depth] * number).sum()
            };
            copies.push(UnrolledCopy {
                anchor,
                index: copies.len(),
                offsets: (0..block.lanes[0].direction.len()).map(offset).collect(),
                column_start,
                vector,
                row: Some((numbers[0], &block.lanes[0])),
                mask: masked.then(|| self.condition(&block.active)),
                row_is_active: None,
                active_row: None,
                column_is_active: None,
            });
        }
        let columns =
            block.lanes.last().and_then(|lane| lane.width.map(|_| first_lanes(lane).count()));
        self.find_active_rows(&mut copies, columns.unwrap_or(1));
        if block.lanes.len() == 2 && self.may_copy_rows(&block.body) {
            self.point_to_active_row(&mut copies);
        }
        if let Some(columns) = columns
            && block.lanes.len() == 2
            && is_rectangle(&block.active)
            && copies[0].mask.is_some_and(|mask| self.b.lanes_of(mask).is_some())
        {
            self.find_active_columns(&mut copies, columns);
        }
        copies
    }

    /// Defines `i0`, `i1`, … as the lane numbers of one copy, which is how [`LaneBlock::active`] knows
    /// them. `numbers` are those of the copy's first lane.
    fn name_lane_numbers(&self, block: &LaneBlock, numbers: &[i64], column_start: Option<Value>) {
        let b = &self.b;
        for (dimension, (first, lane)) in numbers.iter().zip(&block.lanes).enumerate() {
            let as_vector = |width| {
                let numbers = b
                    .constant_vector(&(0..width).map(|within| b.int(first + within)).collect_vec());
                column_start.map_or(numbers, |start| {
                    b.exact(Opcode::LLVMAdd, b.splat(start, width), numbers)
                })
            };
            let number = lane.width.map_or(b.int(*first), as_vector);
            self.define_name(&AstExpr::counter(dimension).to_string(), number);
        }
    }

    fn find_active_rows(&self, copies: &mut [UnrolledCopy<'_>], columns: usize) {
        let b = &self.b;
        for row in copies.chunks_mut(columns) {
            let flags = row.iter().filter_map(|copy| copy.mask.map(|mask| b.any(mask)));
            let is_active = flags.reduce(|left, right| b.binary(Opcode::LLVMOr, left, right));
            row.iter_mut().for_each(|copy| copy.row_is_active = is_active);
        }
    }

    /// Whether an idle row that loads what an active one does also computes just what that one does. A store
    /// to memory might change the values in between, and an idle row skips what is under a condition.
    fn may_copy_rows(&self, body: &Tree) -> bool {
        !body.any(&|tree| {
            let Tree::Run(run) = tree else { return false };
            let (routine, statement) = (&run.routine, &self.nest.scop[run.routine.statement]);
            let place = statement.store().and_then(|(_, access)| routine.places.get(&access));
            let mut predicates = statement.body.iter().filter_map(|operation| operation.predicate);
            !place.is_some_and(|place| matches!(place.storage, Storage::Register(_)))
                || predicates.any(|predicate| Some(predicate) != routine.known_true)
        })
    }

    /// Fills in [`UnrolledCopy::active_row`]. A block runs only if it has an active row.
    fn point_to_active_row(&self, copies: &mut [UnrolledCopy<'_>]) {
        let b = &self.b;
        let row_of = |copy: &UnrolledCopy<'_>| Some((b.int(copy.row?.0), copy.row_is_active?));
        let rows = copies.iter().filter_map(row_of);
        let last_active =
            rows.fold(b.int(0), |earlier, (row, is_active)| b.select(is_active, row, earlier));
        for copy in copies {
            copy.active_row = row_of(copy).map(|(row, is_active)| {
                b.select(is_active, b.int(0), b.binary(Opcode::LLVMSub, last_active, row))
            });
        }
    }

    fn find_active_columns(&self, copies: &mut [UnrolledCopy<'_>], columns: usize) {
        for column in 0..columns {
            let masks = copies.iter().skip(column).step_by(columns).filter_map(|copy| copy.mask);
            let is_active = masks.reduce(|left, right| self.b.binary(Opcode::LLVMOr, left, right));
            for copy in copies.iter_mut().skip(column).step_by(columns) {
                copy.column_is_active = is_active;
            }
        }
    }

    /// For a promoted element in one copy: the instance that stores it, the source's store instruction, and
    /// the register.
    fn promoted_access<'c>(
        &self,
        promoted: &PromotedElement,
        copy: &'c UnrolledCopy<'c>,
    ) -> (Instance<'c>, Value, Place) {
        let counters = promoted.counters.iter().map(|counter| self.integer(counter)).collect_vec();
        let store = self.nest.scop[promoted.writer].body.last().expect("a statement has an effect");
        let register = Place {
            storage: Storage::Register(promoted.register),
            subscripts: vec![],
            pattern: AccessPattern::Uniform,
        };
        (Instance::new(self, &counters, copy), self.nest.ir_map.value(store.value), register)
    }

    /// Loads a promoted element into its register, and returns the value.
    fn load_promoted(&self, promoted: &PromotedElement, copy: &UnrolledCopy<'_>) -> Value {
        let (instance, store, register) = self.promoted_access(promoted, copy);
        let value = self
            .masked(copy.mask, |mask| Some(self.read(&promoted.place, store, &instance, mask)))
            .expect("a load has a value");
        self.write(&register, store, value, &instance, None);
        value
    }

    /// Stores a register to its element. If the source stores the element only under a condition, only
    /// the lanes whose bits differ from `initial` are stored.
    fn store_promoted(&self, promoted: &PromotedElement, copy: &UnrolledCopy<'_>, initial: Value) {
        let (b, (instance, store, register)) = (&self.b, self.promoted_access(promoted, copy));
        let value = self.read(&register, store, &instance, None);
        let changed = promoted.conditional.then(|| {
            let scalar = self.nest.scop[promoted.writer]
                .body
                .last()
                .expect("a statement has an effect")
                .scalar;
            let bits = |number: Value| {
                b.cast(
                    Opcode::LLVMBitCast,
                    number,
                    b.shaped_like(number, b.module.integer(scalar.bits())),
                )
            };
            b.freeze(b.compare(LLVMIntNE, bits(value), bits(initial)))
        });
        self.masked(self.and_masks(copy.mask, changed), |mask| {
            self.write(&promoted.place, store, value, &instance, mask);
            None
        });
    }

    /// Prefetches the accumulators of the block below this one. A block cannot start before they are
    /// loaded, and they lie in other rows of the array, where no hardware prefetcher looks.
    fn prefetch(&self, block: &LaneBlock, promoted: &PromotedElement, copy: &UnrolledCopy<'_>) {
        let (b, place) = (&self.b, &promoted.place);
        let Storage::Array(array) = place.storage else { return };
        let ([rows, _], Base::Pointer(_)) = (&block.lanes[..], &self.nest.scop[array].base) else {
            return;
        };
        if matches!(place.pattern, AccessPattern::Scattered | AccessPattern::Transposed)
            || !place.subscripts.iter().all(AstExpr::is_linear)
        {
            return;
        }
        let steps = copy.offsets.iter().zip(&rows.direction);
        let offsets = steps.map(|(offset, step)| offset + step * rows.count).collect();
        let in_next_block = UnrolledCopy { offsets, ..copy.clone() };
        let (instance, ..) = self.promoted_access(promoted, &in_next_block);
        let [for_writing, second_cache, data] =
            [1, 2, 1].map(|flag| b.module.integer(32).constant(flag));
        let address = self.address(place, &instance, 0, None);
        b.intrinsic("prefetch", &[address, for_writing, second_cache, data]);
    }
}
