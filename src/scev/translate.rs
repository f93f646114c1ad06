//! From expressions to polynomials and piecewise-affine functions.

use super::{
    Atom, Class, Condition, Division, Expr, Extreme, Invalid, Kind, Over, Polynomial, signed_range,
};
use crate::isl::{Ctx, Dim, PwAff, Set, Space};
use std::collections::HashMap;

/// Up to this width, wrapping is modelled exactly.
const NARROW: u32 = 7;
const MAX_PIECES: usize = 100;
/// Parameters that one condition, or the choice among a function's pieces, may depend on.
const MAX_DECIDING: usize = 12;

/// A value that is fixed while the SCoP runs, as isl knows it.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub expr: Expr,
    pub range: (i128, i128),
}

/// What becomes of a product of parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// One parameter stands for it.
    Whole,
    /// It is multiplied out, so that strides can be divided off.
    Expanded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RequirementKind {
    NoWrap,
    NotNegative,
    Divisible,
    Holds,
}

/// `low <= value <= high` must hold wherever the translated expression is evaluated.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    pub kind: RequirementKind,
    pub value: Polynomial,
    pub low: i128,
    pub high: i128,
}

/// A polynomial that is congruent to an expression, and whether it is known to equal it.
struct Congruent(Polynomial, bool);

/// Translates the expressions of one SCoP, and collects their parameters.
pub struct Translator {
    pub parameters: Vec<Parameter>,
    /// What the translations so far rely on. The caller takes them, and adds where they apply.
    pub requirements: Vec<Requirement>,
    /// Each function over as few counters as it needs.
    functions: Vec<PwAff>,
    by_text: HashMap<String, Atom>,
    products: Products,
    ctx: Ctx,
}

impl Translator {
    pub fn new(ctx: &Ctx) -> Self {
        Translator {
            parameters: vec![],
            requirements: vec![],
            functions: vec![],
            by_text: HashMap::new(),
            products: Products::Whole,
            ctx: ctx.clone(),
        }
    }

    /// Undoes an attempt: drops the requirements not yet taken, and all but `kept` parameters.
    pub fn forget_parameters(&mut self, kept: usize) {
        self.requirements.clear();
        self.parameters.truncate(kept);
    }

    /// The iteration space of `depth` loops.
    pub fn space(&self, depth: usize) -> Space {
        self.ctx.set_space(0, depth)
    }

    /// The signed value of `expr`.
    pub fn value(&mut self, expr: &Expr, products: Products) -> Result<Polynomial, Invalid> {
        expr.class()?;
        self.products = products;
        self.exact(expr)
    }

    /// The signed value of `expr`, inside `depth` loops.
    pub fn function(&mut self, expr: &Expr, depth: usize) -> Result<PwAff, Invalid> {
        if expr.class()? == Class::Strided {
            return Err(Invalid::ScaledCounter);
        }
        let value = self.value(expr, Products::Whole)?;
        self.affine(&value, depth)
    }

    /// The iterations of `depth` loops in which `condition` holds.
    pub fn set(&mut self, condition: &Condition, depth: usize) -> Result<Set, Invalid> {
        if condition.class()? == Class::Strided {
            return Err(Invalid::ScaledCounter);
        }
        self.products = Products::Whole;
        self.holds(condition, depth)
    }

    /// Requires `condition`, which may have strides, wherever it is evaluated.
    pub fn require(&mut self, condition: &Condition) -> Result<(), Invalid> {
        let (negated, plain) = match condition {
            Condition::Not(inner) => (true, &**inner),
            other => (false, other),
        };
        let (left, right) = match plain {
            Condition::And(first, second) if !negated => {
                return self.require(first).and(self.require(second));
            }
            Condition::SignedLess(left, right) | Condition::UnsignedLess(left, right) => {
                (left, right)
            }
            Condition::Equal(left, right) => (left, right),
            _ => return Err(Invalid::ScaledCounter),
        };
        let (left, right) =
            (self.value(left, Products::Expanded)?, self.value(right, Products::Expanded)?);
        let (less, more) = if negated { (right, left) } else { (left, right) };
        let gap = more.sub(&less)?;
        match plain {
            Condition::Equal(..) if negated => return Err(Invalid::ScaledCounter),
            Condition::Equal(..) => self.demand(RequirementKind::Holds, &gap, 0, 0),
            _ => self.demand(RequirementKind::Holds, &gap, i128::from(!negated), i128::MAX),
        }
        if matches!(plain, Condition::UnsignedLess(..)) {
            self.demand(RequirementKind::Holds, &less, 0, i128::MAX);
        }
        Ok(())
    }

    /// A polynomial with constant strides, inside `depth` loops. Products become parameters.
    pub fn affine(&mut self, value: &Polynomial, depth: usize) -> Result<PwAff, Invalid> {
        let mut sum = Polynomial::default();
        for (atoms, coefficient) in value.terms() {
            let atoms = if atoms.len() > 1 { vec![self.product(atoms)?] } else { atoms.to_vec() };
            sum = sum.add(&Polynomial::term(atoms, coefficient))?;
        }
        self.linear(&sum, depth)
    }

    /// A polynomial without products, inside `depth` loops.
    pub fn linear(&self, value: &Polynomial, depth: usize) -> Result<PwAff, Invalid> {
        let constant = self.space(depth).universe().constant(&self.ctx.val(value.constant_term()));
        value.terms().try_fold(constant, |sum, (atoms, coefficient)| match atoms {
            [] => Ok(sum),
            [only] => limited(
                sum.add(&self.atom_function(*only, depth)?.scale(&self.ctx.val(coefficient))),
            ),
            _ => Err(Invalid::ScaledCounter),
        })
    }

    pub fn atom_function(&self, atom: Atom, depth: usize) -> Result<PwAff, Invalid> {
        let space = self.space(depth);
        match atom {
            Atom::Parameter(index) => {
                Ok(space.universe().parameter(&self.ctx.id(&self.parameters[index].name)))
            }
            Atom::Counter(position) if position < depth => Ok(space.variable(position)),
            Atom::Counter(_) => Err(Invalid::AfterLoop),
            Atom::FixedFunction(index) | Atom::VaryingFunction(index) => {
                let function = &self.functions[index];
                let missing =
                    depth.checked_sub(function.dim(Dim::In)?).ok_or(Invalid::AfterLoop)?;
                Ok(function.add_dims(Dim::In, missing))
            }
        }
    }

    /// The parameter for a product of parameters, which is required not to wrap.
    fn product(&mut self, atoms: &[Atom]) -> Result<Atom, Invalid> {
        let factor = |atom: &Atom| match atom {
            Atom::Parameter(index) => Ok(self.parameters[*index].expr.clone()),
            Atom::FixedFunction(_) => Err(Invalid::TooComplex),
            _ => Err(Invalid::ScaledCounter),
        };
        let mut operands = atoms.iter().map(factor).collect::<Result<Vec<_>, _>>()?;
        let width = operands.iter().map(|operand| operand.width).fold(64, u32::max);
        for operand in operands.iter_mut().filter(|operand| operand.width < width) {
            *operand = Expr::new(width, Kind::SignExtend(operand.clone()));
        }
        let (low, high) = signed_range(width);
        self.demand(RequirementKind::NoWrap, &Polynomial::term(atoms.to_vec(), 1), low, high);
        Ok(self.parameter(Expr::new(width, Kind::Mul { operands, no_signed_wrap: false })))
    }

    fn parameter(&mut self, expr: Expr) -> Atom {
        if let Some(index) = self.parameters.iter().position(|known| known.expr == expr) {
            return Atom::Parameter(index);
        }
        let index = self.parameters.len();
        let (own, range) = match &*expr.kind {
            Kind::Unknown(leaf) => (identifier(&leaf.text), leaf.range),
            _ => (None, signed_range(expr.width)),
        };
        let own = own.filter(|name| self.parameters.iter().all(|known| known.name != *name));
        self.parameters.push(Parameter { name: own.unwrap_or(format!("p_{index}")), expr, range });
        Atom::Parameter(index)
    }

    fn demand(&mut self, kind: RequirementKind, value: &Polynomial, low: i128, high: i128) {
        if !self.bounds(value).is_some_and(|(least, most)| low <= least && most <= high) {
            self.requirements.push(Requirement { kind, value: value.clone(), low, high });
        }
    }

    /// Bounds that follow from the parameters' ranges alone.
    fn bounds(&self, value: &Polynomial) -> Option<(i128, i128)> {
        value.terms().try_fold((0i128, 0i128), |(least, most), (atoms, coefficient)| {
            let (low, high) =
                atoms.iter().try_fold((coefficient, coefficient), |(low, high), atom| {
                    let Atom::Parameter(index) = atom else { return None };
                    let (from, to) = self.parameters[*index].range;
                    let ends = [
                        low.checked_mul(from)?,
                        low.checked_mul(to)?,
                        high.checked_mul(from)?,
                        high.checked_mul(to)?,
                    ];
                    Some((ends.into_iter().min()?, ends.into_iter().max()?))
                })?;
            Some((least.checked_add(low)?, most.checked_add(high)?))
        })
    }

    /// How many loops `expr` needs around it.
    pub fn depth_of(expr: &Expr) -> usize {
        let own = match &*expr.kind {
            Kind::Recurrence { over: Over::Inside(depth), .. } => depth + 1,
            _ => 0,
        };
        expr.operands().into_iter().map(Self::depth_of).fold(own, usize::max)
    }

    /// An atom for `function`; equal functions share one, so that they divide each other.
    fn name_function(&mut self, function: PwAff) -> Result<Polynomial, Invalid> {
        let mut function = limited(function.coalesce())?;
        let mut depth = function.dim(Dim::In)?;
        while depth > 0 && !function.involves_dims(Dim::In, depth - 1, 1)? {
            depth -= 1;
            function = function.drop_dims(Dim::In, depth, 1);
        }
        let index = self.functions.len();
        let fresh =
            if depth == 0 { Atom::FixedFunction(index) } else { Atom::VaryingFunction(index) };
        let atom = *self.by_text.entry(function.to_string()).or_insert(fresh);
        if atom == fresh {
            self.functions.push(function);
        }
        Ok(Polynomial::atom(atom))
    }

    fn exact_function(&mut self, expr: &Expr, depth: usize) -> Result<PwAff, Invalid> {
        let value = self.exact(expr)?;
        self.affine(&value, depth)
    }

    fn exact(&mut self, expr: &Expr) -> Result<Polynomial, Invalid> {
        let Congruent(value, equal) = self.congruent(expr)?;
        let (low, high) = signed_range(expr.width);
        if equal {
            return Ok(value);
        }
        if expr.width <= NARROW && value.has_constant_strides() {
            let shifted =
                self.affine(&value, Self::depth_of(expr))?.add_constant(&self.ctx.val(-low));
            return self.name_function(
                shifted.modulo(&self.ctx.val(-2 * low)).add_constant(&self.ctx.val(low)),
            );
        }
        self.demand(RequirementKind::NoWrap, &value, low, high);
        Ok(value)
    }

    /// The unsigned value of `expr`.
    fn unsigned(&mut self, expr: &Expr) -> Result<Polynomial, Invalid> {
        if let Some(value) = expr.as_constant().filter(|_| expr.width < 127) {
            return Ok(Polynomial::constant(value.rem_euclid(1 << expr.width)));
        }
        let Congruent(value, equal) = self.congruent(expr)?;
        if expr.width > NARROW || !value.has_constant_strides() {
            let high = if equal { i128::MAX } else { signed_range(expr.width).1 };
            self.demand(RequirementKind::NotNegative, &value, 0, high);
            return Ok(value);
        }
        let function = self.affine(&value, Self::depth_of(expr))?;
        let modulus = self.ctx.val(1i128 << expr.width);
        if !equal {
            return self.name_function(function.modulo(&modulus));
        }
        let positive = function.nonnegative();
        let wrapped = function.add_constant(&modulus).intersect_domain(&positive.complement());
        self.name_function(function.intersect_domain(&positive).union_add(&wrapped))
    }

    fn whole(&mut self, expr: &Expr, no_signed_wrap: bool) -> Result<Congruent, Invalid> {
        let (factor, rest) = expr.strip_factor();
        let value = Polynomial::atom(self.parameter(rest)).scale(factor)?;
        // A product that does not wrap has factors that do not, unless it is `-1 * MIN`.
        Ok(Congruent(value, factor == 1 || no_signed_wrap && factor > 0))
    }

    fn congruent(&mut self, expr: &Expr) -> Result<Congruent, Invalid> {
        let whole = self.products == Products::Whole;
        Ok(match &*expr.kind {
            Kind::Constant(value) => Congruent(Polynomial::constant(*value), true),
            Kind::Unknown(_) => return self.whole(expr, true),
            Kind::Truncate(inner) => Congruent(self.congruent(inner)?.0, false),
            Kind::SignExtend(inner) => Congruent(self.exact(inner)?, true),
            Kind::ZeroExtend(inner) => Congruent(self.unsigned(inner)?, true),
            Kind::Add { operands, no_signed_wrap } => {
                self.fold(operands, *no_signed_wrap, 0, Polynomial::add)?
            }
            Kind::Mul { operands, no_signed_wrap } => {
                let variable =
                    operands.iter().filter(|operand| operand.as_constant().is_none()).count();
                if whole && variable > 1 && expr.class()? == Class::Parameter {
                    return self.whole(expr, *no_signed_wrap);
                }
                self.fold(operands, *no_signed_wrap, 1, Polynomial::mul)?
            }
            Kind::Recurrence { start, step, over, no_signed_wrap } => {
                let Congruent(first, first_equal) = self.congruent(start)?;
                let (counter, counter_equal) = match over {
                    Over::Inside(depth) => (Atom::Counter(*depth), true),
                    Over::Around(_) if whole && step.as_constant().is_none() => {
                        let ((factor, step), start) =
                            (step.strip_factor(), Expr::constant(expr.width, 0));
                        let rest = Kind::Recurrence {
                            start,
                            step,
                            over: over.clone(),
                            no_signed_wrap: false,
                        };
                        let rest = Polynomial::atom(self.parameter(Expr::new(expr.width, rest)));
                        return Ok(Congruent(
                            first.add(&rest.scale(factor)?)?,
                            factor == 1 && first.is_zero(),
                        ));
                    }
                    Over::Around(leaf) => {
                        let counter =
                            self.parameter(Expr::new(expr.width, Kind::Unknown(leaf.clone())));
                        (
                            counter,
                            leaf.range.0 >= 0 || first.is_zero() && step.as_constant() == Some(1),
                        )
                    }
                };
                let Congruent(stride, stride_equal) = self.congruent(step)?;
                let value = first.add(&stride.mul(&Polynomial::atom(counter))?)?;
                Congruent(value, *no_signed_wrap && first_equal && stride_equal && counter_equal)
            }
            Kind::Divide(kind, dividend, divisor) => {
                match divisor.as_constant().filter(|value| *value > 0) {
                    Some(divisor) => Congruent(self.divide(*kind, dividend, divisor)?, true),
                    None => return self.whole(expr, true),
                }
            }
            Kind::Extreme(kind, operands) => {
                let depth = Self::depth_of(expr);
                let (first, rest) = operands.split_first().ok_or(Invalid::TooComplex)?;
                let mut result = self.comparable(*kind, first, depth)?;
                for operand in rest {
                    let next = self.comparable(*kind, operand, depth)?;
                    let greater = matches!(kind, Extreme::SignedMax | Extreme::UnsignedMax);
                    result = limited(if greater { result.max(&next) } else { result.min(&next) })?;
                }
                let signed = matches!(kind, Extreme::SignedMax | Extreme::SignedMin);
                let small = |operand: &Expr| operand.as_constant().is_none_or(|value| value >= 0);
                Congruent(
                    self.name_function(result)?,
                    signed || expr.width > NARROW && operands.iter().all(small),
                )
            }
            Kind::Select(condition, then, otherwise) => {
                let depth = Self::depth_of(expr);
                let taken = self.holds(condition, depth)?;
                let then = self.exact_function(then, depth)?.intersect_domain(&taken);
                let otherwise =
                    self.exact_function(otherwise, depth)?.intersect_domain(&taken.complement());
                Congruent(self.name_function(then.union_add(&otherwise))?, true)
            }
        })
    }

    fn comparable(
        &mut self,
        kind: Extreme,
        operand: &Expr,
        depth: usize,
    ) -> Result<PwAff, Invalid> {
        let value = match kind {
            Extreme::SignedMax | Extreme::SignedMin => self.exact(operand)?,
            Extreme::UnsignedMax | Extreme::UnsignedMin => self.unsigned(operand)?,
        };
        self.affine(&value, depth)
    }

    fn fold(
        &mut self,
        operands: &[Expr],
        no_signed_wrap: bool,
        identity: i128,
        combine: fn(&Polynomial, &Polynomial) -> Result<Polynomial, Invalid>,
    ) -> Result<Congruent, Invalid> {
        operands.iter().try_fold(
            Congruent(Polynomial::constant(identity), no_signed_wrap),
            |so_far, operand| {
                let Congruent(value, equal) = self.congruent(operand)?;
                Ok(Congruent(combine(&so_far.0, &value)?, so_far.1 && equal))
            },
        )
    }

    fn divide(
        &mut self,
        kind: Division,
        dividend: &Expr,
        divisor: i128,
    ) -> Result<Polynomial, Invalid> {
        let value = match kind {
            // By 1, a narrow result would be the unsigned value, which is not the signed one.
            Division::UnsignedQuotient if divisor > 1 => self.unsigned(dividend)?,
            _ => self.exact(dividend)?,
        };
        if kind != Division::SignedRemainder
            && (value.content() % divisor == 0 || !value.has_constant_strides())
        {
            return self.divide_terms(&value, divisor);
        }
        let depth = Self::depth_of(dividend);
        let function = self.affine(&value, depth)?;
        let divisor = self.ctx.val(divisor);
        let constant = self.space(depth).universe().constant(&divisor);
        self.name_function(match kind {
            Division::UnsignedQuotient | Division::FloorQuotient => {
                function.scale_down(&divisor).floor()
            }
            Division::SignedQuotient => function.truncating_quotient(&constant),
            Division::SignedRemainder => function.truncating_remainder(&constant),
        })
    }

    /// Divides term by term. A stride in bytes, as Fortran's descriptors hold, is required to divide.
    fn divide_terms(&mut self, value: &Polynomial, divisor: i128) -> Result<Polynomial, Invalid> {
        value.terms().try_fold(Polynomial::default(), |sum, (atoms, coefficient)| {
            if coefficient % divisor == 0 {
                return sum.add(&Polynomial::term(atoms.to_vec(), coefficient / divisor));
            }
            let (stride, rest) = atoms
                .split_first()
                .filter(|(first, _)| !first.varies())
                .ok_or(Invalid::ScaledCounter)?;
            let part = self.atom_function(*stride, 0)?.scale_down(&self.ctx.val(divisor)).floor();
            let part = self.name_function(part)?;
            self.demand(
                RequirementKind::Divisible,
                &Polynomial::atom(*stride).sub(&part.scale(divisor)?)?,
                0,
                0,
            );
            sum.add(&part.mul(&Polynomial::term(rest.to_vec(), coefficient))?)
        })
    }

    fn holds(&mut self, condition: &Condition, depth: usize) -> Result<Set, Invalid> {
        let set = match condition {
            Condition::Equal(left, right) => {
                self.exact_function(left, depth)?.eq(&self.exact_function(right, depth)?)
            }
            Condition::SignedLess(left, right) => {
                self.exact_function(left, depth)?.lt(&self.exact_function(right, depth)?)
            }
            Condition::UnsignedLess(left, right) => self.unsigned_less(left, right, depth)?,
            Condition::Not(inner) => self.holds(inner, depth)?.complement(),
            Condition::And(left, right) => {
                self.holds(left, depth)?.intersect(&self.holds(right, depth)?)
            }
        };
        let set = few_parameters(set)?.coalesce();
        if set.piece_count()? > MAX_PIECES { Err(Invalid::TooComplex) } else { Ok(set) }
    }

    /// Exact for the side that varies, since LLVM folds `0 <= x && x < n` into one such comparison.
    fn unsigned_less(&mut self, left: &Expr, right: &Expr, depth: usize) -> Result<Set, Invalid> {
        let (first, second) = (self.exact(left)?, self.exact(right)?);
        let steadier =
            if left.class()? < right.class()? { (left, &first) } else { (right, &second) };
        let (less, more) = (self.affine(&first, depth)?, self.affine(&second, depth)?);
        let ordered = less.lt(&more);
        if left.width <= NARROW || steadier.0.as_constant().is_some() {
            let (small, large) = (less.nonnegative(), more.nonnegative().complement());
            return Ok(ordered.intersect(&small.union(&large)).union(&small.intersect(&large)));
        }
        self.demand(RequirementKind::NotNegative, steadier.1, 0, i128::MAX);
        Ok(if std::ptr::eq(steadier.0, right) {
            ordered.intersect(&less.nonnegative())
        } else {
            ordered.union(&more.nonnegative().complement())
        })
    }
}

fn limited(function: PwAff) -> Result<PwAff, Invalid> {
    match function.piece_count()? {
        0 | 1 => Ok(function),
        2..=MAX_PIECES => few_parameters(function.domain()).map(|_| function),
        _ => Err(Invalid::TooComplex),
    }
}

fn few_parameters(set: Set) -> Result<Set, Invalid> {
    if set.parameter_names()?.len() > MAX_DECIDING { Err(Invalid::TooComplex) } else { Ok(set) }
}

/// A value's name in a form that isl reads back and that no generated name has, if it has one.
fn identifier(text: &str) -> Option<String> {
    const KEYWORDS: [&str; 19] = [
        "and", "ceil", "ceild", "exists", "false", "floor", "floord", "implies", "infinity",
        "infty", "max", "min", "mod", "nan", "not", "or", "rat", "true", "p_",
    ];
    let name =
        text.strip_prefix(['%', '@'])?.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let generated = stem.len() < name.len() && ["c", "e", "i", "o", "t"].contains(&stem);
    let usable = name.starts_with(|letter: char| letter.is_ascii_alphabetic());
    (usable && !generated && !KEYWORDS.contains(&stem.to_lowercase().as_str())).then_some(name)
}
