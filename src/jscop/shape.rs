//! Compares subscripts of two shapes that describe one array.
//!
//! The offset of an element is a polynomial in the sizes, whose coefficients are linear in the
//! subscripts. Two accesses are the same if their coefficients are.
//!
//! ```text
//! A[i][j] in [*][70]        70i + j            A[70i + j] in [*]
//! A[i][0] in [*][1 + n]     i * n + i          A[i][i]    in [*][(zext i32 %n to i64)]
//! ```

use crate::isl::{Ctx, Dim, Linear, Map, Set};
use itertools::Itertools;
use std::collections::BTreeMap;

/// No size that a compiler writes is longer. It bounds the depth of the parser's recursion.
const MAX_SIZE_BYTES: usize = 512;
const MAX_TERMS: usize = 64;

/// The coefficient of each product of names. The names in a product are sorted.
type Polynomial = BTreeMap<Vec<String>, i64>;

/// Relates the subscripts of a file's shape to those of the model's.
pub(super) struct Reshaping {
    /// From the subscripts in each shape to the coefficients of the offset.
    pub listed: Map,
    pub own: Map,
    /// The model's subscripts that lie within their rows, where those have a constant length.
    within_rows: Set,
}

impl Reshaping {
    /// `None` if the offsets of the two shapes are not made of the same sizes.
    pub fn new(ctx: &Ctx, listed: &[String], own: &[String]) -> Option<Self> {
        let (listed_strides, own_strides) = (strides(listed)?, strides(own)?);
        let products = |strides: &[Polynomial]| {
            strides.iter().flat_map(Polynomial::keys).cloned().sorted().dedup().collect_vec()
        };
        let shared =
            Some(products(&own_strides)).filter(|own| *own == products(&listed_strides))?;
        let coefficients = |strides: &[Polynomial]| {
            let space = ctx.set_space(0, strides.len());
            let of_product = |product| {
                let dims =
                    strides.iter().map(|stride| *stride.get(product).unwrap_or(&0)).collect();
                Linear { dims, ..Linear::default() }.to_pw_aff(ctx, &space)
            };
            space.universe().map_by(&shared.iter().map(of_product).collect_vec())
        };
        let mut within_rows = ctx.set_space(0, own.len()).universe();
        for (at, size) in own.iter().enumerate().skip(1) {
            if let Ok(length @ 1..) = size.parse::<i32>() {
                within_rows =
                    within_rows.lower_bound(Dim::Out, at, 0).upper_bound(Dim::Out, at, length - 1);
            }
        }
        Some(Reshaping {
            listed: coefficients(&listed_strides),
            own: coefficients(&own_strides),
            within_rows,
        })
    }

    /// From the file's subscripts to the model's.
    pub fn to_own(&self) -> Map {
        let all = self.listed.apply_range(&self.own.reverse());
        match all.is_single_valued() {
            Ok(true) => all,
            _ => all.intersect_range(&self.within_rows),
        }
    }
}

/// The stride of each dimension in elements, from the outermost in.
fn strides(sizes: &[String]) -> Option<Vec<Polynomial>> {
    let mut strides = vec![constant(1)];
    for size in sizes.get(1..)?.iter().rev() {
        strides.insert(0, product(&strides[0], &parse(size)?)?);
    }
    Some(strides)
}

fn constant(value: i64) -> Polynomial {
    Polynomial::from([(vec![], value)])
}

fn sum(terms: impl IntoIterator<Item = (Vec<String>, i64)>) -> Option<Polynomial> {
    let mut total = Polynomial::new();
    for (names, factor) in terms {
        let known = total.entry(names).or_default();
        *known = known.checked_add(factor)?;
    }
    total.retain(|_, factor| *factor != 0);
    (total.len() <= MAX_TERMS).then_some(total)
}

fn product(left: &Polynomial, right: &Polynomial) -> Option<Polynomial> {
    let terms = left.iter().cartesian_product(right).map(|(left, right)| {
        Some((
            left.0.iter().chain(right.0).cloned().sorted().collect(),
            left.1.checked_mul(*right.1)?,
        ))
    });
    sum(terms.collect::<Option<Vec<_>>>()?)
}

/// Reads a size as ScalarEvolution prints it. Casts and flags such as `<nsw>` are ignored.
fn parse(size: &str) -> Option<Polynomial> {
    if size.len() > MAX_SIZE_BYTES {
        return None;
    }
    let spaced = size.replace('(', " ( ").replace(')', " ) ");
    let is_noise = |word: &str| {
        ["zext", "sext", "trunc", "to"].contains(&word)
            || word.starts_with('<')
            || word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok())
    };
    let mut words = spaced.split_whitespace().filter(|word| !is_noise(word));
    operand(&mut words).filter(|_| words.next().is_none())
}

fn operand<'a>(words: &mut impl Iterator<Item = &'a str>) -> Option<Polynomial> {
    let word = words.next()?;
    if word.starts_with(['%', '@']) {
        return Some(Polynomial::from([(vec![word.to_owned()], 1)]));
    }
    if word != "(" {
        return word.parse().ok().map(constant);
    }
    let mut value = operand(words)?;
    loop {
        value = match words.next()? {
            ")" => return Some(value),
            "+" => sum(value.into_iter().chain(operand(words)?))?,
            "*" => product(&value, &operand(words)?)?,
            // Any other operation, such as `smax`, is known only by its operands.
            other => {
                Polynomial::from([(vec![format!("{value:?}{other}{:?}", operand(words)?)], 1)])
            }
        };
        // Each such operation quotes the one before, so names could grow exponentially.
        if value.keys().flatten().map(String::len).sum::<usize>() > MAX_TERMS * MAX_SIZE_BYTES {
            return None;
        }
    }
}
