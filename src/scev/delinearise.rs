//! Delinearisation: recovers the dimensions of an array from the flat offsets of its accesses.
//!
//! ```text
//! offset in bytes           strides     subscripts
//! 8*n*i + 8*j + 8     =>    [8*n, 8]    [i, j + 1]
//! ```
//!
//! It picks a stride, divides every offset by it, and goes on with the remainders. Whichever
//! strides it picks, `offset = Σ subscript × stride` is true. A poor choice only fails the run-time
//! check that subscripts stay within their rows, so the choices here can be heuristics.

use super::{Invalid, Polynomial};
use itertools::Itertools;
use num_integer::Integer;

const MAX_DIMENSIONS: usize = 7;

/// An array's strides, and each access's subscripts, from the outermost dimension in.
#[derive(Debug)]
pub struct Shape {
    /// In the unit of the offsets. The last is the constant size of an element.
    pub strides: Vec<Polynomial>,
    pub subscripts: Vec<Vec<Polynomial>>,
}

/// Splits all `offsets` by the same strides. The size of an element is `unit`, or a divisor of it
/// if the offsets need one.
///
/// `rows` are the constant strides that the array's type gives, and more may be guessed from the
/// offsets. With `None`, only strides that have a parameter make a dimension.
pub fn delinearise(
    offsets: &[Polynomial],
    unit: i128,
    rows: Option<&[i128]>,
) -> Result<Shape, Invalid> {
    let mut shape = Shape { strides: vec![], subscripts: vec![vec![]; offsets.len()] };
    let mut rest = offsets.to_vec();
    while let Some(stride) = outermost_parametric_stride(&rest)? {
        if shape.strides.len() + 1 == MAX_DIMENSIONS {
            return Err(Invalid::TooComplex);
        }
        for (offset, subscripts) in rest.iter_mut().zip(&mut shape.subscripts) {
            let (quotient, remainder) = offset.divide(&stride)?;
            subscripts.push(quotient);
            *offset = remainder;
        }
        shape.strides.push(stride);
    }
    let unit = rest.iter().fold(unit, |unit, offset| unit.gcd(&offset.content()));
    let mut strides = rows.map(|rows| constant_strides(&rest, unit, rows)).unwrap_or_default();
    strides.push(unit);
    for stride in strides {
        for (offset, subscripts) in rest.iter_mut().zip(&mut shape.subscripts) {
            // A coefficient is rounded to the nearest multiple of the stride. With rows of 100,
            // `99 * i` is then `[i][-i]`, an anti-diagonal. The constant term is rounded down.
            let quotient = offset.map(|atoms, coefficient| match atoms {
                [] => Integer::div_floor(&coefficient, &stride),
                _ => Integer::div_floor(&coefficient.saturating_add(stride / 2), &stride),
            });
            *offset = offset.sub(&quotient.scale(stride)?)?;
            subscripts.push(quotient);
        }
        shape.strides.push(Polynomial::constant(stride));
    }
    Ok(shape)
}

/// The stride of the outermost dimension, chosen among the counters' factors of the highest degree.
/// `None` if no counter is multiplied by a parameter.
fn outermost_parametric_stride(offsets: &[Polynomial]) -> Result<Option<Polynomial>, Invalid> {
    let steps = offsets.iter().flat_map(|offset| offset.strides().into_values());
    let leading_atoms =
        |stride: &Polynomial| stride.leading().map(|(atoms, _)| (atoms.len(), atoms.to_vec()));
    let candidates = steps.filter(|stride| stride.degree() > 0).max_set_by_key(leading_atoms);
    // With rows of `n`, a walk down a column steps by `n`, and one along a diagonal by `n + 1`. So
    // the simplest candidate is taken for the length of a row.
    let complexity =
        |stride: &&Polynomial| (stride.terms().count(), stride.constant_term() / stride.content());
    let Some(simplest) = candidates.iter().min_by_key(complexity) else { return Ok(None) };
    let content = simplest.content();
    let is_descending =
        simplest.terms().all(|(atoms, coefficient)| atoms.is_empty() || coefficient < 0);
    let primitive =
        simplest.map(|_, coefficient| coefficient / if is_descending { -content } else { content });
    let leading_coefficient =
        |stride: &Polynomial| stride.leading().map_or(1, |(_, coefficient)| coefficient);
    // The stride is the largest multiple of `primitive` that divides each candidate's leading
    // term.
    let multiples = candidates
        .iter()
        .map(|stride| leading_coefficient(stride) / leading_coefficient(&primitive));
    primitive.scale(multiples.fold(0, |gcd: i128, next| gcd.gcd(&next)).max(1)).map(Some)
}

/// The constant strides above `unit`, the largest first. They are the given `rows`, and each step
/// of a counter that looks like a row: it is at least 8 times the next smaller step, at least 32
/// elements, and at least about 8 times every stride found so far.
fn constant_strides(offsets: &[Polynomial], unit: i128, rows: &[i128]) -> Vec<i128> {
    let mut strides: Vec<i128> =
        rows.iter().copied().filter(|row| *row > unit && row % unit == 0).collect();
    let steps = offsets.iter().flat_map(|offset| offset.strides().into_values());
    let steps = steps.filter_map(|step| step.as_constant()?.checked_abs()).sorted();
    for (smaller, step) in steps.tuple_windows() {
        let is_covered = strides.iter().any(|row| step / 8 < *row);
        if !is_covered && step / 8 >= smaller && step / 32 >= unit {
            strides.push(step);
        }
    }
    strides.into_iter().sorted().rev().dedup().take(MAX_DIMENSIONS).collect()
}
