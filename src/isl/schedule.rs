//! Wraps three parts of isl: schedule trees, which are the input of its AST generator; its
//! scheduler, a variant of the Pluto algorithm; and its version of Feautrier's dataflow analysis.

use super::ffi::{methods, object};
use super::{Ctx, Error, PwAff, Result, Space, UnionMap, UnionPwAff, UnionSet};

object!(
    /// A schedule tree.
    Schedule, isl_schedule_copy, isl_schedule_free, isl_schedule_to_str
);
object!(Constraints, isl_schedule_constraints_copy, isl_schedule_constraints_free);
object!(Node, isl_schedule_node_copy, isl_schedule_node_free);
object!(Members, isl_multi_union_pw_aff_copy, isl_multi_union_pw_aff_free);
object!(AccessInfo, isl_union_access_info_copy, isl_union_access_info_free);
object!(UnionFlow, isl_union_flow_copy, isl_union_flow_free);

methods! { Ctx, lend:
    fn on_error(mode: i32) -> Result<bool> = isl_options_set_on_error;
    fn max_coefficient(limit: i32) -> Result<bool> = isl_options_set_schedule_max_coefficient;
    fn max_constant(limit: i32) -> Result<bool> = isl_options_set_schedule_max_constant_term;
    fn whole_component(on: i32) -> Result<bool> = isl_options_set_schedule_whole_component;
    fn treat_coalescing(on: i32) -> Result<bool> = isl_options_set_schedule_treat_coalescing;
    fn atomic_upper_bound(on: i32) -> Result<bool> = isl_options_set_ast_build_atomic_upper_bound;
    fn detect_min_max(on: i32) -> Result<bool> = isl_options_set_ast_build_detect_min_max;
    fn scale_strides(on: i32) -> Result<bool> = isl_options_set_ast_build_scale_strides;
}
methods! { UnionSet, give:
    pub fn unordered() -> Schedule = isl_schedule_from_domain;
    fn constraints() -> Constraints = isl_schedule_constraints_on_domain;
}
methods! { Constraints, give:
    fn validity(pairs: &UnionMap) -> Constraints = isl_schedule_constraints_set_validity;
    fn proximity(pairs: &UnionMap) -> Constraints = isl_schedule_constraints_set_proximity;
    fn solve() -> Schedule = isl_schedule_constraints_compute_schedule;
}
methods! { Schedule, give:
    pub fn then(later: &Schedule) -> Schedule = isl_schedule_sequence;
    fn insert(members: &Members) -> Schedule = isl_schedule_insert_partial_schedule;
}
methods! { Schedule, lend:
    fn root() -> Node = isl_schedule_get_root;
}
methods! { Node, give:
    fn child(index: usize) -> Node = isl_schedule_node_child;
    fn set_loop_type(member: usize, kind: i32) -> Node = isl_schedule_node_band_member_set_ast_loop_type;
}
methods! { Node, lend:
    fn kind() -> Result<usize> = isl_schedule_node_get_type;
    fn member_count() -> Result<usize> = isl_schedule_node_band_n_member;
    fn members() -> Members = isl_schedule_node_band_get_partial_schedule;
    fn schedule() -> Schedule = isl_schedule_node_get_schedule;
}
methods! { Members, lend:
    fn at(index: usize) -> UnionPwAff = isl_multi_union_pw_aff_get_at;
}
methods! { UnionPwAff, give:
    fn to_members() -> Members = isl_multi_union_pw_aff_from_union_pw_aff;
    pub fn to_union_map() -> UnionMap = isl_union_map_from_union_pw_aff;
}
methods! { UnionMap, give:
    fn as_sink() -> AccessInfo = isl_union_access_info_from_sink;
}
methods! { AccessInfo, give:
    fn must_source(writes: &UnionMap) -> AccessInfo = isl_union_access_info_set_must_source;
    fn may_source(writes: &UnionMap) -> AccessInfo = isl_union_access_info_set_may_source;
    fn kill(writes: &UnionMap) -> AccessInfo = isl_union_access_info_set_kill;
    fn order(schedule: &UnionMap) -> AccessInfo = isl_union_access_info_set_schedule_map;
    fn solve() -> UnionFlow = isl_union_access_info_compute_flow;
}
methods! { UnionFlow, lend:
    fn dependences() -> UnionMap = isl_union_flow_get_may_dependence;
    fn unsourced() -> UnionMap = isl_union_flow_get_may_no_source;
}

impl Ctx {
    pub(super) fn configure(&self) {
        const CONTINUE_SILENTLY: i32 = 1;
        // A setter fails only for a null context, and then so does everything else.
        let _ = [
            self.on_error(CONTINUE_SILENTLY),
            // A large skew never gives faster code, and the search for one stalls the scheduler.
            self.max_coefficient(8),
            self.max_constant(16),
            self.whole_component(1),
            self.treat_coalescing(0),
            self.atomic_upper_bound(1),
            self.detect_min_max(1),
        ];
    }

    /// Runs `generate` so that each loop's variable takes the schedule's own values. Otherwise isl
    /// may divide them by their common factor.
    pub fn without_scaling<T>(&self, generate: impl FnOnce() -> Result<T>) -> Result<T> {
        self.scale_strides(0)?;
        let generated = generate();
        self.scale_strides(1)?;
        generated
    }
}

impl Schedule {
    /// Puts a loop over `index` around the schedule. An `atomic` loop is never split into ranges.
    #[must_use]
    pub fn inside_loop(&self, index: &UnionPwAff, atomic: bool) -> Schedule {
        const ATOMIC: i32 = 1;
        let wrapped = self.insert(&index.to_members());
        if atomic { wrapped.root().child(0).set_loop_type(0, ATOMIC).schedule() } else { wrapped }
    }

    /// Repeats the schedule for each of the few values of `index`.
    #[must_use]
    pub fn unrolled_over(&self, index: &UnionPwAff) -> Schedule {
        const UNROLL: i32 = 2;
        self.insert(&index.to_members()).root().child(0).set_loop_type(0, UNROLL).schedule()
    }
}

/// Loops that may be freely permuted and tiled.
pub struct Band(Vec<UnionPwAff>);

impl Band {
    /// The index of each loop for the statement whose instances lie in `space`.
    pub fn indices(&self, space: &Space) -> Result<Vec<PwAff>> {
        let name = space.universe().tuple_name()?;
        let index = |member: &UnionPwAff| {
            let maps = member.to_union_map().maps()?;
            let statement_map =
                maps.iter().find(|map| map.tuple_name(super::Dim::In).as_ref() == Ok(&name));
            Ok(statement_map.ok_or(Error)?.as_function().at(0))
        };
        self.0.iter().map(index).collect()
    }
}

/// Asks isl's scheduler for the outermost band that holds all of `domain`. The band respects the
/// dependences in `validity`, and keeps the pairs in `proximity` close in time.
///
/// It is empty if there is no schedule with small coefficients, or if a quarter of the remaining
/// budget is not enough to find one.
pub fn outermost_band(
    ctx: &Ctx,
    domain: &UnionSet,
    validity: &UnionMap,
    proximity: &UnionMap,
) -> Result<Band> {
    const BAND: usize = 0;
    let constraints = domain.constraints().validity(validity).proximity(proximity);
    if ctx.failed() {
        return Err(Error);
    }
    // If the search fails, enough of the budget must be left to optimise the source's own loops.
    let (allowed, spent) = (ctx.budget().unwrap_or(0), ctx.spent());
    ctx.0.set_max_operations(spent + (allowed - spent) / 4);
    let top = constraints.solve().root().child(0);
    let (kind, gave_up) = (top.kind(), ctx.failed());
    ctx.0.set_max_operations(allowed);
    // isl reports an error when it finds no schedule, but that only means an empty band here.
    ctx.0.reset_error();
    let count = if kind == Ok(BAND) && !gave_up { top.member_count()? } else { 0 };
    Ok(Band((0..count).map(|member| top.members().at(member)).collect()))
}

/// Which source reaches each sink, by isl's exact dataflow analysis.
pub struct Flow {
    /// From the instance of a source to that of a sink.
    pub dependences: UnionMap,
    /// The sink accesses that may have no source.
    pub unsourced: UnionMap,
}

impl Flow {
    /// Finds for each access in `sinks` the earlier accesses to its element that reach it, in the
    /// schedule `order`. A `must` source hides all sources before it, and a `may` source does not.
    /// A `kill` hides them without being a source itself.
    pub fn compute(
        sinks: &UnionMap,
        must: &UnionMap,
        may: &UnionMap,
        kills: &UnionMap,
        order: &UnionMap,
    ) -> Flow {
        let flow =
            sinks.as_sink().must_source(must).may_source(may).kill(kills).order(order).solve();
        Flow { dependences: flow.dependences(), unsourced: flow.unsourced() }
    }
}
