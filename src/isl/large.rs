//! Finds and drops constraints with large numbers, such as the limits of an integer type.
//!
//! isl computes with such numbers on the heap, so a set that has them slows down every operation
//! that it takes part in.

use super::ffi::{methods, object};
use super::{BasicSet, Dim, Result, Set, Space, Val};

/// A number of at least this magnitude counts as large.
const LARGE: i64 = 1 << 24;
/// `isl_dim_cst`, the first column of a matrix of constraints.
const CONSTANT: i32 = 0;

object!(Matrix, isl_mat_copy, isl_mat_free);

methods! { BasicSet, lend:
    fn space() -> Space = isl_basic_set_get_space;
    fn equalities(first: i32, second: Dim, third: Dim, fourth: Dim) -> Matrix = isl_basic_set_equalities_matrix;
    fn inequalities(first: i32, second: Dim, third: Dim, fourth: Dim) -> Matrix = isl_basic_set_inequalities_matrix;
}
methods! { Space, give:
    fn constrained(equalities: &Matrix, inequalities: &Matrix, first: i32, second: Dim, third: Dim, fourth: Dim) -> BasicSet = isl_basic_set_from_constraint_matrices;
}
methods! { Matrix, lend:
    fn rows() -> Result<usize> = isl_mat_rows;
    fn at(row: usize, column: usize) -> Val = isl_mat_get_element_val;
}
methods! { Matrix, give:
    fn drop_rows(first: usize, count: usize) -> Matrix = isl_mat_drop_rows;
}

impl Val {
    fn is_large(&self) -> Result<bool> {
        Ok(self.to_i64()?.is_none_or(|value| value.abs() >= LARGE))
    }
}

impl BasicSet {
    /// The equalities and the inequalities. Each row starts with its constant and its divisions.
    fn matrices(&self) -> [Matrix; 2] {
        [Self::equalities, Self::inequalities]
            .map(|read| read(self, CONSTANT, Dim::Div, Dim::Param, Dim::Out))
    }

    /// The indices of the rows whose constant, or whose coefficient of a division, is large.
    fn large_rows(&self, matrix: &Matrix) -> Result<Vec<usize>> {
        let (divisions, mut found) = (self.dim(Dim::Div)?, vec![]);
        for row in 0..matrix.rows()? {
            for column in 0..=divisions {
                if matrix.at(row, column).is_large()? {
                    found.push(row);
                    break;
                }
            }
        }
        Ok(found)
    }

    /// Whether a constraint has a large constant, or a large coefficient of a division.
    pub fn has_large_numbers(&self) -> Result<bool> {
        let [equalities, inequalities] = self.matrices();
        Ok(!self.large_rows(&equalities)?.is_empty() || !self.large_rows(&inequalities)?.is_empty())
    }
}

impl Set {
    pub fn has_large_numbers(&self) -> Result<bool> {
        let mut pieces = self.pieces()?.into_iter();
        pieces.try_fold(false, |found, piece| Ok(found || piece.has_large_numbers()?))
    }

    /// A superset, which lacks the inequalities with large numbers.
    pub fn without_large_bounds(&self) -> Result<Set> {
        self.pieces()?.iter().try_fold(self.space().empty(), |union, piece| {
            let [equalities, inequalities] = piece.matrices();
            let large = piece.large_rows(&inequalities)?;
            let kept = large.iter().rev().fold(inequalities, |rows, row| rows.drop_rows(*row, 1));
            let (space, order) = (piece.space(), (Dim::Div, Dim::Param, Dim::Out));
            let looser = space.constrained(&equalities, &kept, CONSTANT, order.0, order.1, order.2);
            Ok(union.union(&looser.to_set()))
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::isl::Ctx;

    #[test]
    fn only_large_bounds_are_dropped() {
        let ctx = Ctx::new(0);
        let set =
            ctx.set("[n, m] -> { : 0 < n <= 2147483647 and -2147483648 <= m < n and m % 4 = 0 }");
        let looser = set.without_large_bounds().unwrap();
        assert!(
            looser.is_equal(&ctx.set("[n, m] -> { : 0 < n and m < n and m % 4 = 0 }")).unwrap()
        );
        assert!(set.has_large_numbers().unwrap() && !looser.has_large_numbers().unwrap());
        let wrapping = ctx.set("[n] -> { [i] : (i - n) % 4294967296 = 0 }");
        assert!(wrapping.has_large_numbers().unwrap());
    }
}
