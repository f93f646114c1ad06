//! Bounds the subscripts that depend on data: by the tables that they are loaded from, or by their clamps.
//!
//! ```text
//! u[left[x]]                  lies between the least and the greatest element of `left`
//! u[min(max(at, 0), n - 1)]   lies between 0 and n - 1
//! ```

use super::Extractor;
use super::accesses::PointerUse;
use crate::llvm::bindings::{Block, Opcode, Scev, ScevKind, Value};
use crate::scev::{Class, Products};
use crate::scop::{Access, ArrayId, Base, Combination, DataOffset, Interval};
use itertools::Itertools;

/// The most nodes of one offset that are looked at.
const MAX_NODES: usize = 64;
/// Each offset adds arithmetic to the guard, and perhaps a loop.
const MAX_OFFSETS: usize = 32;

struct IntervalReader<'e, 'a> {
    extractor: &'e mut Extractor<'a>,
    accesses: &'e [(Value, Access)],
    at: Block,
    nodes: usize,
}

impl Extractor<'_> {
    /// Gives each array whose accesses can all be bounded its [`data_offsets`](crate::scop::Array::data_offsets).
    /// `accesses` has one entry for each of `uses`.
    pub(super) fn bound_data_offsets(
        &mut self,
        uses: &[&PointerUse],
        accesses: &[(Value, Access)],
    ) {
        let from_data =
            || uses.iter().zip(accesses).filter(|(_, (_, access))| access.subscripts.is_none());
        if from_data().count() > MAX_OFFSETS {
            return;
        }
        let arrays: Vec<ArrayId> =
            from_data().map(|(_, (_, access))| access.array).unique().collect();
        for array in arrays {
            let own = from_data().filter(|(_, (_, access))| access.array == array);
            let is_narrow = |(_, (_, access)): (_, &(_, Access))| {
                access.relation.range().is_bounded() == Ok(true)
            };
            if own.clone().all(is_narrow) || !matches!(self.scop[array].base, Base::Pointer(_)) {
                continue;
            }
            let before = self.checkpoint();
            match own.map(|(usage, _)| self.data_offset(usage, accesses)).collect() {
                Some(offsets) => self.scop.arrays[array.0].data_offsets = offsets,
                None => self.rewind(before),
            }
        }
    }

    fn data_offset(
        &mut self,
        usage: &PointerUse,
        accesses: &[(Value, Access)],
    ) -> Option<DataOffset> {
        let scev = usage.plain_offset().filter(|_| !usage.instruction.is(Opcode::LLVMCall))?;
        let offset =
            IntervalReader { extractor: self, accesses, at: usage.block, nodes: 0 }.signed(scev)?;
        self.take_requirements(usage.block, usage.instruction);
        offset.is_bounded().then(|| DataOffset {
            offset,
            bytes: self.module.stored_size(usage.ty),
            domain: self.domains.blocks[&usage.block].domain.clone(),
        })
    }
}

impl IntervalReader<'_, '_> {
    /// The expression's value as a signed number.
    fn signed(&mut self, scev: Scev) -> Option<Interval> {
        use ScevKind::*;
        let (parts, congruent) = (self.extractor.evolution.parts(scev), self.congruent(scev)?);
        let is_exact = matches!(
            parts.kind,
            Constant | Unknown | SignExtend | ZeroExtend | SignedMin | SignedMax
        );
        Some(if is_exact || parts.width >= 64 {
            congruent
        } else {
            Interval::Signed(parts.width, Box::new(congruent))
        })
    }

    fn unsigned(&mut self, scev: Scev) -> Option<Interval> {
        let width = self.extractor.evolution.parts(scev).width;
        Some(Interval::Unsigned(width, Box::new(self.congruent(scev)?)))
    }

    /// An interval with a number that equals the expression modulo its width.
    fn congruent(&mut self, scev: Scev) -> Option<Interval> {
        use Combination::*;
        let parts = self.extractor.evolution.parts(scev);
        self.nodes += 1;
        if self.nodes > MAX_NODES || parts.width > 64 {
            return None;
        }
        if let Some(fixed) = self.fixed(scev) {
            return Some(fixed);
        }
        let mut fold = |how: Combination, read: fn(&mut Self, Scev) -> Option<Interval>| {
            let operands = parts.operands.iter().map(|operand| read(self, *operand));
            operands.reduce(|first, second| Some(first?.with(how, second?)))?
        };
        match parts.kind {
            ScevKind::Add | ScevKind::Truncate => fold(Sum, Self::congruent),
            ScevKind::Mul => fold(Product, Self::congruent),
            ScevKind::SignExtend | ScevKind::SignedMin => fold(Min, Self::signed),
            ScevKind::SignedMax => fold(Max, Self::signed),
            ScevKind::ZeroExtend | ScevKind::UnsignedMin => fold(Min, Self::unsigned),
            ScevKind::UnsignedDivide if parts.width < 64 => {
                let divisor = self.extractor.evolution.parts(parts.operands[1]).leaf?.integer();
                let divisor = divisor.filter(|divisor| *divisor > 0)?;
                Some(Interval::Quotient(Box::new(self.unsigned(parts.operands[0])?), divisor))
            }
            ScevKind::Recurrence => {
                let (&[start, step], over) = (&parts.operands[..], parts.over?) else {
                    return None;
                };
                let depth = self
                    .extractor
                    .loops_around(self.at)
                    .iter()
                    .position(|around| *around == over)?;
                let progress = self.congruent(step)?.with(Product, Interval::Counter(depth));
                Some(self.congruent(start)?.with(Sum, progress))
            }
            ScevKind::Unknown => self.data(parts.leaf?, scev),
            _ => None,
        }
    }

    /// The expression, if it does not change in the region.
    fn fixed(&mut self, scev: Scev) -> Option<Interval> {
        let extractor = &mut *self.extractor;
        let expr = extractor.read_scev(scev, self.at).ok()?;
        expr.class().ok().filter(|class| *class <= Class::Parameter)?;
        let value = extractor.translator.value(&expr, Products::Whole).ok()?;
        extractor.stride(&value, None).ok().map(Interval::Fixed)
    }

    fn data(&mut self, value: Value, scev: Scev) -> Option<Interval> {
        let (least, most) = self.extractor.evolution.signed_range(scev)?;
        let known = Interval::Between(least, most);
        if let Some(table) = self.table(value).filter(|_| most - least > u8::MAX.into()) {
            return Some(Interval::Table(table));
        }
        if let Some(shift @ 0..32) =
            value.is(Opcode::LLVMAShr).then(|| value.operand(1).integer()).flatten()
        {
            let shifted =
                self.signed(self.extractor.evolution_at(value.operand(0), self.at).ok()?)?;
            return Some(if shifted.is_bounded() {
                Interval::Quotient(Box::new(shifted), 1 << shift)
            } else {
                known
            });
        }
        if known.is_bounded() {
            return Some(known);
        }
        if value.is(Opcode::LLVMSelect) {
            let [then, otherwise] = [1, 2].map(|arm| {
                self.signed(self.extractor.evolution_at(value.operand(arm), self.at).ok()?)
            });
            return Some(then?.with(Combination::Either, otherwise?));
        }
        Some(known)
    }

    /// The access of `load`, if the guard can scan what it reads: a dense run of elements that never change,
    /// and that the original is sure to read too.
    fn table(&self, load: Value) -> Option<Access> {
        let extractor = &*self.extractor;
        let own = self.accesses.iter().filter(|(instruction, _)| *instruction == load);
        let (_, access) = own.exactly_one().ok().filter(|_| load.is(Opcode::LLVMLoad))?;
        let (array, last) = (&extractor.scop[access.array], access.subscripts.as_ref()?.last()?);
        let is_written =
            self.accesses.iter().any(|(_, other)| other.array == access.array && other.writes());
        let can_scan = matches!(array.base, Base::Pointer(_))
            && array.flipped_bits == 0
            && load.ty().integer_width() == Some(8 * array.element_bytes as u32)
            && last.linear().ok()??.dims.iter().any(|factor| factor.abs() == 1)
            && extractor.domains.blocks[&load.block()?].exact
            && !is_written;
        can_scan.then(|| access.clone())
    }
}
