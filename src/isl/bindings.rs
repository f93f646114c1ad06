//! isl's objects, and the functions on them that scoptile uses.
//!
//! Each line of a `methods!` table names the C function that it calls, which isl's manual
//! describes. To use another function, add a line: under `give` if its arguments are `__isl_take`,
//! and under `lend` if they are `__isl_keep`.

use super::ffi::{Ptr, methods, object};
use super::{Ctx, Dim, Error, Result};
use std::ffi::{CStr, CString, c_long};

object!(Id, isl_id_copy, isl_id_free, isl_id_to_str);
object!(Val, isl_val_copy, isl_val_free, isl_val_to_str);
object!(Space, isl_space_copy, isl_space_free, isl_space_to_str);
object!(BasicSet, isl_basic_set_copy, isl_basic_set_free, isl_basic_set_to_str);
object!(Set, isl_set_copy, isl_set_free, isl_set_to_str);
object!(Map, isl_map_copy, isl_map_free, isl_map_to_str);
object!(UnionSet, isl_union_set_copy, isl_union_set_free, isl_union_set_to_str);
object!(UnionMap, isl_union_map_copy, isl_union_map_free, isl_union_map_to_str);
object!(Aff, isl_aff_copy, isl_aff_free, isl_aff_to_str);
object!(PwAff, isl_pw_aff_copy, isl_pw_aff_free, isl_pw_aff_to_str);
object!(PwMultiAff, isl_pw_multi_aff_copy, isl_pw_multi_aff_free, isl_pw_multi_aff_to_str);
object!(UnionPwAff, isl_union_pw_aff_copy, isl_union_pw_aff_free, isl_union_pw_aff_to_str);
object!(BasicSetList, isl_basic_set_list_copy, isl_basic_set_list_free);
object!(MultiId, isl_multi_id_copy, isl_multi_id_free);
object!(MapList, isl_map_list_copy, isl_map_list_free);
object!(LocalSpace, isl_local_space_copy, isl_local_space_free);

methods! { Ctx, lend:
    fn read_set(text: &CStr) -> Set = isl_set_read_from_str;
    fn read_map(text: &CStr) -> Map = isl_map_read_from_str;
    fn read_pw_aff(text: &CStr) -> PwAff = isl_pw_aff_read_from_str;
    fn read_union_map(text: &CStr) -> UnionMap = isl_union_map_read_from_str;
    fn read_val(text: &CStr) -> Val = isl_val_read_from_str;
    fn read_multi_id(text: &CStr) -> MultiId = isl_multi_id_read_from_str;
    pub fn set_space(parameters: usize, dims: usize) -> Space = isl_space_set_alloc;
    pub fn parameter_space(parameters: usize) -> Space = isl_space_params_alloc;
}

methods! { Id, lend:
    pub fn name() -> Result<String> = isl_id_get_name;
}

methods! { Val, lend:
    pub fn is_int() -> Result<bool> = isl_val_is_int;
}

methods! { Val, give:
    pub fn mul(other: &Val) -> Val = isl_val_mul;
}

methods! { Space, give:
    pub fn universe() -> Set = isl_set_universe;
    pub fn empty() -> Set = isl_set_empty;
    pub fn empty_map() -> Map = isl_map_empty;
    pub fn empty_union_set() -> UnionSet = isl_union_set_empty;
    pub fn empty_union_map() -> UnionMap = isl_union_map_empty;
    pub fn lex_lt() -> Map = isl_map_lex_lt;
    pub fn set_tuple_id(dim: Dim, id: &Id) -> Space = isl_space_set_tuple_id;
    pub fn params() -> Space = isl_space_params;
    fn local() -> LocalSpace = isl_local_space_from_space;
}

methods! { LocalSpace, give:
    fn variable(dim: Dim, position: usize) -> PwAff = isl_pw_aff_var_on_domain;
}

methods! { BasicSet, give:
    pub fn to_set() -> Set = isl_set_from_basic_set;
}

methods! { BasicSetList, lend:
    fn size() -> Result<usize> = isl_basic_set_list_size;
    fn at(index: usize) -> BasicSet = isl_basic_set_list_get_at;
}

methods! { MapList, lend:
    fn size() -> Result<usize> = isl_map_list_size;
    fn at(index: usize) -> Map = isl_map_list_get_at;
}

methods! { Set, give:
    pub fn intersect(other: &Set) -> Set = isl_set_intersect;
    pub fn intersect_params(other: &Set) -> Set = isl_set_intersect_params;
    pub fn union(other: &Set) -> Set = isl_set_union;
    pub fn subtract(other: &Set) -> Set = isl_set_subtract;
    pub fn gist(other: &Set) -> Set = isl_set_gist;
    pub fn gist_params(other: &Set) -> Set = isl_set_gist_params;
    pub fn affine_hull() -> BasicSet = isl_set_affine_hull;
    pub fn complement() -> Set = isl_set_complement;
    pub fn params() -> Set = isl_set_params;
    pub fn remove_divs() -> Set = isl_set_remove_divs;
    pub fn drop_constraints_not_involving(kind: Dim, first: usize, count: usize) -> Set = isl_set_drop_constraints_not_involving_dims;
    pub fn compute_divs() -> Set = isl_set_compute_divs;
    pub fn remove_redundancies() -> Set = isl_set_remove_redundancies;
    pub fn drop_unused_params() -> Set = isl_set_drop_unused_params;
    pub fn lexmin() -> Set = isl_set_lexmin;
    pub fn reset_tuple_id() -> Set = isl_set_reset_tuple_id;
    pub fn flatten() -> Set = isl_set_flatten;
    pub fn apply(map: &Map) -> Set = isl_set_apply;
    fn set_dim_name(dim: Dim, position: usize, name: &CStr) -> Set = isl_set_set_dim_name;
    pub fn simple_hull() -> BasicSet = isl_set_simple_hull;
    pub fn preimage(function: &PwMultiAff) -> Set = isl_set_preimage_pw_multi_aff;
    pub fn bind(names: &MultiId) -> Set = isl_set_bind;
    pub fn identity() -> Map = isl_set_identity;
    pub fn unwrap() -> Map = isl_set_unwrap;
    pub fn align_params(model: &Space) -> Set = isl_set_align_params;
    pub fn project_out(dim: Dim, first: usize, count: usize) -> Set = isl_set_project_out;
    pub fn add_dims(dim: Dim, count: usize) -> Set = isl_set_add_dims;
    pub fn move_dims(to: Dim, position: usize, from: Dim, first: usize, count: usize) -> Set = isl_set_move_dims;
    pub fn fix(dim: Dim, position: usize, value: i32) -> Set = isl_set_fix_si;
    pub fn lower_bound(dim: Dim, position: usize, value: i32) -> Set = isl_set_lower_bound_si;
    pub fn upper_bound(dim: Dim, position: usize, value: i32) -> Set = isl_set_upper_bound_si;
    pub fn fix_val(dim: Dim, position: usize, value: &Val) -> Set = isl_set_fix_val;
    pub fn set_tuple_id(id: &Id) -> Set = isl_set_set_tuple_id;
    pub fn project_out_param(id: &Id) -> Set = isl_set_project_out_param_id;
    pub fn project_out_all_params() -> Set = isl_set_project_out_all_params;
    pub fn dim_min(position: usize) -> PwAff = isl_set_dim_min;
    pub fn dim_max(position: usize) -> PwAff = isl_set_dim_max;
    pub fn dim_min_val(position: usize) -> Val = isl_set_dim_min_val;
    pub fn dim_max_val(position: usize) -> Val = isl_set_dim_max_val;
    pub fn constant(value: &Val) -> PwAff = isl_pw_aff_val_on_domain;
    pub fn parameter(id: &Id) -> PwAff = isl_pw_aff_param_on_domain_id;
    pub fn to(range: &Set) -> Map = isl_map_from_domain_and_range;
    pub fn as_domain() -> Map = isl_map_from_domain;
    pub fn to_union() -> UnionSet = isl_union_set_from_set;
    pub fn least_point() -> PwMultiAff = isl_set_lexmin_pw_multi_aff;
    pub fn greatest_point() -> PwMultiAff = isl_set_lexmax_pw_multi_aff;
    fn to_no_values() -> PwMultiAff = isl_pw_multi_aff_from_domain;
}

methods! { Set, lend:
    pub fn is_empty() -> Result<bool> = isl_set_is_empty;
    pub fn is_subset(other: &Set) -> Result<bool> = isl_set_is_subset;
    pub fn is_equal(other: &Set) -> Result<bool> = isl_set_is_equal;
    pub fn is_disjoint(other: &Set) -> Result<bool> = isl_set_is_disjoint;
    pub fn plain_is_universe() -> Result<bool> = isl_set_plain_is_universe;
    pub fn plain_is_equal(other: &Set) -> Result<bool> = isl_set_plain_is_equal;
    pub fn is_bounded() -> Result<bool> = isl_set_is_bounded;
    pub fn involves_dims(dim: Dim, first: usize, count: usize) -> Result<bool> = isl_set_involves_dims;
    pub fn dim(dim: Dim) -> Result<usize> = isl_set_dim;
    pub fn dim_name(dim: Dim, position: usize) -> Result<String> = isl_set_get_dim_name;
    pub fn tuple_name() -> Result<String> = isl_set_get_tuple_name;
    pub fn piece_count() -> Result<usize> = isl_set_n_basic_set;
    pub fn space() -> Space = isl_set_get_space;
    pub fn stride(position: usize) -> Val = isl_set_get_stride;
    pub fn point_count() -> Val = isl_set_count_val;
    fn piece_list() -> BasicSetList = isl_set_get_basic_set_list;
}

methods! { Map, give:
    pub fn intersect(other: &Map) -> Map = isl_map_intersect;
    pub fn union(other: &Map) -> Map = isl_map_union;
    pub fn subtract(other: &Map) -> Map = isl_map_subtract;
    pub fn apply_range(other: &Map) -> Map = isl_map_apply_range;
    pub fn apply_domain(other: &Map) -> Map = isl_map_apply_domain;
    pub fn flat_range_product(other: &Map) -> Map = isl_map_flat_range_product;
    pub fn reverse() -> Map = isl_map_reverse;
    pub fn lexmin() -> Map = isl_map_lexmin;
    pub fn remove_divs() -> Map = isl_map_remove_divs;
    pub fn intersect_domain(set: &Set) -> Map = isl_map_intersect_domain;
    pub fn intersect_range(set: &Set) -> Map = isl_map_intersect_range;
    pub fn intersect_params(set: &Set) -> Map = isl_map_intersect_params;
    pub fn gist_domain(set: &Set) -> Map = isl_map_gist_domain;
    pub fn gist_params(set: &Set) -> Map = isl_map_gist_params;
    pub fn domain() -> Set = isl_map_domain;
    pub fn range() -> Set = isl_map_range;
    pub fn deltas() -> Set = isl_map_deltas;
    pub fn wrap() -> Set = isl_map_wrap;
    pub fn align_params(model: &Space) -> Map = isl_map_align_params;
    pub fn set_tuple_id(dim: Dim, id: &Id) -> Map = isl_map_set_tuple_id;
    pub fn reset_tuple_id(dim: Dim) -> Map = isl_map_reset_tuple_id;
    pub fn add_dims(dim: Dim, count: usize) -> Map = isl_map_add_dims;
    pub fn project_out(dim: Dim, first: usize, count: usize) -> Map = isl_map_project_out;
    pub fn equate(dim: Dim, position: usize, other: Dim, other_position: usize) -> Map = isl_map_equate;
    pub fn order_lt(dim: Dim, position: usize, other: Dim, other_position: usize) -> Map = isl_map_order_lt;
    pub fn lex_lt(other: &Map) -> Map = isl_map_lex_lt_map;
    pub fn to_union() -> UnionMap = isl_union_map_from_map;
    pub fn gist(other: &Map) -> Map = isl_map_gist;
    pub fn as_function() -> PwMultiAff = isl_pw_multi_aff_from_map;
}

methods! { Map, lend:
    pub fn is_empty() -> Result<bool> = isl_map_is_empty;
    pub fn plain_is_empty() -> Result<bool> = isl_map_plain_is_empty;
    pub fn is_subset(other: &Map) -> Result<bool> = isl_map_is_subset;
    pub fn is_equal(other: &Map) -> Result<bool> = isl_map_is_equal;
    pub fn is_disjoint(other: &Map) -> Result<bool> = isl_map_is_disjoint;
    pub fn is_single_valued() -> Result<bool> = isl_map_is_single_valued;
    pub fn is_injective() -> Result<bool> = isl_map_is_injective;
    pub fn dim(dim: Dim) -> Result<usize> = isl_map_dim;
    pub fn tuple_name(dim: Dim) -> Result<String> = isl_map_get_tuple_name;
    pub fn space() -> Space = isl_map_get_space;
}

methods! { UnionSet, give:
    pub fn union(other: &UnionSet) -> UnionSet = isl_union_set_union;
}

methods! { UnionMap, give:
    pub fn union(other: &UnionMap) -> UnionMap = isl_union_map_union;
    pub fn subtract(other: &UnionMap) -> UnionMap = isl_union_map_subtract;
    pub fn coalesce() -> UnionMap = isl_union_map_coalesce;
    pub fn apply_range(other: &UnionMap) -> UnionMap = isl_union_map_apply_range;
    pub fn reverse() -> UnionMap = isl_union_map_reverse;
}

methods! { UnionMap, lend:
    pub fn is_empty() -> Result<bool> = isl_union_map_is_empty;
    pub fn is_injective() -> Result<bool> = isl_union_map_is_injective;
    fn map_list() -> MapList = isl_union_map_get_map_list;
}

methods! { Aff, give:
    pub fn to_pw_aff() -> PwAff = isl_pw_aff_from_aff;
}

methods! { PwAff, give:
    pub fn add(other: &PwAff) -> PwAff = isl_pw_aff_add;
    pub fn sub(other: &PwAff) -> PwAff = isl_pw_aff_sub;
    pub fn mul(other: &PwAff) -> PwAff = isl_pw_aff_mul;
    pub fn min(other: &PwAff) -> PwAff = isl_pw_aff_min;
    pub fn max(other: &PwAff) -> PwAff = isl_pw_aff_max;
    pub fn union_add(other: &PwAff) -> PwAff = isl_pw_aff_union_add;
    pub fn neg() -> PwAff = isl_pw_aff_neg;
    pub fn floor() -> PwAff = isl_pw_aff_floor;
    pub fn coalesce() -> PwAff = isl_pw_aff_coalesce;
    pub fn eq(other: &PwAff) -> Set = isl_pw_aff_eq_set;
    pub fn ne(other: &PwAff) -> Set = isl_pw_aff_ne_set;
    pub fn lt(other: &PwAff) -> Set = isl_pw_aff_lt_set;
    pub fn le(other: &PwAff) -> Set = isl_pw_aff_le_set;
    pub fn gt(other: &PwAff) -> Set = isl_pw_aff_gt_set;
    pub fn ge(other: &PwAff) -> Set = isl_pw_aff_ge_set;
    pub fn eq_map(other: &PwAff) -> Map = isl_pw_aff_eq_map;
    pub fn lt_map(other: &PwAff) -> Map = isl_pw_aff_lt_map;
    pub fn gt_map(other: &PwAff) -> Map = isl_pw_aff_gt_map;
    pub fn truncating_quotient(other: &PwAff) -> PwAff = isl_pw_aff_tdiv_q;
    pub fn truncating_remainder(other: &PwAff) -> PwAff = isl_pw_aff_tdiv_r;
    pub fn scale(factor: &Val) -> PwAff = isl_pw_aff_scale_val;
    pub fn scale_down(divisor: &Val) -> PwAff = isl_pw_aff_scale_down_val;
    pub fn modulo(divisor: &Val) -> PwAff = isl_pw_aff_mod_val;
    pub fn add_constant(value: &Val) -> PwAff = isl_pw_aff_add_constant_val;
    pub fn bind_domain(names: &MultiId) -> PwAff = isl_pw_aff_bind_domain;
    pub fn nonnegative() -> Set = isl_pw_aff_nonneg_set;
    pub fn domain() -> Set = isl_pw_aff_domain;
    pub fn intersect_domain(set: &Set) -> PwAff = isl_pw_aff_intersect_domain;
    pub fn intersect_params(set: &Set) -> PwAff = isl_pw_aff_intersect_params;
    pub fn gist(set: &Set) -> PwAff = isl_pw_aff_gist;
    pub fn gist_params(set: &Set) -> PwAff = isl_pw_aff_gist_params;
    pub fn add_dims(dim: Dim, count: usize) -> PwAff = isl_pw_aff_add_dims;
    pub fn drop_dims(dim: Dim, first: usize, count: usize) -> PwAff = isl_pw_aff_drop_dims;
    pub fn set_tuple_id(dim: Dim, id: &Id) -> PwAff = isl_pw_aff_set_tuple_id;
    pub fn insert_domain(space: &Space) -> PwAff = isl_pw_aff_insert_domain;
    pub fn project_domain_on_params() -> PwAff = isl_pw_aff_project_domain_on_params;
    pub fn pullback(function: &PwMultiAff) -> PwAff = isl_pw_aff_pullback_pw_multi_aff;
    pub fn min_val() -> Val = isl_pw_aff_min_val;
    pub fn max_val() -> Val = isl_pw_aff_max_val;
    pub fn to_map() -> Map = isl_map_from_pw_aff;
    fn to_one_value() -> PwMultiAff = isl_pw_multi_aff_from_pw_aff;
    pub fn to_union() -> UnionPwAff = isl_union_pw_aff_from_pw_aff;
}

methods! { PwAff, lend:
    pub fn piece_count() -> Result<usize> = isl_pw_aff_n_piece;
    pub fn is_equal(other: &PwAff) -> Result<bool> = isl_pw_aff_is_equal;
    pub fn plain_is_equal(other: &PwAff) -> Result<bool> = isl_pw_aff_plain_is_equal;
    pub fn involves_dims(dim: Dim, first: usize, count: usize) -> Result<bool> = isl_pw_aff_involves_dims;
    pub fn dim(dim: Dim) -> Result<usize> = isl_pw_aff_dim;
    pub fn domain_space() -> Space = isl_pw_aff_get_domain_space;
}

methods! { PwMultiAff, give:
    fn append(other: &PwMultiAff) -> PwMultiAff = isl_pw_multi_aff_flat_range_product;
}

methods! { PwMultiAff, lend:
    pub fn at(position: usize) -> PwAff = isl_pw_multi_aff_get_at;
}

methods! { UnionPwAff, give:
    pub fn union_add(other: &UnionPwAff) -> UnionPwAff = isl_union_pw_aff_union_add;
}

unsafe extern "C" {
    fn isl_id_alloc(ctx: Ptr, name: *const std::ffi::c_char, user: Ptr) -> Ptr;
    fn isl_val_int_from_si(ctx: Ptr, value: c_long) -> Ptr;
    fn isl_val_get_num_si(value: Ptr) -> c_long;
    fn isl_val_cmp_si(value: Ptr, other: c_long) -> i32;
}

/// The text as a C string. Text with a NUL in it becomes empty, which isl then refuses to parse.
fn terminated(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

impl Ctx {
    pub fn id(&self, name: &str) -> Id {
        // SAFETY: the context is live, and isl copies the name.
        Id(unsafe { isl_id_alloc(self.raw(), terminated(name).as_ptr(), std::ptr::null_mut()) })
    }

    pub fn val(&self, value: impl Into<i128>) -> Val {
        let value: i128 = value.into();
        match c_long::try_from(value) {
            // SAFETY: the context is live.
            Ok(small) => Val(unsafe { isl_val_int_from_si(self.raw(), small) }),
            Err(_) => self.read_val(&terminated(&value.to_string())),
        }
    }

    pub fn set(&self, text: &str) -> Set {
        self.read_set(&terminated(text))
    }

    pub fn map(&self, text: &str) -> Map {
        self.read_map(&terminated(text))
    }

    pub fn pw_aff(&self, text: &str) -> PwAff {
        self.read_pw_aff(&terminated(text))
    }

    pub fn union_map(&self, text: &str) -> UnionMap {
        self.read_union_map(&terminated(text))
    }

    /// The parameters `i0`, `i1`, … to stand for the dimensions of `set`.
    pub fn counter_names(&self, set: &Set) -> Result<MultiId> {
        let names: Vec<String> =
            (0..set.dim(Dim::Out)?).map(|position| format!("i{position}")).collect();
        Ok(self.read_multi_id(&terminated(&format!(
            "{{ {}[{}] }}",
            set.tuple_name().unwrap_or_default(),
            names.join(", ")
        ))))
    }

    /// All values of all parameters.
    pub fn everything(&self) -> Set {
        self.parameter_space(0).universe()
    }
}

impl Val {
    /// The value, unless it is infinite, a fraction or too large.
    pub fn to_i64(&self) -> Result<Option<i64>> {
        if !self.is_int()? {
            return Ok(None);
        }
        // SAFETY: `is_int` has shown that the value is not null.
        Ok(unsafe {
            let fits = isl_val_cmp_si(self.0, c_long::MAX) <= 0
                && isl_val_cmp_si(self.0, -c_long::MAX) >= 0;
            fits.then(|| isl_val_get_num_si(self.0))
        })
    }

    /// Like [`Val::to_i64`], where anything else counts as a failure.
    pub fn integer(&self) -> Result<i64> {
        self.to_i64()?.ok_or(Error)
    }
}

impl Space {
    /// The function that gives dimension `position` of this set space.
    pub fn variable(&self, position: usize) -> PwAff {
        self.local().variable(Dim::Out, position)
    }
}

impl Set {
    /// The convex pieces whose union this is.
    pub fn pieces(&self) -> Result<Vec<BasicSet>> {
        let list = self.piece_list();
        Ok((0..list.size()?).map(|index| list.at(index)).collect())
    }

    #[must_use]
    pub fn with_name(&self, dim: Dim, position: usize, name: &str) -> Set {
        self.set_dim_name(dim, position, &terminated(name))
    }

    /// The parameters that the set depends on.
    pub fn parameter_names(&self) -> Result<Vec<String>> {
        let used = self.drop_unused_params();
        (0..used.dim(Dim::Param)?).map(|index| used.dim_name(Dim::Param, index)).collect()
    }

    /// The map from each point to the values of `functions` there.
    pub fn map_by<'a>(&self, functions: impl IntoIterator<Item = &'a PwAff>) -> Map {
        let append = |map: Map, function: &PwAff| map.flat_range_product(&function.to_map());
        // Each product simplifies all constraints again, so those of the set are added last.
        functions
            .into_iter()
            .fold(self.space().universe().as_domain(), append)
            .intersect_domain(self)
    }

    /// Like [`Set::map_by`], as a function.
    pub fn function_of<'a>(&self, functions: impl IntoIterator<Item = &'a PwAff>) -> PwMultiAff {
        functions
            .into_iter()
            .fold(self.to_no_values(), |tuple, function| tuple.append(&function.to_one_value()))
    }

    /// The values that `function` takes on the set, as a set of one dimension.
    pub fn values(&self, function: &PwAff) -> Set {
        self.apply(&function.to_map())
    }
}

impl UnionMap {
    /// Its maps, sorted by their tuple names, since isl's own order follows a hash.
    pub fn maps(&self) -> Result<Vec<Map>> {
        let list = self.map_list();
        let mut maps: Vec<Map> = (0..list.size()?).map(|index| list.at(index)).collect();
        maps.sort_by_cached_key(|map| {
            (map.tuple_name(Dim::In).ok(), map.tuple_name(Dim::Out).ok())
        });
        Ok(maps)
    }
}
