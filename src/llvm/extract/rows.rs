//! Models a table of rows, such as a `double **` or a vector of vectors, as one array.
//!
//! ```text
//! for (j = 0; j < rows[i].size; j++)    =>    for (j = 0; j < length; j++)
//!   rows[i].data[j] = 0;                        rows[i, j] = 0;
//! ```
//!
//! Each entry of the table holds a pointer, and perhaps a length. A length that the loops test is
//! assumed to be the same for all rows, which makes it a parameter. The guard reads it from the
//! first row, and compares it with that of every other.

use super::assumptions::Demand;
use super::bases::Address;
use super::invariants::Computation;
use super::{Extractor, InvariantSource};
use crate::llvm::bindings::{Block, Opcode, Scev, Value};
use crate::scev::{Division, Expr, Invalid, InvariantId, Kind, Products, Translator};
use crate::scop::{AssumptionKind, Base, Rejection, RowLength};
use num_integer::Integer;
use std::collections::HashSet;

/// A field of the entries of a table.
pub(super) struct Field {
    /// The table's pointer, whose name the array takes.
    named: Value,
    table: InvariantId,
    /// The offset from the table's start to the field that is loaded.
    bytes: Expr,
    /// The size of an entry in bytes.
    stride: i64,
    /// The field's offset within its entry.
    offset: i64,
}

#[derive(Default)]
pub(super) struct RowLengths {
    pub loads: Vec<LengthLoad>,
    /// Set while the address of a length is being read, to stop that from recursing.
    is_placing: bool,
}

/// A load that the model replaces by the common length of the rows, `id`.
pub(super) struct LengthLoad {
    pub id: InvariantId,
    pub load: Value,
    /// How many loops pick the row.
    depth: usize,
}

/// The address that `load` reads, as a pointer and a constant number of bytes.
fn split_constant(load: Value) -> (Value, i128) {
    load.operand(0)
        .without_constant_offsets(load.owner().expect("a load is in a function").module())
}

impl Extractor<'_> {
    /// The field that `load` reads. The size of an entry follows from how the address moves, unless
    /// `stride` gives it. That is needed for `table[0]`, whose address does not move.
    fn field(&mut self, load: Value, at: Block, stride: Option<i64>) -> Result<Field, Invalid> {
        let (named, entry) = self.split_pointer(load.operand(0), at)?;
        let (table, bytes) = (self.invariant(named)?, self.read_scev(entry, at)?);
        let before = self.checkpoint();
        let value = self.translator.value(&bytes, Products::Whole);
        self.rewind(before);
        let value = value?;
        let step = value.map(|atoms, factor| if atoms.is_empty() { 0 } else { factor }).content();
        let stride = stride.map_or(step, i128::from);
        if stride == 0 || step % stride != 0 || !value.has_constant_strides() {
            return Err(Invalid::Loaded);
        }
        let narrow = |value: i128| i64::try_from(value).map_err(|_| Invalid::TooWide);
        let offset = narrow(value.constant_term().mod_floor(&stride))?;
        Ok(Field { named, table, bytes, stride: narrow(stride)?, offset })
    }

    /// Whether the original reads the address of `load` in every iteration that the model has for
    /// it. Under a branch on data, that is so only if every arm of the branch reads it.
    fn is_always_read(&self, load: Value) -> bool {
        let is_exact =
            |block: &Block| self.domains.blocks.get(block).is_some_and(|facts| facts.exact);
        let place = |instruction: Value| {
            self.evolution_at(instruction.operand(0), instruction.block()?).ok()
        };
        let reads_too = |arm: &Block| {
            let mut instructions = arm.instructions().into_iter();
            instructions.any(|instruction| {
                instruction.is(Opcode::LLVMLoad) && place(instruction) == place(load)
            })
        };
        load.block().filter(|_| self.is_inside(load)).is_some_and(|block| {
            let predecessors = block.as_value().users().into_iter().filter_map(Value::block);
            let on_every_arm =
                |from: Block| is_exact(&from) && from.successors().iter().all(reads_too);
            is_exact(&block) || predecessors.into_iter().all(on_every_arm)
        })
    }

    /// An address behind a pointer that is loaded from a table.
    pub(super) fn row_address(
        &mut self,
        load: Value,
        offset: Scev,
        at: Block,
        stride: Option<i64>,
    ) -> Result<Address, Invalid> {
        let load_loop = load.block().and_then(|block| self.analyses.loop_of(block));
        // The guard reads the table, so the original must do so too.
        if !self.is_always_read(load)
            || load_loop.is_some_and(|load_loop| !self.analyses.contains(load_loop, at))
        {
            return Err(Invalid::Loaded);
        }
        let Field { named, table, bytes, stride, offset: field } = self.field(load, at, stride)?;
        let size = Expr::constant(bytes.width, stride.into());
        let row = Expr::new(bytes.width, Kind::Divide(Division::FloorQuotient, bytes, size));
        let base = Base::Rows { table, offset: field, stride };
        Ok(Address {
            base,
            named,
            row: Some(row),
            root: load,
            offset,
            moved: vec![],
            member: None,
            part: 0,
            flipped_bits: 0,
        })
    }

    /// The invariant for an instruction that gives the length of the current row, either as a load
    /// or as the difference of two loaded pointers.
    pub(super) fn row_length_of(&mut self, length: Value) -> Option<InvariantId> {
        let address = |number: Value| number.is(Opcode::LLVMPtrToInt).then(|| number.operand(0));
        match length.is(Opcode::LLVMSub) {
            true => self.common_length(
                address(length.operand(0))?,
                Some(address(length.operand(1))?),
                length.ty().integer_width()?,
            ),
            false => self.common_length(length, None, length.ty().integer_width()?),
        }
    }

    /// The invariant for the length that all rows are assumed to have. Without `start`, `end` loads
    /// the length itself. With it, they load the pointers to the row's end and start. Either way, a
    /// pointer must be loaded from the same entry of the table.
    pub(super) fn common_length(
        &mut self,
        end: Value,
        start: Option<Value>,
        width: u32,
    ) -> Option<InvariantId> {
        let loads: Vec<Value> = [end].into_iter().chain(start).collect();
        if !loads.iter().all(|load| load.is(Opcode::LLVMLoad) && self.is_inside(*load)) {
            return None;
        }
        let (entry, end_offset) = split_constant(end);
        let is_pointer_in_entry = |load: &Value| {
            let is_pointer = load.is(Opcode::LLVMLoad) && load.ty().is_pointer();
            is_pointer && split_constant(*load).0 == entry
        };
        let start = match loads[1..] {
            [start] if is_pointer_in_entry(&start) => Some(
                i64::try_from(split_constant(start).1 - end_offset).ok().filter(|gap| *gap < 0)?,
            ),
            [] if self.region.instructions().any(|load| is_pointer_in_entry(&load)) => None,
            _ => return None,
        };
        let is_exact = |load: &Value| {
            load.block()
                .and_then(|block| self.domains.blocks.get(&block))
                .is_some_and(|facts| facts.exact)
        };
        // A row that is picked by a length, its own perhaps, has no known place in its table.
        if !loads.iter().all(|load| is_exact(load) && load.block() == loads[0].block())
            || std::mem::replace(&mut self.row_lengths.is_placing, true)
        {
            return None;
        }
        let field = loads[0].block().and_then(|block| self.field(loads[0], block, None).ok());
        self.row_lengths.is_placing = false;
        let Field { table, bytes, stride, offset, .. } =
            field.filter(|field| !self.has_row_length(&field.bytes))?;
        let first = bytes.in_first_iteration();
        let id = self.shared_invariant(
            Computation::RowLength { width, offset, stride, start },
            end,
            vec![table],
        );
        let depth = Translator::depth_of(&bytes);
        self.row_lengths.loads.extend(loads.into_iter().map(|load| LengthLoad { id, load, depth }));
        let invariant = &mut self.scop.invariants[id.0];
        if invariant.length.is_none() {
            invariant.operands.extend(first.invariants());
            invariant.length = Some(RowLength { width, first, start, stride });
        }
        Some(id)
    }

    /// Whether `block` branches on the length of a row that a loop at `depth` or deeper picks. Such
    /// a row may be a sentinel that ends the table, and the guard must not read past it.
    pub(super) fn may_end_table(&self, block: Block, depth: usize) -> bool {
        let (mut seen, mut waiting) = (HashSet::new(), vec![block.terminator().operand(0)]);
        while let Some(value) = waiting.pop() {
            if self
                .row_lengths
                .loads
                .iter()
                .any(|length| length.load == value && length.depth >= depth)
            {
                return true;
            }
            if self.is_inside(value) && !value.is(Opcode::LLVMLoad) && seen.insert(value) {
                waiting.extend(value.arguments());
            }
        }
        false
    }

    /// The lengths of rows among `used`, each paired with every one of its sites.
    fn row_lengths(
        &self,
        used: impl IntoIterator<Item = InvariantId>,
    ) -> Vec<(InvariantId, Value)> {
        let lengths = used.into_iter().filter(|id| self.scop.invariants[id.0].length.is_some());
        lengths.flat_map(|id| self.sites_of(id).iter().map(move |site| (id, *site))).collect()
    }

    /// Assumes, for each length that the model uses, that all rows which the loops visit have it.
    pub(super) fn assume_equal_lengths(&mut self) -> Result<(), Rejection> {
        let bases = self.scop.arrays.iter().flat_map(|array| array.base.pointers());
        for (id, site) in self.row_lengths(self.used_invariants(bases)) {
            let block = self.region.blocks[self.positions[&site].0];
            let bytes = self.field(site, block, None)?.bytes;
            let bytes = self.translator.function(&bytes, self.depth(block))?;
            self.take_requirements(block, site);
            self.assume(AssumptionKind::EqualRows, block, site, Demand::Equal(id, bytes));
        }
        Ok(())
    }

    /// Whether a value depends on the length of a row. In a subscript, such a length is a stride.
    /// That suggests a batch of matrices whose sizes may well differ, which are better modelled one
    /// by one.
    pub(super) fn has_row_length(&self, value: &Expr) -> bool {
        let (mut seen, mut waiting) = (HashSet::new(), value.invariants());
        while let Some(id) = waiting.pop() {
            if self.scop.invariants[id.0].length.is_some() {
                return true;
            }
            if matches!(self.source(id), InvariantSource::Inside(_)) && seen.insert(id) {
                waiting.extend(&self.scop.invariants[id.0].operands);
            }
        }
        false
    }
}
