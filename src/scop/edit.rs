//! Changes to a SCoP that keep its meaning.

use super::{Access, AccessKind, Op, Operation, Scop, Statement, StatementId};
use crate::isl::{self, Ctx, Dim, PwAff, Set};
use itertools::Itertools;

impl Statement {
    /// The statement with `name` on its domain and on everything that is defined over it.
    #[must_use]
    pub fn renamed(mut self, ctx: &Ctx, name: String) -> Self {
        let id = ctx.id(&name);
        self.name = name;
        self.domain = self.domain.set_tuple_id(&id);
        for access in &mut self.accesses {
            access.relation = access.relation.set_tuple_id(Dim::In, &id);
            access
                .subscripts
                .iter_mut()
                .flatten()
                .for_each(|each| *each = each.set_tuple_id(Dim::In, &id));
        }
        for operation in &mut self.body {
            if let Op::Within(set) = &mut operation.op {
                *set = set.set_tuple_id(&id);
            }
        }
        self
    }

    /// Orders the accesses by the `place` of their loads, with the store last.
    pub fn sort_reads_by<K: Ord>(&mut self, place: impl Fn(&Operation) -> K) {
        let Some(Op::Store(write)) = self.body.last().map(|last| &last.op) else { return };
        let key = |index: &usize| {
            (
                index == write,
                self.body.iter().find(|each| each.access() == Some(*index)).map(&place),
            )
        };
        let order = (0..self.accesses.len()).sorted_by_key(key).collect_vec();
        self.accesses = order.iter().map(|old| self.accesses[*old].clone()).collect();
        for operation in &mut self.body {
            if let Op::Load(access) | Op::Store(access) = &mut operation.op {
                *access = order.iter().take_while(|old| *old != access).count();
            }
        }
    }

    /// Whether the access is made in every instance that its relation has.
    pub fn always_makes(&self, access: usize) -> bool {
        // An address is only computed. It is the call at the end that goes there.
        let guard = |operation: &Operation| match operation.op {
            Op::Address(_) => self.condition(),
            _ => operation.guard,
        };
        let unguarded =
            self.body.iter().any(|each| each.access() == Some(access) && guard(each).is_none());
        unguarded
            && self.accesses[access].subscripts.is_some()
            && self.accesses[access].kind != AccessKind::MayWrite
    }
}

impl Scop {
    /// Lets a load run unconditionally where the SCoP touches its elements in any case.
    pub fn drop_needless_guards(&mut self) -> isl::Result<()> {
        for id in self.statement_ids() {
            for index in 0..self[id].body.len() {
                let operation = &self[id].body[index];
                let (Op::Load(access), Some(_)) = (&operation.op, operation.guard) else {
                    continue;
                };
                let Access { array, subscripts: Some(_), relation, .. } =
                    &self[id].accesses[*access]
                else {
                    continue;
                };
                let certain = self.statements.iter().flat_map(|other| {
                    let own = other
                        .accesses
                        .iter()
                        .enumerate()
                        .filter(|(at, each)| each.array == *array && other.always_makes(*at));
                    own.map(|(_, each)| each.relation.range())
                });
                let touched =
                    certain.fold(relation.range().space().empty(), |all, more| all.union(&more));
                if self[id].domain.is_subset(&relation.domain())?
                    && relation.range().is_subset(&touched)?
                {
                    self.statements[id.0].body[index].guard = None;
                }
            }
        }
        Ok(())
    }

    /// The SCoP where the condition of a statement's effect is known to hold.
    #[must_use]
    pub fn assuming_condition(mut self, id: StatementId) -> Scop {
        let statement = &mut self.statements[id.0];
        let holding = statement.condition();
        for operation in statement.body.iter_mut().filter(|operation| operation.guard == holding) {
            operation.guard = None;
        }
        for access in &mut statement.accesses {
            if access.writes() && access.subscripts.is_some() {
                access.kind = AccessKind::MustWrite;
            }
        }
        self
    }

    /// The SCoP for the parameters that its assumptions allow, unless they allow none.
    pub fn under_assumptions(&self) -> isl::Result<Scop> {
        let valid = self.valid_context()?;
        Ok(self.restricted(if valid.is_empty()? { &self.context } else { &valid }))
    }

    /// The SCoP for parameters in `context` only, with what that implies left out of every set.
    pub fn restricted(&self, context: &Set) -> Scop {
        let mut scop = self.clone();
        let equalities = context.affine_hull().to_set();
        let has_no_equalities = equalities.plain_is_universe() == Ok(true);
        let mut last: Option<(Set, Set)> = None;
        let simpler =
            |set: &Set| set.intersect_params(context).coalesce().gist_params(context).coalesce();
        for statement in &mut scop.statements {
            // The statements of one block have one domain.
            let whole = statement.domain.clone();
            let (key, name) = (whole.reset_tuple_id(), self.ctx.id(&statement.name));
            if last.as_ref().is_none_or(|(before, _)| before.plain_is_equal(&key) != Ok(true)) {
                last = Some((key.clone(), simpler(&key)));
            }
            statement.domain =
                last.as_ref().map_or(key, |(_, own)| own.clone()).set_tuple_id(&name);
            let is_as_before =
                has_no_equalities && statement.domain.plain_is_equal(&whole) == Ok(true);
            for access in &mut statement.accesses {
                // Only an equality can simplify a function that is the same everywhere.
                let is_total = |subscript: &PwAff| {
                    subscript.piece_count() == Ok(1)
                        && subscript.domain().plain_is_universe() == Ok(true)
                };
                if is_as_before
                    && access.subscripts.iter().flatten().all(is_total)
                    && access.relation.wrap().piece_count() == Ok(1)
                {
                    access.relation = access.relation.align_params(&statement.domain.space());
                    continue;
                }
                for subscript in access.subscripts.iter_mut().flatten() {
                    if !is_total(subscript) {
                        *subscript = subscript.gist_params(context);
                    } else if !has_no_equalities {
                        *subscript = subscript.gist_params(&equalities);
                    }
                }
                let relation = &access.relation;
                // Most relations say no more than their subscripts, and a gist is slow.
                let is_plain = |subscripts: &&Vec<PwAff>| {
                    subscripts.iter().all(|each| each.piece_count() == Ok(1))
                        && relation.is_single_valued() == Ok(true)
                        && relation.domain().is_equal(&whole) == Ok(true)
                };
                access.relation = match access.subscripts.as_ref().filter(is_plain) {
                    Some(subscripts) => (statement.domain.map_by(subscripts))
                        .set_tuple_id(Dim::Out, &self.ctx.id(&self[access.array].name)),
                    None => relation
                        .intersect_params(context)
                        .coalesce()
                        .gist_params(context)
                        .coalesce(),
                };
            }
        }
        scop.context = context.clone();
        scop
    }
}
