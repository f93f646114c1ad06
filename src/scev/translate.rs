//! The translator from expressions to polynomials, and from those to isl's functions and sets.
//!
//! This file has its entry points and its tables of parameters, functions and requirements.
//! `wrapping` translates each kind of expression, `select` choices, and `conditions` comparisons.

mod conditions;
mod select;
mod wrapping;

use super::{Atom, Class, Expr, Invalid, Kind, Over, Polynomial, signed_range};
use crate::isl::{Ctx, Dim, PwAff, Set, Space};
use std::collections::{BTreeMap, HashMap};

/// Up to this many bits, wrapping is modelled exactly, with a modulo. A wider value is required not
/// to wrap.
const MAX_WRAPPING_WIDTH: u32 = 7;
/// A function or a set with more pieces is too complex.
const MAX_PIECES: usize = 100;
/// The most parameters that one condition, or the domain of a function with several pieces, may
/// depend on.
const MAX_DECIDING_PARAMETERS: usize = 12;

/// A value that is fixed while the SCoP runs, as isl knows it.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub expr: Expr,
    pub range: (i128, i128),
}

/// How a product of parameters, such as `n * m`, is translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Products {
    /// One parameter stands for it.
    Whole,
    /// It is multiplied out, so that strides can be divided off.
    Expanded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RequirementKind {
    /// The value fits its type.
    NoWrap,
    /// The value is the same whether it is read as signed or as unsigned.
    NotNegative,
    /// A division of a stride leaves no remainder.
    Divisible,
    /// A condition given to [`Translator::require`] is true.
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

/// Translates the expressions of one SCoP, and collects their parameters.
pub struct Translator {
    pub parameters: Vec<Parameter>,
    /// What the translations so far rely on. The caller takes these out, since only it knows for
    /// which iterations they must hold.
    pub requirements: Vec<Requirement>,
    /// Whether a quotient of parameters, such as `k / 2`, becomes a parameter of its own.
    pub names_quotients: bool,
    /// Whether a choice in a flat subscript goes to the dimension whose counter it tests.
    pub chooses_by_dimension: bool,
    /// The functions that atoms stand for. Each is defined over only as many counters as it needs.
    functions: Vec<PwAff>,
    /// The atom of each function, by its printed form.
    atoms_by_text: HashMap<String, Atom>,
    /// The mode of the translation that is under way.
    products: Products,
    /// The factor of each counter in the flat subscript that is being translated, if it has a choice.
    counter_strides: BTreeMap<Atom, Polynomial>,
    ctx: Ctx,
}

impl Translator {
    pub fn new(ctx: &Ctx) -> Self {
        Translator {
            parameters: vec![],
            requirements: vec![],
            names_quotients: false,
            chooses_by_dimension: false,
            functions: vec![],
            atoms_by_text: HashMap::new(),
            products: Products::Whole,
            counter_strides: BTreeMap::new(),
            ctx: ctx.clone(),
        }
    }

    /// Undoes a translation: drops the requirements not yet taken, and all but the first `kept`
    /// parameters.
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
        self.note_strides(expr);
        let value = self.exact(expr);
        self.counter_strides.clear();
        value
    }

    /// The signed value of `expr`, inside `depth` loops.
    pub fn function(&mut self, expr: &Expr, depth: usize) -> Result<PwAff, Invalid> {
        if expr.class()? == Class::Strided {
            return Err(Invalid::ScaledCounter);
        }
        let value = self.value(expr, Products::Whole)?;
        self.affine(&value, depth)
    }

    /// Converts a polynomial with constant strides to a function of `depth` counters. Each product
    /// of parameters becomes a new parameter.
    pub fn affine(&mut self, value: &Polynomial, depth: usize) -> Result<PwAff, Invalid> {
        let mut sum = Polynomial::default();
        for (atoms, coefficient) in value.terms() {
            let atoms = if atoms.len() > 1 { vec![self.product(atoms)?] } else { atoms.to_vec() };
            sum = sum.add(&Polynomial::term(atoms, coefficient))?;
        }
        self.linear(&sum, depth)
    }

    /// Converts a polynomial without products to a function of `depth` counters.
    pub fn linear(&self, value: &Polynomial, depth: usize) -> Result<PwAff, Invalid> {
        let constant = self.space(depth).universe().constant(&self.ctx.val(value.constant_term()));
        value.terms().try_fold(constant, |sum, (atoms, coefficient)| match atoms {
            [] => Ok(sum),
            [only] => within_limits(
                sum.add(&self.atom_function(*only, depth)?.scale(&self.ctx.val(coefficient))),
            ),
            _ => Err(Invalid::ScaledCounter),
        })
    }

    /// The value of `atom`, as a function of `depth` counters.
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
        self.require_range(
            RequirementKind::NoWrap,
            &Polynomial::term(atoms.to_vec(), 1),
            low,
            high,
        );
        Ok(self.parameter(Expr::new(width, Kind::Mul { operands, no_signed_wrap: false })))
    }

    /// The parameter that stands for `expr`. A new one takes the name of its IR value if it can.
    fn parameter(&mut self, expr: Expr) -> Atom {
        if let Some(index) = self.parameters.iter().position(|known| known.expr == expr) {
            return Atom::Parameter(index);
        }
        let index = self.parameters.len();
        let (ir_name, range) = match &*expr.kind {
            Kind::Unknown(leaf) => (identifier(&leaf.text), leaf.range),
            _ => (None, signed_range(expr.width)),
        };
        let ir_name =
            ir_name.filter(|name| self.parameters.iter().all(|known| known.name != *name));
        self.parameters.push(Parameter {
            name: ir_name.unwrap_or(format!("p_{index}")),
            expr,
            range,
        });
        Atom::Parameter(index)
    }

    /// Records that `low <= value <= high` must hold, unless the parameters' ranges prove it.
    fn require_range(&mut self, kind: RequirementKind, value: &Polynomial, low: i128, high: i128) {
        if !self.bounds(value).is_some_and(|(least, most)| low <= least && most <= high) {
            self.requirements.push(Requirement { kind, value: value.clone(), low, high });
        }
    }

    /// The least and greatest value, by interval arithmetic on the parameters' ranges. `None` if
    /// the polynomial has any other atom, or a bound overflows.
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
        let at_root = match &*expr.kind {
            Kind::Recurrence { over: Over::Inside(depth), .. } => depth + 1,
            _ => 0,
        };
        expr.operands().into_iter().map(Self::depth_of).fold(at_root, usize::max)
    }

    /// Wraps `function` in an atom. Equal functions share one atom, so that delinearisation can
    /// divide one by the other.
    fn function_atom(&mut self, function: PwAff) -> Result<Polynomial, Invalid> {
        let mut function = within_limits(function.coalesce())?;
        let mut depth = function.dim(Dim::In)?;
        while depth > 0 && !function.involves_dims(Dim::In, depth - 1, 1)? {
            depth -= 1;
            function = function.drop_dims(Dim::In, depth, 1);
        }
        let index = self.functions.len();
        let fresh =
            if depth == 0 { Atom::FixedFunction(index) } else { Atom::VaryingFunction(index) };
        let atom = *self.atoms_by_text.entry(function.to_string()).or_insert(fresh);
        if atom == fresh {
            self.functions.push(function);
        }
        Ok(Polynomial::atom(atom))
    }
}

/// Refuses a function that would make isl slow.
fn within_limits(function: PwAff) -> Result<PwAff, Invalid> {
    match function.piece_count()? {
        0 | 1 => Ok(function),
        2..=MAX_PIECES => with_few_parameters(function.domain()).map(|_| function),
        _ => Err(Invalid::TooComplex),
    }
}

fn with_few_parameters(set: Set) -> Result<Set, Invalid> {
    if set.parameter_names()?.len() > MAX_DECIDING_PARAMETERS {
        Err(Invalid::TooComplex)
    } else {
        Ok(set)
    }
}

/// Turns an IR name such as `%n.addr` into a parameter's name, `n_addr`. `None` if isl could not
/// read that back, or if it might clash with a generated name such as `c0` or `p_1`.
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
