//! Compares the translation of random expressions with their wrapping evaluation.

use super::*;
use crate::isl::{AstExpr, Ctx, PwAff};
use fastrand::Rng;
use itertools::{Itertools, iproduct};

fn wrapped(value: i128, width: u32) -> i128 {
    value << (128 - width) >> (128 - width)
}

fn unsigned(value: i128, width: u32) -> u128 {
    value.cast_unsigned() << (128 - width) >> (128 - width)
}

impl Expr {
    /// The signed value as LLVM computes it. `None` for poison and for undefined behaviour.
    pub fn wrapping_value(
        &self,
        leaf: &dyn Fn(InvariantId) -> i128,
        counters: &[i128],
    ) -> Option<i128> {
        let of = |operand: &Expr| operand.wrapping_value(leaf, counters);
        let values_of = |operands: &[Expr]| operands.iter().map(of).collect::<Option<Vec<_>>>();
        let (value, no_signed_wrap) = match &*self.kind {
            Kind::Constant(value) => (*value, false),
            Kind::Unknown(invariant) => (leaf(invariant.id), false),
            Kind::Truncate(inner) | Kind::SignExtend(inner) => (of(inner)?, false),
            Kind::ZeroExtend(inner) => (unsigned(of(inner)?, inner.width).cast_signed(), false),
            Kind::Add { operands, no_signed_wrap } => {
                (values_of(operands)?.into_iter().fold(0, i128::wrapping_add), *no_signed_wrap)
            }
            Kind::Mul { operands, no_signed_wrap } => {
                (values_of(operands)?.into_iter().fold(1, i128::wrapping_mul), *no_signed_wrap)
            }
            Kind::Recurrence { start, step, over, no_signed_wrap } => {
                let count = match over {
                    Over::Inside(depth) => counters[*depth],
                    Over::Around(invariant) => {
                        unsigned(leaf(invariant.id), self.width).cast_signed()
                    }
                };
                (of(start)?.wrapping_add(of(step)?.wrapping_mul(count)), *no_signed_wrap)
            }
            Kind::Divide(kind, dividend, divisor) => {
                let (left, right) = (of(dividend)?, of(divisor)?);
                let quotient = match kind {
                    Division::UnsignedQuotient => unsigned(left, self.width)
                        .checked_div(unsigned(right, self.width))?
                        .cast_signed(),
                    Division::SignedQuotient => left.checked_div(right)?,
                    Division::SignedRemainder => left.checked_rem(right)?,
                    Division::FloorQuotient => left.checked_div_euclid(right)?,
                };
                (quotient, false)
            }
            Kind::MinMax(kind, operands) => {
                let (values, magnitude) =
                    (values_of(operands)?.into_iter(), |value: &i128| unsigned(*value, self.width));
                let extreme = match kind {
                    MinMax::SignedMax => values.max(),
                    MinMax::SignedMin => values.min(),
                    MinMax::UnsignedMax => values.max_by_key(magnitude),
                    MinMax::UnsignedMin => values.min_by_key(magnitude),
                };
                (extreme?, false)
            }
            Kind::Select(condition, then, otherwise) => {
                (of(if holds(condition, &of)? { then } else { otherwise })?, false)
            }
        };
        Some(wrapped(value, self.width)).filter(|result| !no_signed_wrap || *result == value)
    }
}

fn holds(condition: &Condition, of: &dyn Fn(&Expr) -> Option<i128>) -> Option<bool> {
    Some(match condition {
        Condition::Equal(left, right) => of(left)? == of(right)?,
        Condition::SignedLess(left, right) => of(left)? < of(right)?,
        Condition::UnsignedLess(left, right) => {
            unsigned(of(left)?, left.width) < unsigned(of(right)?, right.width)
        }
        Condition::Not(inner) => !holds(inner, of)?,
        Condition::And(left, right) => holds(left, of)? & holds(right, of)?,
    })
}

/// The widths of the unknowns: one on each side of the limit for exact wrapping.
const UNKNOWNS: [u32; 2] = [3, 8];
/// Enough for a narrow counter to wrap twice.
const ITERATIONS: i128 = 18;

fn leaf(index: usize) -> Leaf {
    Leaf {
        id: InvariantId(index),
        text: format!("%x{index}"),
        range: signed_range(UNKNOWNS[index]),
    }
}

fn unknown(index: usize) -> Expr {
    Expr::new(UNKNOWNS[index], Kind::Unknown(leaf(index)))
}

fn converted(rng: &mut Rng, inner: Expr, width: u32) -> Expr {
    match inner.width.cmp(&width) {
        std::cmp::Ordering::Equal => inner,
        std::cmp::Ordering::Greater => Expr::new(width, Kind::Truncate(inner)),
        _ if rng.bool() => Expr::new(width, Kind::ZeroExtend(inner)),
        _ => Expr::new(width, Kind::SignExtend(inner)),
    }
}

fn any_width(rng: &mut Rng) -> u32 {
    [1, 3, 7, 8, 12][rng.usize(..5)]
}

/// An expression with at most `levels` operators inside each other. A `fixed` one has no counter.
fn random(rng: &mut Rng, width: u32, levels: u32, fixed: bool) -> Expr {
    let constant = |rng: &mut Rng| Expr::constant(width, wrapped(rng.i128(-6..=6), width));
    let operand = |rng: &mut Rng| random(rng, width, levels.saturating_sub(1), fixed);
    let no_signed_wrap = rng.u8(..3) == 0;
    let kind = match rng.u8(if levels == 0 { 0..3 } else { 2..11 }) {
        0 => return constant(rng),
        1 => {
            let index = rng.usize(..UNKNOWNS.len());
            return converted(rng, unknown(index), width);
        }
        2 => {
            let around = UNKNOWNS
                .iter()
                .position(|bits| *bits == width)
                .filter(|_| fixed || rng.u8(..4) == 0);
            if fixed && around.is_none() {
                return constant(rng);
            }
            let start =
                if levels == 0 { constant(rng) } else { random(rng, width, levels - 1, true) };
            Kind::Recurrence {
                start,
                step: constant(rng),
                over: around.map_or(Over::Inside(0), |index| Over::Around(leaf(index))),
                no_signed_wrap,
            }
        }
        3 | 4 => {
            let operand_width = any_width(rng);
            let inner = random(rng, operand_width, levels - 1, fixed);
            return converted(rng, inner, width);
        }
        5 => Kind::Add { operands: vec![operand(rng), operand(rng)], no_signed_wrap },
        6 => Kind::Mul { operands: vec![constant(rng), operand(rng)], no_signed_wrap },
        7 => Kind::Mul {
            operands: (0..3).map(|_| random(rng, width, 0, true)).collect(),
            no_signed_wrap,
        },
        8 => {
            use Division::*;
            let kind =
                [UnsignedQuotient, SignedQuotient, SignedRemainder, FloorQuotient][rng.usize(..4)];
            let divisor = wrapped(1 << rng.u32(..2), width).max(1)
                + i128::from(kind != FloorQuotient && rng.bool());
            if width == 1 {
                return operand(rng);
            }
            Kind::Divide(kind, operand(rng), Expr::constant(width, divisor))
        }
        9 => {
            use MinMax::*;
            Kind::MinMax(
                [SignedMax, SignedMin, UnsignedMax, UnsignedMin][rng.usize(..4)],
                vec![operand(rng), operand(rng)],
            )
        }
        _ => {
            let (operand_width, compare) = (
                any_width(rng),
                [Condition::Equal, Condition::SignedLess, Condition::UnsignedLess][rng.usize(..3)],
            );
            let condition = compare(
                random(rng, operand_width, levels - 1, fixed),
                random(rng, operand_width, levels - 1, fixed),
            );
            Kind::Select(
                if rng.bool() { condition } else { condition.negated() },
                operand(rng),
                operand(rng),
            )
        }
    };
    Expr::new(width, kind)
}

/// The function's domain and its value, over the parameters and `i0`.
fn compiled(ctx: &Ctx, function: &PwAff) -> [AstExpr; 2] {
    let function = function.bind_domain(&ctx.counter_names(&function.domain()).unwrap());
    let build = function.domain_space().universe().ast_build();
    [build.condition(&function.domain().compute_divs()).unwrap(), build.value(&function).unwrap()]
}

/// Compares at every point where the requirements hold, and counts those points.
fn compare(expr: &Expr) -> usize {
    let ctx = Ctx::new(0);
    let mut translator = Translator::new(&ctx);
    let Ok(function) = translator.function(expr, 1) else { return 0 };
    let [defined, value] = compiled(&ctx, &function);
    let term = |(atoms, coefficient): (&[Atom], i128)| {
        let factor =
            |atom: &Atom| compiled(&ctx, &translator.atom_function(*atom, 1).unwrap())[1].clone();
        atoms.iter().map(factor).fold(AstExpr::Int(coefficient), |product, factor| product * factor)
    };
    let required = |requirement: &Requirement| {
        (
            requirement.value.terms().map(term).fold(AstExpr::Int(0), |sum, term| sum + term),
            requirement.low..=requirement.high,
        )
    };
    let requirements = translator.requirements.iter().map(required).collect_vec();
    let values = |index: usize| {
        let (low, high) = if expr.invariants().contains(&InvariantId(index)) {
            leaf(index).range
        } else {
            (0, 0)
        };
        low..=high
    };
    let mut compared = 0;
    for (narrow, wide, counter) in iproduct!(values(0), values(1), 0..ITERATIONS) {
        let leaves = |id: InvariantId| [narrow, wide][id.0];
        let Some(expected) = expr.wrapping_value(&leaves, &[counter]) else { continue };
        let parameters = translator.parameters.iter().map(|parameter| {
            Some((parameter.name.as_str(), parameter.expr.wrapping_value(&leaves, &[])?))
        });
        let Some(mut names) = parameters.collect::<Option<Vec<_>>>() else { continue };
        names.push(("i0", counter));
        if requirements.iter().all(|(value, range)| range.contains(&value.value_at(&names))) {
            let found = (defined.value_at(&names) != 0).then(|| value.value_at(&names));
            assert_eq!(
                found,
                Some(expected),
                "{expr} as {function}, at x0 = {narrow}, x1 = {wide}, i0 = {counter}\n{expr:?}"
            );
            compared += 1;
        }
    }
    compared
}

#[test]
fn translations_agree_with_wrapping_evaluation() {
    const EXPRESSIONS: u64 = 1500;
    let seeded = |seed| {
        let mut rng = Rng::with_seed(seed);
        let width = any_width(&mut rng);
        random(&mut rng, width, 1 + seed as u32 % 3, false)
    };
    let translated = (0..EXPRESSIONS).filter(|seed| compare(&seeded(*seed)) > 0).count() as u64;
    assert!(
        translated > EXPRESSIONS * 3 / 4,
        "only {translated} expressions were compared at any point"
    );
}

#[test]
fn narrow_arithmetic_is_exact_everywhere() {
    let counter = Kind::Recurrence {
        start: unknown(0),
        step: Expr::constant(3, 3),
        over: Over::Inside(0),
        no_signed_wrap: false,
    };
    let expr = Expr::new(64, Kind::ZeroExtend(Expr::new(3, counter)));
    assert_eq!(compare(&expr), 8 * ITERATIONS as usize);
}

#[test]
fn wide_zero_extension_is_exact_where_its_operand_is_not_negative() {
    assert_eq!(compare(&Expr::new(64, Kind::ZeroExtend(unknown(1)))), 128 * ITERATIONS as usize);
}

#[test]
fn delinearised_subscripts_add_up_to_the_offset() {
    let atoms = [Atom::Parameter(0), Atom::Parameter(1)];
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let mut term = |counter: Option<usize>| {
            let factors = atoms
                .into_iter()
                .filter(|_| rng.bool())
                .chain(counter.map(Atom::Counter))
                .collect();
            Polynomial::term(factors, 4 * rng.i128(-3..40))
        };
        let mut offset = || {
            [None, Some(0), Some(1), Some(1)]
                .map(&mut term)
                .iter()
                .fold(Polynomial::default(), |sum, term| sum.add(term).unwrap())
        };
        let offsets = [offset(), offset()];
        let Ok(shape) = delinearise(&offsets, 4, Some(&[])) else { continue };
        for (offset, subscripts) in offsets.iter().zip(&shape.subscripts) {
            let products = subscripts
                .iter()
                .zip(&shape.strides)
                .map(|(subscript, stride)| subscript.mul(stride).unwrap());
            assert_eq!(
                &products.fold(Polynomial::default(), |sum, product| sum.add(&product).unwrap()),
                offset,
                "seed {seed}"
            );
        }
    }
}
