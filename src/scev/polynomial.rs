//! Polynomials with exact integer coefficients, in loop counters and parameters.
//!
//! They can hold what isl cannot, such as the flat subscript `n * i + j`, until delinearisation has
//! divided the strides off. Arithmetic fails if a coefficient overflows or there are too many
//! terms.

use super::Invalid;
use num_integer::Integer;
use std::collections::BTreeMap;

/// A factor of a term. Those that vary inside the SCoP sort last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Atom {
    /// An index into the translator's parameters.
    Parameter(usize),
    /// A piecewise-affine function of the parameters, kept by the translator.
    FixedFunction(usize),
    /// The count of iterations of the loop at this depth.
    Counter(usize),
    /// A piecewise-affine function of counters, kept by the translator.
    VaryingFunction(usize),
}

impl Atom {
    pub fn varies(self) -> bool {
        matches!(self, Atom::Counter(_) | Atom::VaryingFunction(_))
    }
}

/// A sum of terms. It maps each product of atoms, sorted, to its coefficient, which is never zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i128>);

const MAX_TERMS: usize = 64;

impl Polynomial {
    pub fn term(mut atoms: Vec<Atom>, coefficient: i128) -> Self {
        atoms.sort();
        Polynomial((coefficient != 0).then_some((atoms, coefficient)).into_iter().collect())
    }

    pub fn constant(value: i128) -> Self {
        Polynomial::term(vec![], value)
    }

    pub fn atom(atom: Atom) -> Self {
        Polynomial::term(vec![atom], 1)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Atom], i128)> {
        self.0.iter().map(|(atoms, coefficient)| (atoms.as_slice(), *coefficient))
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant_term(&self) -> i128 {
        self.0.get([].as_slice()).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i128> {
        (self.degree() == 0).then(|| self.constant_term())
    }

    pub fn degree(&self) -> usize {
        self.0.keys().map(Vec::len).max().unwrap_or(0)
    }

    pub fn varies(&self) -> bool {
        self.0.keys().flatten().any(|atom| atom.varies())
    }

    /// Whether no counter is multiplied by anything but a constant.
    pub fn has_constant_strides(&self) -> bool {
        self.0.keys().all(|atoms| atoms.len() < 2 || !atoms.iter().any(|atom| atom.varies()))
    }

    /// The greatest common divisor of the coefficients.
    pub fn content(&self) -> i128 {
        // The magnitude of `i128::MIN` does not fit an `i128`, so half of it stands in.
        let magnitudes = self.0.values().map(|coefficient| coefficient.unsigned_abs());
        i128::try_from(magnitudes.fold(0, |gcd: u128, next| gcd.gcd(&next))).unwrap_or(1 << 126)
    }

    /// Applies `change` to every coefficient.
    #[must_use]
    pub fn map(&self, change: impl Fn(&[Atom], i128) -> i128) -> Self {
        let changed =
            self.terms().map(|(atoms, coefficient)| (atoms.to_vec(), change(atoms, coefficient)));
        Polynomial(changed.filter(|(_, coefficient)| *coefficient != 0).collect())
    }

    pub fn add(&self, other: &Self) -> Result<Self, Invalid> {
        let mut sum = self.0.clone();
        for (atoms, coefficient) in &other.0 {
            let entry = sum.entry(atoms.clone()).or_default();
            *entry = entry.checked_add(*coefficient).ok_or(Invalid::TooWide)?;
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        if sum.len() > MAX_TERMS { Err(Invalid::TooComplex) } else { Ok(Polynomial(sum)) }
    }

    pub fn sub(&self, other: &Self) -> Result<Self, Invalid> {
        self.add(&other.scale(-1)?)
    }

    pub fn scale(&self, factor: i128) -> Result<Self, Invalid> {
        self.mul(&Polynomial::constant(factor))
    }

    pub fn mul(&self, other: &Self) -> Result<Self, Invalid> {
        let mut product = Polynomial::default();
        for (left, first) in self.terms() {
            for (right, second) in other.terms() {
                let coefficient = first.checked_mul(second).ok_or(Invalid::TooWide)?;
                product = product.add(&Polynomial::term([left, right].concat(), coefficient))?;
            }
        }
        Ok(product)
    }

    /// The term of the highest degree. Among several, it is the one whose atoms sort last.
    pub fn leading(&self) -> Option<(&[Atom], i128)> {
        self.terms().max_by_key(|(atoms, _)| (atoms.len(), atoms.iter().rev().collect::<Vec<_>>()))
    }

    /// The factor by which each varying atom is multiplied. For `n*i + i + 2*j + 5`, that is `n +
    /// 1` for `i` and 2 for `j`.
    pub fn strides(&self) -> BTreeMap<Atom, Polynomial> {
        let mut strides = BTreeMap::<Atom, Polynomial>::new();
        for (atoms, coefficient) in self.terms() {
            if let Some((last, rest)) = atoms.split_last().filter(|(last, _)| last.varies()) {
                strides.entry(*last).or_default().0.insert(rest.to_vec(), coefficient);
            }
        }
        strides
    }

    /// The polynomial with `value` in place of `atom`, which is not raised to a power.
    pub fn substitute(&self, atom: Atom, value: &Self) -> Result<Self, Invalid> {
        let (factor, rest) = self.divide(&Polynomial::atom(atom))?;
        rest.add(&factor.mul(value)?)
    }

    /// Long division: the quotient and the remainder.
    pub fn divide(&self, divisor: &Self) -> Result<(Self, Self), Invalid> {
        let (lead, factor) = divisor.leading().ok_or(Invalid::Divisor)?;
        let (mut quotient, mut rest) = (Polynomial::default(), self.clone());
        loop {
            let step = rest.terms().find_map(|(atoms, coefficient)| {
                let mut cofactors = atoms.to_vec();
                for atom in lead {
                    cofactors.remove(cofactors.iter().position(|candidate| candidate == atom)?);
                }
                (coefficient.checked_rem(factor)? == 0)
                    .then(|| Polynomial::term(cofactors, coefficient / factor))
            });
            let Some(step) = step else { return Ok((quotient, rest)) };
            rest = rest.sub(&step.mul(divisor)?)?;
            quotient = quotient.add(&step)?;
        }
    }
}
