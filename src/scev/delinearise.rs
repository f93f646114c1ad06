//! Recovers the dimensions of an array from the flat offsets of its accesses.
//!
//! Any split is a true identity, `offset = Σ subscript × stride`. A poor one only makes the check
//! that subscripts stay within their rows fail, so the choices here are heuristics.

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

/// Splits all `offsets` by the same strides. Elements are `unit` large, or a divisor of that.
/// `rows` are constant strides that the array's type gives; `None` keeps constant strides flat.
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

fn outermost_parametric_stride(offsets: &[Polynomial]) -> Result<Option<Polynomial>, Invalid> {
    let all = offsets.iter().flat_map(|offset| offset.strides().into_values());
    let lead =
        |stride: &Polynomial| stride.leading().map(|(atoms, _)| (atoms.len(), atoms.to_vec()));
    let candidates = all.filter(|stride| stride.degree() > 0).max_set_by_key(lead);
    // A diagonal steps by `n + 1` where a column steps by `n`: the simplest one is the row's.
    let complexity =
        |stride: &&Polynomial| (stride.terms().count(), stride.constant_term() / stride.content());
    let Some(simplest) = candidates.iter().min_by_key(complexity) else { return Ok(None) };
    let content = simplest.content();
    let falls = simplest.terms().all(|(atoms, coefficient)| atoms.is_empty() || coefficient < 0);
    let primitive =
        simplest.map(|_, coefficient| coefficient / if falls { -content } else { content });
    let leading = |stride: &Polynomial| stride.leading().map_or(1, |(_, coefficient)| coefficient);
    let multiples = candidates.iter().map(|stride| leading(stride) / leading(&primitive));
    primitive.scale(multiples.fold(0, |gcd: i128, next| gcd.gcd(&next)).max(1)).map(Some)
}

/// The given `rows`, or else each step that is far larger than the next smaller one.
fn constant_strides(offsets: &[Polynomial], unit: i128, rows: &[i128]) -> Vec<i128> {
    let mut strides: Vec<i128> =
        rows.iter().copied().filter(|row| *row > unit && row % unit == 0).collect();
    let steps = offsets.iter().flat_map(|offset| offset.strides().into_values());
    let steps = steps.filter_map(|step| step.as_constant()?.checked_abs()).sorted();
    for (smaller, step) in steps.tuple_windows() {
        let known = strides.iter().any(|row| step / 8 < *row);
        if !known && step / 8 >= smaller && step / 32 >= unit {
            strides.push(step);
        }
    }
    strides.into_iter().sorted().rev().dedup().take(MAX_DIMENSIONS).collect()
}
