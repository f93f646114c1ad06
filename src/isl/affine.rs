//! Converts between isl's affine functions and constraints and plain integer coefficients, with
//! which Rust code can compute without spending the budget.

use super::ffi::{Ptr, methods, object};
use super::{Aff, BasicSet, Ctx, Dim, Error, Id, PwAff, Result, Set, Space, Val};
use itertools::Itertools;
use std::collections::BTreeMap;

object!(RawConstraint, isl_constraint_copy, isl_constraint_free);
object!(ConstraintList, isl_constraint_list_copy, isl_constraint_list_free);

methods! { BasicSet, lend:
    fn constraint_list() -> ConstraintList = isl_basic_set_get_constraint_list;
    pub(super) fn dim(dim: Dim) -> Result<usize> = isl_basic_set_dim;
}
methods! { ConstraintList, lend:
    fn size() -> Result<usize> = isl_constraint_list_size;
    fn at(index: usize) -> RawConstraint = isl_constraint_list_get_at;
}
methods! { RawConstraint, lend:
    fn is_equality() -> Result<bool> = isl_constraint_is_equality;
    fn function() -> Aff = isl_constraint_get_aff;
}
methods! { Space, give:
    fn with_parameter(id: &Id) -> Space = isl_space_add_param_id;
    fn zero() -> Aff = isl_aff_zero_on_domain_space;
}
methods! { Space, lend:
    fn position(dim: Dim, id: &Id) -> Result<usize> = isl_space_find_dim_by_id;
}
methods! { Aff, give:
    fn with_constant(value: &Val) -> Aff = isl_aff_set_constant_val;
    fn with_coefficient(dim: Dim, position: usize, value: &Val) -> Aff = isl_aff_set_coefficient_val;
}
methods! { Aff, lend:
    fn dim(dim: Dim) -> Result<usize> = isl_aff_dim;
    fn dim_name(dim: Dim, position: usize) -> Result<String> = isl_aff_get_dim_name;
    fn coefficient(dim: Dim, position: usize) -> Val = isl_aff_get_coefficient_val;
    fn constant() -> Val = isl_aff_get_constant_val;
}

/// An affine function with small integer coefficients and no division.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct Linear {
    /// One coefficient per dimension of the domain.
    pub dims: Vec<i64>,
    /// The coefficients that are not zero, by the parameter's name.
    pub parameters: BTreeMap<String, i64>,
    pub constant: i64,
}

/// `function >= 0`, or `function = 0`.
#[derive(Clone, Debug)]
pub struct Constraint {
    pub function: Linear,
    pub is_equality: bool,
}

impl Linear {
    pub fn to_pw_aff(&self, ctx: &Ctx, domain: &Space) -> PwAff {
        let ids = self.parameters.keys().map(|name| ctx.id(name)).collect_vec();
        let space = ids.iter().fold(domain.clone(), |space, id| space.with_parameter(id));
        let dims = self.dims.iter().enumerate().filter(|(_, factor)| **factor != 0);
        let dims = dims.map(|(position, factor)| (Dim::In, position, *factor));
        // Only a null space lacks a parameter, and then the function is null too.
        let positions = ids.iter().map(|id| space.position(Dim::Param, id).unwrap_or(0));
        let parameters = positions
            .zip(self.parameters.values())
            .map(|(position, factor)| (Dim::Param, position, *factor));
        let constant = space.zero().with_constant(&ctx.val(self.constant));
        let term = |sum: Aff, (dim, position, factor)| {
            sum.with_coefficient(dim, position, &ctx.val(factor))
        };
        dims.chain(parameters).fold(constant, term).to_pw_aff()
    }

    #[must_use]
    pub fn scaled(&self, factor: i64) -> Linear {
        Linear::default().plus(factor, self)
    }

    /// `self + factor * other`
    #[must_use]
    pub fn plus(&self, factor: i64, other: &Linear) -> Linear {
        let mut sum = self.clone();
        sum.dims.resize(self.dims.len().max(other.dims.len()), 0);
        sum.dims
            .iter_mut()
            .zip(&other.dims)
            .for_each(|(total, coefficient)| *total += factor * coefficient);
        for (name, coefficient) in &other.parameters {
            *sum.parameters.entry(name.clone()).or_default() += factor * coefficient;
        }
        sum.parameters.retain(|_, coefficient| *coefficient != 0);
        sum.constant += factor * other.constant;
        sum
    }

    /// How much the function changes with one step in `direction`.
    pub fn along(&self, direction: &[i64]) -> i64 {
        self.dims.iter().zip(direction).map(|(factor, step)| factor * step).sum()
    }
}

impl Aff {
    /// `None` if the function divides, or has a coefficient too large to compute with.
    pub fn linear(&self) -> Result<Option<Linear>> {
        const MAX_COEFFICIENT: i64 = 1 << 24;
        let coefficients = |dim| -> Result<Option<Vec<i64>>> {
            let small = |value: Option<i64>| value.filter(|value| value.abs() < MAX_COEFFICIENT);
            (0..self.dim(dim)?)
                .map(|position| self.coefficient(dim, position).to_i64().map(small))
                .collect()
        };
        let (Some(dims), Some(factors), Some(divisions), Some(constant)) = (
            coefficients(Dim::In)?,
            coefficients(Dim::Param)?,
            coefficients(Dim::Div)?,
            self.constant().to_i64()?.filter(|value| value.abs() < 1 << 52),
        ) else {
            return Ok(None);
        };
        if divisions.iter().any(|factor| *factor != 0) {
            return Ok(None);
        }
        let used = factors.into_iter().enumerate().filter(|(_, factor)| *factor != 0);
        let parameters =
            used.map(|(position, factor)| Ok((self.dim_name(Dim::Param, position)?, factor)));
        Ok(Some(Linear { dims, parameters: parameters.collect::<Result<_>>()?, constant }))
    }
}

impl BasicSet {
    /// `None` if the set has existential variables, or a constraint that is not [`Linear`].
    pub fn constraints(&self) -> Result<Option<Vec<Constraint>>> {
        if self.dim(Dim::Div)? != 0 {
            return Ok(None);
        }
        let list = self.constraint_list();
        let read = |index| {
            let raw = list.at(index);
            let is_equality = raw.is_equality()?;
            Ok(raw.function().linear()?.map(|function| Constraint { function, is_equality }))
        };
        (0..list.size()?).map(read).collect()
    }

    /// The lower bounds that its constraints put on the last dimension, as functions of the others.
    /// Every existential variable must be a known division.
    pub fn lower_bounds(&self, ctx: &Ctx) -> Result<Vec<PwAff>> {
        let (list, last) = (self.constraint_list(), self.dim(Dim::Out)? - 1);
        let mut bounds = vec![];
        for index in 0..list.size()? {
            let (raw, variable) = (list.at(index), self.to_set().space().variable(last));
            let factor = raw.function().coefficient(Dim::In, last).integer()?;
            let rest = raw.function().to_pw_aff().sub(&variable.scale(&ctx.val(factor)));
            // `factor * x + rest >= 0` gives `x >= -floor(rest / factor)` for a positive factor.
            // An equality gives a bound for either sign.
            if (factor > 0 || factor < 0 && raw.is_equality()?)
                && !rest.involves_dims(Dim::In, last, 1)?
            {
                let quotient =
                    rest.scale(&ctx.val(factor.signum())).scale_down(&ctx.val(factor.abs()));
                bounds.push(quotient.floor().neg().drop_dims(Dim::In, last, 1));
            }
        }
        Ok(bounds)
    }
}

impl Set {
    /// The constraints of a convex set, or `None` if it is not convex. A condition with a division
    /// on the parameters alone, such as `n mod 4 = 0`, is left out.
    pub fn convex_bounds(&self) -> Result<Option<Vec<Constraint>>> {
        let plain = self.remove_divs().coalesce().remove_redundancies();
        match plain.pieces()?.as_slice() {
            [only] if plain.intersect_params(&self.params()).is_subset(self)? => only.constraints(),
            _ => Ok(None),
        }
    }
}

impl PwAff {
    /// Each affine piece of the function, after the set on which it applies.
    pub fn pieces(&self) -> Result<Vec<(Set, Aff)>> {
        type Pieces = Vec<(Set, Aff)>;
        unsafe extern "C" {
            fn isl_pw_aff_foreach_piece(
                function: Ptr,
                visit: unsafe extern "C" fn(Ptr, Ptr, Ptr) -> i32,
                user: Ptr,
            ) -> i32;
        }
        unsafe extern "C" fn push(set: Ptr, function: Ptr, user: Ptr) -> i32 {
            // SAFETY: `user` is the vector below, and isl gives us both objects.
            unsafe { &mut *user.cast::<Pieces>() }.push((Set(set), Aff(function)));
            0
        }
        let mut pieces = Pieces::new();
        // SAFETY: the vector outlives the call, and isl accepts a null function.
        let status = unsafe { isl_pw_aff_foreach_piece(self.0, push, (&raw mut pieces).cast()) };
        if status < 0 { Err(Error) } else { Ok(pieces) }
    }

    /// The function's one piece, if it has only one and that is [`Linear`].
    pub fn linear(&self) -> Result<Option<Linear>> {
        match self.pieces()?.as_slice() {
            [(_, only)] => only.linear(),
            _ => Ok(None),
        }
    }

    /// The function as one [`Linear`], if one of its pieces gives its value on all of `domain`.
    pub fn linear_on(&self, domain: &Set) -> Result<Option<Linear>> {
        if self.piece_count()? == 1 {
            return self.linear();
        }
        for (piece_domain, function) in self.pieces()? {
            if domain.is_subset(&piece_domain)?
                || domain.is_subset(&self.eq(&function.to_pw_aff()))?
            {
                return function.linear();
            }
        }
        Ok(None)
    }
}

impl Set {
    /// Joins pieces that differ only in a condition on the parameters. For example, `0 <= i < n and
    /// flag != 0` has two pieces, and becomes `0 <= i < n`. The result is the same set for all
    /// parameters for which this one is not empty. If it would not be, or would still have several
    /// pieces, the set is only coalesced.
    pub fn without_parameter_conditions(&self) -> Result<Set> {
        let set = self.coalesce();
        if set.piece_count()? == 1 {
            return Ok(set);
        }
        let loose = set.drop_constraints_not_involving(Dim::Out, 0, set.dim(Dim::Out)?).coalesce();
        let is_same =
            loose.piece_count()? == 1 && loose.intersect_params(&set.params()).is_subset(&set)?;
        Ok(if is_same { loose } else { set })
    }
}
