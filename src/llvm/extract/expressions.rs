//! Copies ScalarEvolution's expressions into [`Expr`], as one region sees them.

use super::recurrences::is_provisional;
use super::{Extractor, InvariantSource};
use crate::llvm::bindings::{Block, Opcode, Scev, ScevKind, Value};
use crate::scev::{
    Condition, Division, Expr, Extreme, Invalid, InvariantId, Kind, Leaf, Over, signed_range,
};
use llvm_sys::LLVMIntPredicate::*;

/// Nodes of one expression, shared ones counted each time.
const MAX_NODES: u32 = 400;
/// Nodes visited for one expression, the attempts at its phis included.
const MAX_VISITS: u32 = 1500;
/// The [size](Expr::size) of the result. It can double with each visit, since a remainder, a choice
/// and a phi each use a part several times.
const MAX_SIZE: u32 = 2 * MAX_VISITS;

/// One walk over an expression that is used in the block `at`.
pub(super) struct ExprReader<'e, 'a> {
    pub extractor: &'e mut Extractor<'a>,
    pub at: Block,
    /// What stands for the phis whose next values are being mirrored.
    pub bound: Vec<(Value, Expr)>,
    /// The operands of minima that an attempt at a phi has taken not to be the least.
    pub passed_over: Vec<Scev>,
    /// Whether the expression is a subscript, which may wrap round the end of a dimension.
    pub is_subscript: bool,
    nodes: u32,
}

/// Whether it is a division that the model sees through, though ScalarEvolution does not.
pub(super) fn divides(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMSDiv | Opcode::LLVMSRem | Opcode::LLVMAShr))
}

pub(super) fn limited(expr: Expr) -> Result<Expr, Invalid> {
    if expr.size() > MAX_SIZE { Err(Invalid::TooComplex) } else { Ok(expr) }
}

impl<'a> Extractor<'a> {
    pub(super) fn reader_at(&mut self, at: Block) -> ExprReader<'_, 'a> {
        ExprReader {
            extractor: self,
            at,
            bound: vec![],
            passed_over: vec![],
            is_subscript: false,
            nodes: 0,
        }
    }

    pub(super) fn read_subscript(&mut self, scev: Scev, at: Block) -> Result<Expr, Invalid> {
        ExprReader { is_subscript: true, ..self.reader_at(at) }.scev(scev)
    }

    pub(super) fn read_scev(&mut self, scev: Scev, at: Block) -> Result<Expr, Invalid> {
        self.reader_at(at).scev(scev)
    }

    pub(super) fn read_value(&mut self, value: Value, at: Block) -> Result<Expr, Invalid> {
        self.reader_at(at).value(value)
    }

    pub(super) fn read_condition(&mut self, value: Value, at: Block) -> Result<Condition, Invalid> {
        self.reader_at(at).condition(value)
    }

    pub(super) fn evolution_at(&self, value: Value, at: Block) -> Result<Scev, Invalid> {
        self.evolution
            .of(value, self.analyses.loop_of(at))
            .ok_or_else(|| Invalid::Operation(value.kind_name()))
    }
}

impl ExprReader<'_, '_> {
    pub(super) fn visit(&mut self) -> Result<(), Invalid> {
        self.nodes += 1;
        if self.nodes > MAX_VISITS { Err(Invalid::TooComplex) } else { Ok(()) }
    }

    pub(super) fn value(&mut self, value: Value) -> Result<Expr, Invalid> {
        self.scev(self.extractor.evolution_at(value, self.at)?)
    }

    pub(super) fn value_at(&mut self, value: Value, at: Block) -> Result<Expr, Invalid> {
        let before = std::mem::replace(&mut self.at, at);
        let mirrored = self.value(value);
        self.at = before;
        mirrored
    }

    /// Assumes that `condition` holds wherever the expression is used.
    pub(super) fn suppose(&mut self, condition: &Condition) -> Result<(), Invalid> {
        if !condition.operands().into_iter().any(is_provisional) {
            self.extractor.translator.require(condition)?;
            self.extractor.take_requirements(self.at, self.at.terminator());
        }
        Ok(())
    }

    pub(super) fn scev(&mut self, scev: Scev) -> Result<Expr, Invalid> {
        self.visit()?;
        self.copy_of(scev).and_then(limited)
    }

    fn copy_of(&mut self, scev: Scev) -> Result<Expr, Invalid> {
        let parts = self.extractor.evolution.parts(scev);
        let (width, no_signed_wrap) = (parts.width, parts.no_signed_wrap);
        if width > 128 {
            return Err(Invalid::TooWide);
        }
        if parts.size > MAX_NODES {
            return Err(Invalid::TooComplex);
        }
        let inside = parts.over.and_then(|over| self.extractor.loop_id(over));
        self.extractor.ir_map.counted.extend(parts.over.filter(|_| inside.is_none()));
        if parts.kind == ScevKind::Recurrence && parts.operands.len() > 2 && inside.is_none() {
            let id = self.extractor.expression(scev);
            return Ok(Expr::new(
                width,
                Kind::Unknown(Leaf { id, text: scev.text(), range: signed_range(width) }),
            ));
        }
        let (mut own, mut operands) = (parts.operands.clone(), vec![]);
        if parts.kind == ScevKind::Add {
            operands.extend(self.take_row_length(&mut own, width));
        }
        for operand in own {
            operands.push(self.scev(operand)?);
        }
        let kind = match (parts.kind, parts.leaf, parts.over) {
            (ScevKind::Constant, Some(constant), _) => {
                Kind::Constant(constant.integer().ok_or(Invalid::TooWide)?)
            }
            (ScevKind::Unknown, Some(value), _) => return self.unknown(value, scev, width),
            (ScevKind::PointerToInteger, ..) => return Ok(operands.remove(0)),
            (ScevKind::Truncate, ..) => Kind::Truncate(operands.remove(0)),
            (ScevKind::ZeroExtend, ..) => Kind::ZeroExtend(operands.remove(0)),
            (ScevKind::SignExtend, ..) => Kind::SignExtend(operands.remove(0)),
            (ScevKind::Add, ..) => Kind::Add { operands, no_signed_wrap },
            (ScevKind::Mul, ..) => {
                let guessed = self.guess(|guess, reader| guess.product(reader, &operands));
                Kind::Mul { operands: guessed.unwrap_or(operands), no_signed_wrap }
            }
            (ScevKind::UnsignedDivide, ..) => {
                Kind::Divide(Division::UnsignedQuotient, operands.remove(0), operands.remove(0))
            }
            (ScevKind::SignedMax, ..) => Kind::Extreme(Extreme::SignedMax, operands),
            (ScevKind::SignedMin, ..) => Kind::Extreme(Extreme::SignedMin, operands),
            (ScevKind::UnsignedMax, ..) => Kind::Extreme(Extreme::UnsignedMax, operands),
            // The sequential form only stops poison, and parameters are frozen.
            (ScevKind::UnsignedMin | ScevKind::SequentialUnsignedMin, ..) => {
                match self.guess(|guess, reader| guess.minimum(reader, &parts.operands, &operands))
                {
                    Some(guessed) => return guessed,
                    None => Kind::Extreme(Extreme::UnsignedMin, operands),
                }
            }
            (ScevKind::Recurrence, _, Some(_)) if operands.len() > 2 => {
                return Err(Invalid::CounterProduct);
            }
            (ScevKind::Recurrence, _, Some(over)) => {
                let over = match inside {
                    Some(_) if !self.extractor.analyses.contains(over, self.at) => {
                        return Err(Invalid::AfterLoop);
                    }
                    Some(_) => Over::Inside(self.extractor.region.depth_of(over) - 1),
                    None => {
                        let counter = self
                            .extractor
                            .evolution
                            .counter(over, self.extractor.module.integer(width));
                        let text = format!("{{0,+,1}}<%{}>", over.header().label());
                        Over::Around(Leaf {
                            id: self.extractor.expression(counter),
                            text,
                            range: self.range(counter, width),
                        })
                    }
                };
                Kind::Recurrence {
                    start: operands.remove(0),
                    step: operands.remove(0),
                    over,
                    no_signed_wrap,
                }
            }
            (ScevKind::VectorScale, ..) => return Err(Invalid::ScalableVector),
            _ => return Err(Invalid::TooComplex),
        };
        Ok(Expr::new(width, kind))
    }

    /// The distance from the start of one row after another to its end.
    fn row_length(&mut self, end: Value, start: Value, width: u32) -> Option<Expr> {
        let id = self.extractor.common_length(end, Some(start), width)?;
        Some(Expr::new(
            width,
            Kind::Unknown(Leaf { id, text: end.text(), range: signed_range(width) }),
        ))
    }

    /// Takes the terms of a row's length out of a sum.
    fn take_row_length(&mut self, terms: &mut Vec<Scev>, width: u32) -> Option<Expr> {
        let parts = |scev: Scev| self.extractor.evolution.parts(scev);
        let address = |term: Scev| {
            parts(
                *parts(term)
                    .operands
                    .first()
                    .filter(|_| parts(term).kind == ScevKind::PointerToInteger)?,
            )
            .leaf
        };
        let negated = |term: Scev| match parts(term).operands[..] {
            [factor, rest]
                if parts(term).kind == ScevKind::Mul
                    && parts(factor).leaf?.integer() == Some(-1) =>
            {
                address(rest)
            }
            _ => None,
        };
        let (added, end) = terms.iter().find_map(|term| Some((*term, address(*term)?)))?;
        let (taken, start) = terms.iter().find_map(|term| Some((*term, negated(*term)?)))?;
        let length = self.row_length(end, start, width)?;
        terms.retain(|term| ![added, taken].contains(term));
        Some(length)
    }

    fn range(&self, scev: Scev, width: u32) -> (i128, i128) {
        self.extractor.evolution.signed_range(scev).unwrap_or(signed_range(width))
    }

    fn leaf(&self, id: InvariantId, scev: Scev, width: u32) -> Expr {
        // What is known of a value inside the region holds only where the original computes it.
        let (text, range) = match self.extractor.source(id) {
            InvariantSource::Inside(value) => (value.text(), signed_range(width)),
            InvariantSource::Outside(value) => (value.text(), self.range(scev, width)),
            InvariantSource::Expression(own) => (own.text(), signed_range(width)),
        };
        Expr::new(width, Kind::Unknown(Leaf { id, text, range }))
    }

    /// A value that ScalarEvolution does not see through, though the model may.
    fn unknown(&mut self, value: Value, scev: Scev, width: u32) -> Result<Expr, Invalid> {
        if value.is_constant() && value.is_null() {
            return Ok(Expr::constant(width, 0));
        }
        if let Some((_, standing_in)) = self.bound.iter().rfind(|(phi, _)| *phi == value) {
            return Ok(standing_in.clone());
        }
        let divisor = divides(value)
            .then(|| value.operand(1).integer())
            .flatten()
            .filter(|divisor| *divisor > 0);
        if let Some(divisor) = divisor
            .filter(|divisor| !value.is(Opcode::LLVMAShr) || *divisor < i128::from(width) - 1)
        {
            let (kind, divisor) = match value.opcode() {
                Some(Opcode::LLVMSDiv) => (Division::SignedQuotient, divisor),
                Some(Opcode::LLVMSRem) => (Division::SignedRemainder, divisor),
                _ => (Division::FloorQuotient, 1 << divisor),
            };
            // A length that is worked out from two pointers is simpler as one parameter.
            let dividend = value.operand(0);
            let is_length =
                dividend.is(Opcode::LLVMSub) && dividend.operand(0).is(Opcode::LLVMPtrToInt);
            if kind != Division::FloorQuotient && !is_length
                || self.extractor.invariant(value).is_err()
            {
                return Ok(Expr::new(
                    width,
                    Kind::Divide(
                        kind,
                        self.value(value.operand(0))?,
                        Expr::constant(width, divisor),
                    ),
                ));
            }
        }
        let why = match self.extractor.invariant(value) {
            Ok(id) => {
                let leaf = self.leaf(id, scev, width);
                return self
                    .guess(|guess, reader| guess.invariant(reader, id, &leaf))
                    .unwrap_or(Ok(leaf));
            }
            Err(why) => why,
        };
        if let Some(guessed) = self.guess(|guess, reader| guess.opaque_value(reader, value, width))
        {
            return guessed;
        }
        match value.opcode() {
            Some(Opcode::LLVMSelect) => {
                let condition = self.condition(value.operand(0))?;
                Ok(Expr::chosen(
                    &condition,
                    self.value(value.operand(1))?,
                    self.value(value.operand(2))?,
                ))
            }
            Some(Opcode::LLVMICmp) => Ok(Expr::new(
                1,
                Kind::Select(self.condition(value)?, Expr::constant(1, -1), Expr::constant(1, 0)),
            )),
            Some(Opcode::LLVMPHI) => {
                self.header_phi(value).or_else(|| self.joined_phi(value)).ok_or(why)
            }
            _ => Err(why),
        }
    }

    pub(super) fn condition(&mut self, value: Value) -> Result<Condition, Invalid> {
        self.visit()?;
        let is = |index, truth: i128| value.operand(index).integer() == Some(-truth);
        let (first, second) = match value.opcode() {
            Some(Opcode::LLVMICmp) => return self.comparison(value),
            Some(Opcode::LLVMXor) if is(1, 1) => {
                return Ok(self.condition(value.operand(0))?.negated());
            }
            Some(Opcode::LLVMExtractValue)
                if value.extracted_index() == 1
                    && value.operand(0).callee_name().contains(".with.overflow") =>
            {
                return self.overflow(value.operand(0));
            }
            Some(Opcode::LLVMAnd | Opcode::LLVMOr) => (0, 1),
            Some(Opcode::LLVMSelect) if is(2, 0) => (0, 1),
            Some(Opcode::LLVMSelect) if is(1, 1) => (0, 2),
            _ => return Ok(Condition::Equal(self.value(value)?, Expr::constant(1, 0)).negated()),
        };
        let either = value.is(Opcode::LLVMOr) || second == 2;
        let (first, second) =
            (self.condition(value.operand(first))?, self.condition(value.operand(second))?);
        Ok(if either { first.or(second) } else { first.and(second) })
    }

    fn comparison(&mut self, compare: Value) -> Result<Condition, Invalid> {
        let (one, other, width) =
            (compare.operand(0), compare.operand(1), self.extractor.module.pointer_bits());
        let length = matches!(compare.predicate(), LLVMIntEQ | LLVMIntNE) && one.ty().is_pointer();
        let length = length.then(|| {
            self.row_length(one, other, width).or_else(|| self.row_length(other, one, width))
        });
        let (left, right) = match length.flatten() {
            Some(length) => (length, Expr::constant(width, 0)),
            None => (self.value(one)?, self.value(other)?),
        };
        Ok(match compare.predicate() {
            LLVMIntEQ => Condition::Equal(left, right),
            LLVMIntNE => Condition::Equal(left, right).negated(),
            LLVMIntSLT => Condition::SignedLess(left, right),
            LLVMIntSGT => Condition::SignedLess(right, left),
            LLVMIntSGE => Condition::SignedLess(left, right).negated(),
            LLVMIntSLE => Condition::SignedLess(right, left).negated(),
            LLVMIntULT => Condition::UnsignedLess(left, right),
            LLVMIntUGT => Condition::UnsignedLess(right, left),
            LLVMIntUGE => Condition::UnsignedLess(left, right).negated(),
            LLVMIntULE => Condition::UnsignedLess(right, left).negated(),
        })
    }

    /// Whether checked arithmetic overflows: the result, taken in twice the width, is out of range.
    fn overflow(&mut self, call: Value) -> Result<Condition, Invalid> {
        let name = call.callee_name();
        let signed = name.starts_with("llvm.s");
        let (left, right) = (self.value(call.operand(0))?, self.value(call.operand(1))?);
        if left.width > 64 {
            return Err(Invalid::TooWide);
        }
        let (low, high) =
            if signed { signed_range(left.width) } else { (0, (1 << left.width) - 1) };
        let extend = |narrow| {
            Expr::new(128, if signed { Kind::SignExtend(narrow) } else { Kind::ZeroExtend(narrow) })
        };
        let mut operands = vec![extend(left), extend(right)];
        if name.contains("sub") {
            operands[1] = Expr::new(
                128,
                Kind::Mul {
                    operands: vec![Expr::constant(128, -1), operands[1].clone()],
                    no_signed_wrap: true,
                },
            );
        }
        let exact = match name.contains("mul") {
            true => Expr::new(128, Kind::Mul { operands, no_signed_wrap: true }),
            false => Expr::new(128, Kind::Add { operands, no_signed_wrap: true }),
        };
        Ok(Condition::SignedLess(exact.clone(), Expr::constant(128, low))
            .or(Condition::SignedLess(Expr::constant(128, high), exact)))
    }
}
