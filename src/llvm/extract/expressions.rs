//! Reads ScalarEvolution's expressions into [`Expr`], which knows nothing of LLVM.
//!
//! An expression is read as one region sees it. A recurrence over one of the region's loops uses
//! that loop's counter, and a value that does not change in the region becomes an invariant. Where
//! ScalarEvolution gives up, as it does on signed divisions, selects and some phis, the reader
//! looks at the instruction itself, or asks the guesses.

use super::recurrences::is_provisional;
use super::{Extractor, InvariantSource};
use crate::llvm::bindings::{Block, Loop, Opcode, Predicate, Scev, ScevKind, Value};
use crate::scev::{
    Class, Condition, Division, Expr, Invalid, InvariantId, Kind, Leaf, MinMax, Over, signed_range,
};

/// The most nodes in one of ScalarEvolution's expressions. A shared node counts each time it is
/// used.
const MAX_NODES: u32 = 400;
/// The most nodes visited to read one expression, including the attempts at its phis.
const MAX_VISITS: u32 = 1500;
/// The largest [size](Expr::size) of the result. The size can double with each visit, since a
/// remainder, a select and a phi each use an operand several times.
const MAX_SIZE: u32 = 2 * MAX_VISITS;

/// Reads one expression, which is used in the block `at`.
pub(super) struct ExprReader<'e, 'a> {
    pub extractor: &'e mut Extractor<'a>,
    pub at: Block,
    /// The phis whose next values are being read, each with the expression to use in its place.
    pub substitutions: Vec<(Value, Expr)>,
    /// A condition on data, with the value that it is taken to have in the current iteration.
    pub given: Option<(Value, bool)>,
    /// The operands of minima that were taken not to be the least while a phi's closed form was
    /// sought.
    pub ignored_operands: Vec<Scev>,
    /// Whether the expression is a subscript, which may wrap round the end of a dimension.
    pub is_subscript: bool,
    visits: u32,
}

/// Whether `value` is a signed division, remainder or shift. The model sees through those with a
/// constant second operand, though ScalarEvolution does not.
pub(super) fn divides(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::LLVMSDiv | Opcode::LLVMSRem | Opcode::LLVMAShr))
}

/// Refuses an expression that has grown too large.
pub(super) fn limited(expr: Expr) -> Result<Expr, Invalid> {
    if expr.size() > MAX_SIZE { Err(Invalid::TooComplex) } else { Ok(expr) }
}

impl<'a> Extractor<'a> {
    pub(super) fn reader_at(&mut self, at: Block) -> ExprReader<'_, 'a> {
        ExprReader {
            extractor: self,
            at,
            substitutions: vec![],
            given: None,
            ignored_operands: vec![],
            is_subscript: false,
            visits: 0,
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

    /// ScalarEvolution's expression for `value`, as seen from the loop that holds `at`.
    pub(super) fn evolution_at(&self, value: Value, at: Block) -> Result<Scev, Invalid> {
        self.evolution
            .of(value, self.analyses.loop_of(at))
            .ok_or_else(|| Invalid::Operation(value.kind_name()))
    }
}

impl ExprReader<'_, '_> {
    /// Counts one step of the walk, and fails once there have been too many.
    pub(super) fn visit(&mut self) -> Result<(), Invalid> {
        self.visits += 1;
        if self.visits > MAX_VISITS { Err(Invalid::TooComplex) } else { Ok(()) }
    }

    pub(super) fn value(&mut self, value: Value) -> Result<Expr, Invalid> {
        self.scev(self.extractor.evolution_at(value, self.at)?)
    }

    /// The constant for `value`, if it is the given condition. A phi's next value is read for all iterations
    /// at once, so nothing is given there: `k += a[i] > 0` does not step by a constant.
    pub(super) fn given_truth(&self, value: Value) -> Option<Expr> {
        let given =
            self.given.filter(|(given, _)| *given == value && self.substitutions.is_empty());
        given.map(|(_, holds)| Expr::constant(1, -i128::from(holds)))
    }

    pub(super) fn value_at(&mut self, value: Value, at: Block) -> Result<Expr, Invalid> {
        let before = std::mem::replace(&mut self.at, at);
        let expr = self.value(value);
        self.at = before;
        expr
    }

    /// Assumes that `condition` holds wherever the expression is used. A condition on the
    /// placeholder for a phi is skipped. It comes up again when the phi is read with its closed
    /// form.
    pub(super) fn suppose(&mut self, condition: &Condition) -> Result<(), Invalid> {
        if !condition.operands().into_iter().any(is_provisional) {
            self.extractor.translator.require(condition)?;
            self.extractor.take_requirements(self.at, self.at.terminator());
        }
        Ok(())
    }

    pub(super) fn scev(&mut self, scev: Scev) -> Result<Expr, Invalid> {
        self.visit()?;
        let expr = self.convert(scev).and_then(limited)?;
        let is_strided_choice =
            || matches!(*expr.kind, Kind::Select(..)) && expr.class() == Ok(Class::Strided);
        match !self.extractor.translator.chooses_by_dimension && is_strided_choice() {
            true => Err(Invalid::ScaledCounter),
            false => Ok(expr),
        }
    }

    fn convert(&mut self, scev: Scev) -> Result<Expr, Invalid> {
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
        // A recurrence of higher order is not affine, but over a loop outside the region it is
        // invariant.
        if parts.kind == ScevKind::Recurrence && parts.operands.len() > 2 && inside.is_none() {
            let id = self.extractor.invariant_expression(scev);
            return Ok(Expr::new(
                width,
                Kind::Unknown(Leaf { id, text: scev.text(), range: signed_range(width) }),
            ));
        }
        let (mut sources, mut operands) = (parts.operands.clone(), vec![]);
        if parts.kind == ScevKind::Add {
            operands.extend(self.take_row_length(&mut sources, width));
            operands.extend(self.take_rounded_up(&mut sources).transpose()?);
        }
        for operand in sources {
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
            (ScevKind::SignedMax, ..) => Kind::MinMax(MinMax::SignedMax, operands),
            (ScevKind::SignedMin, ..) => Kind::MinMax(MinMax::SignedMin, operands),
            (ScevKind::UnsignedMax, ..) => Kind::MinMax(MinMax::UnsignedMax, operands),
            // The sequential form differs only in how it treats poison, and parameters are frozen.
            (ScevKind::UnsignedMin | ScevKind::SequentialUnsignedMin, ..) => {
                match self.guess(|guess, reader| guess.minimum(reader, &parts.operands, &operands))
                {
                    Some(guessed) => return guessed,
                    None => Kind::MinMax(MinMax::UnsignedMin, operands),
                }
            }
            (ScevKind::Recurrence, _, Some(_)) if operands.len() > 2 => {
                return Err(Invalid::CounterProduct);
            }
            (ScevKind::Recurrence, _, Some(ended))
                if inside.is_some() && !self.extractor.analyses.contains(ended, self.at) =>
            {
                let count = self.counted_repeats(ended, width).ok_or(Invalid::AfterLoop)?;
                return Ok(operands.remove(1).times(count).plus(operands.remove(0)));
            }
            (ScevKind::Recurrence, _, Some(over)) => {
                let over = self.recurrence_loop(over, width)?;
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

    /// How a recurrence of `width` bits refers to its loop: by its depth if it is in the region, and
    /// otherwise by its counter, which is then an invariant.
    fn recurrence_loop(&mut self, over: Loop, width: u32) -> Result<Over, Invalid> {
        if self.extractor.loop_id(over).is_some() {
            return Ok(Over::Inside(self.extractor.region.depth_of(over) - 1));
        }
        let counter = self.extractor.evolution.counter(over, self.extractor.module.integer(width));
        let text = format!("{{0,+,1}}<{}>", self.extractor.flow.text_of(over.header().as_value()));
        let id = self.extractor.invariant_expression(counter);
        Ok(Over::Around(Leaf { id, text, range: self.range(counter, width) }))
    }

    /// `end - start` as an invariant, if the two are the pointers to the end and the start of a row.
    pub(super) fn row_length(&mut self, end: Value, start: Value, width: u32) -> Option<Expr> {
        let id = self.extractor.common_length(end, Some(start), width)?;
        Some(Expr::new(
            width,
            Kind::Unknown(Leaf {
                id,
                text: self.extractor.flow.text_of(end),
                range: signed_range(width),
            }),
        ))
    }

    /// If a sum has the terms `end` and `-1 * start` of a row, removes them and returns the row's
    /// length.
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
        let (subtracted, start) = terms.iter().find_map(|term| Some((*term, negated(*term)?)))?;
        let length = self.row_length(end, start, width)?;
        terms.retain(|term| ![added, subtracted].contains(term));
        Some(length)
    }

    /// If a sum has the terms `length / step` and `length % step != 0`, and a guess knows their total,
    /// removes them and returns that.
    fn take_rounded_up(&mut self, terms: &mut Vec<Scev>) -> Option<Result<Expr, Invalid>> {
        let evolution = self.extractor.evolution;
        let (carry, remainder) = terms.iter().find_map(|term| {
            let extended =
                Some(evolution.parts(*term)).filter(|parts| parts.kind == ScevKind::ZeroExtend)?;
            let test = evolution
                .parts(extended.operands[0])
                .leaf
                .filter(|test| test.is(Opcode::LLVMICmp))?;
            let is_inexact = test.predicate() == Predicate::LLVMIntNE && test.operand(1).is_null();
            (is_inexact && test.operand(0).is(Opcode::LLVMURem)).then(|| (*term, test.operand(0)))
        })?;
        let [length, step] =
            [0, 1].map(|index| self.extractor.evolution_at(remainder.operand(index), self.at).ok());
        let divided = [length?, step?];
        let quotient = *terms.iter().find(|term| {
            let parts = evolution.parts(**term);
            parts.kind == ScevKind::UnsignedDivide && parts.operands == divided
        })?;
        let (length, step) = (self.scev(divided[0]).ok()?, self.scev(divided[1]).ok()?);
        let total = self.guess(|guess, reader| guess.rounded_up(reader, &length, &step))?;
        terms.retain(|term| ![carry, quotient].contains(term));
        Some(total)
    }

    fn range(&self, scev: Scev, width: u32) -> (i128, i128) {
        self.extractor.evolution.signed_range(scev).unwrap_or(signed_range(width))
    }

    fn leaf(&self, id: InvariantId, scev: Scev, width: u32) -> Expr {
        // The range of a value inside the region holds only where the original computes it, and the
        // guard computes it earlier.
        let (text, range) = match self.extractor.source(id) {
            InvariantSource::Inside(value) => {
                (self.extractor.flow.text_of(value), signed_range(width))
            }
            InvariantSource::Outside(value) => {
                (self.extractor.flow.text_of(value), self.range(scev, width))
            }
            InvariantSource::Expression(expression) => (expression.text(), signed_range(width)),
        };
        Expr::new(width, Kind::Unknown(Leaf { id, text, range }))
    }

    /// Reads a signed division, remainder or shift by a positive constant. `None` for any other value,
    /// and for one that is better left as a single invariant.
    fn division(&mut self, value: Value, width: u32) -> Result<Option<Expr>, Invalid> {
        let constant = divides(value).then(|| value.operand(1).integer()).flatten();
        let Some(constant) = constant.filter(|constant| *constant > 0) else { return Ok(None) };
        let (kind, divisor) = match value.opcode() {
            Some(Opcode::LLVMSDiv) => (Division::SignedQuotient, constant),
            Some(Opcode::LLVMSRem) => (Division::SignedRemainder, constant),
            _ if constant < i128::from(width) - 1 => (Division::FloorQuotient, 1 << constant),
            _ => return Ok(None),
        };
        // An invariant shift, or a length such as `(end - start) / 24`, is simpler as one parameter.
        let dividend = value.operand(0);
        let is_length =
            dividend.is(Opcode::LLVMSub) && dividend.operand(0).is(Opcode::LLVMPtrToInt);
        if (kind == Division::FloorQuotient || is_length) && self.extractor.invariant(value).is_ok()
        {
            return Ok(None);
        }
        let (dividend, divisor) = (self.value(dividend)?, Expr::constant(width, divisor));
        Ok(Some(Expr::new(width, Kind::Divide(kind, dividend, divisor))))
    }

    /// A value that ScalarEvolution does not see through, though the model may.
    fn unknown(&mut self, value: Value, scev: Scev, width: u32) -> Result<Expr, Invalid> {
        if value.is_constant() && value.is_null() {
            return Ok(Expr::constant(width, 0));
        }
        if let Some((_, substitute)) = self.substitutions.iter().rfind(|(phi, _)| *phi == value) {
            return Ok(substitute.clone());
        }
        if let Some(truth) = self.given_truth(value) {
            return Ok(truth);
        }
        if let Some(division) = self.division(value, width)? {
            return Ok(division);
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
}
