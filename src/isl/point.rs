//! Picks one point of a set, as an example for a message.

use super::{Dim, Result, Set};
use itertools::Itertools;

impl Set {
    /// One of its points, for one value of each parameter. Each coordinate in turn gets the least
    /// value that is not negative, or else the greatest. The set must not be empty.
    pub fn small_point(&self) -> Result<Set> {
        let mut point = self.clone();
        for dim in [Dim::Param, Dim::Out] {
            for position in 0..self.dim(dim)? {
                let values = point.coordinate(dim, position)?;
                let from_zero = values.lower_bound(Dim::Out, 0, 0);
                let value = match from_zero.is_empty()? {
                    true => values.dim_max_val(0),
                    false => from_zero.dim_min_val(0),
                };
                point = point.fix_val(dim, position, &value);
            }
        }
        Ok(point)
    }

    /// A single point as `A[1, 2]`.
    pub fn point_text(&self) -> Result<String> {
        let value = |position| Ok(self.coordinate(Dim::Out, position)?.dim_min_val(0));
        let values = (0..self.dim(Dim::Out)?).map(value).collect::<Result<Vec<_>>>()?;
        Ok(format!("{}[{}]", self.tuple_name()?, values.iter().format(", ")))
    }

    /// The parameters of a single point, each as `n = 3`.
    pub fn parameter_texts(&self) -> Result<Vec<String>> {
        let text = |position| {
            let value = self.coordinate(Dim::Param, position)?.dim_min_val(0);
            Ok(format!("{} = {value}", self.dim_name(Dim::Param, position)?))
        };
        (0..self.dim(Dim::Param)?).map(text).collect()
    }

    /// The values that one parameter or dimension takes, as a set without parameters.
    fn coordinate(&self, dim: Dim, position: usize) -> Result<Set> {
        let before = if dim == Dim::Param { 0 } else { self.dim(Dim::Param)? };
        let all = self.move_dims(Dim::Out, 0, Dim::Param, 0, self.dim(Dim::Param)?);
        Ok(all.values(&all.space().variable(before + position)))
    }
}
