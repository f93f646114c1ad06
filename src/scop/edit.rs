//! Changes to a SCoP that keep its meaning, either always or under a condition that the caller
//! checks: renaming, reordering accesses, dropping predicates, and simplifying for known parameters.

use super::{Access, AccessKind, ArrayId, Op, Operation, Scop, Statement, StatementId};
use crate::isl::{self, Ctx, Dim, Map, PwAff, Set};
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
            for subscript in access.subscripts.iter_mut().flatten() {
                *subscript = subscript.set_tuple_id(Dim::In, &id);
            }
        }
        for operation in &mut self.body {
            if let Op::Within(set) = &mut operation.op {
                *set = set.set_tuple_id(&id);
            }
        }
        self
    }

    /// Sorts the accesses by the `place` of their loads, with the write last, and renumbers the
    /// operations to match. A statement that does not end in a store stays as it is.
    pub fn sort_accesses_by<K: Ord>(&mut self, place: impl Fn(&Operation) -> K) {
        let Some((_, write)) = self.store() else { return };
        let key = |index: &usize| {
            let user = self.body.iter().find(|operation| operation.access() == Some(*index));
            (*index == write, user.map(&place))
        };
        let order = (0..self.accesses.len()).sorted_by_key(key).collect_vec();
        self.accesses = order.iter().map(|old| self.accesses[*old].clone()).collect();
        for operation in &mut self.body {
            if let Op::Load(access) | Op::Store(access) = &mut operation.op {
                *access = order.iter().take_while(|old| *old != access).count();
            }
        }
    }

    /// The statement without the operations that its effect does not need, and without their accesses.
    #[must_use]
    pub fn without_dead_operations(self) -> Self {
        let kept = self.slice(self.body.len() - 1);
        let renumber = |old: &mut usize| *old = kept.partition_point(|index| index < old);
        let (mut body, mut accesses) = (vec![], vec![]);
        for mut operation in kept.iter().map(|index| self.body[*index].clone()) {
            operation.operands.iter_mut().chain(&mut operation.predicate).for_each(renumber);
            if let Op::Load(access) | Op::Store(access) | Op::Address(access) = &mut operation.op {
                accesses.push(self.accesses[*access].clone());
                *access = accesses.len() - 1;
            }
            body.push(operation);
        }
        Statement { body, accesses, ..self }
    }

    /// Whether every instance in the access's relation certainly touches its elements.
    pub fn always_makes(&self, access: usize) -> bool {
        // Computing an address touches nothing. The call at the end of the body does, so its predicate
        // is the one that counts.
        let predicate = |operation: &Operation| match operation.op {
            Op::Address(_) => self.condition(),
            _ => operation.predicate,
        };
        let unpredicated = self
            .body
            .iter()
            .any(|operation| operation.access() == Some(access) && predicate(operation).is_none());
        unpredicated
            && self.accesses[access].subscripts.is_some()
            && self.accesses[access].kind != AccessKind::MayWrite
    }
}

impl Scop {
    /// Removes the predicate of a load whose elements the SCoP touches in any case. Such a load cannot
    /// trap, so it needs no mask.
    ///
    /// ```text
    /// B[i] = A[i];                     B[i] = A[i];
    /// if (c[i]) C[i] = A[i];     =>    t = A[i]; if (c[i]) C[i] = t;
    /// ```
    pub fn drop_needless_predicates(&mut self) -> isl::Result<()> {
        for id in self.statement_ids() {
            for index in 0..self[id].body.len() {
                let operation = &self[id].body[index];
                let (Op::Load(access), Some(_)) = (&operation.op, operation.predicate) else {
                    continue;
                };
                let Access { array, subscripts: Some(_), relation, .. } =
                    &self[id].accesses[*access]
                else {
                    continue;
                };
                let touched = self.certainly_touched(*array, relation.range().space().empty());
                if self[id].domain.is_subset(&relation.domain())?
                    && relation.range().is_subset(&touched)?
                {
                    self.statements[id.0].body[index].predicate = None;
                }
            }
        }
        Ok(())
    }

    /// Adds to `touched` the elements of `array` that the SCoP reads or writes whatever the data.
    fn certainly_touched(&self, array: ArrayId, mut touched: Set) -> Set {
        for statement in &self.statements {
            for (index, access) in statement.accesses.iter().enumerate() {
                if access.array == array && statement.always_makes(index) {
                    touched = touched.union(&access.relation.range());
                }
            }
        }
        touched
    }

    /// The SCoP as it is if the condition of statement `id` always holds. The operations under that
    /// condition lose their predicate, and an affine write becomes certain.
    #[must_use]
    pub fn assuming_condition(mut self, id: StatementId) -> Scop {
        let statement = &mut self.statements[id.0];
        let condition = statement.condition();
        for operation in
            statement.body.iter_mut().filter(|operation| operation.predicate == condition)
        {
            operation.predicate = None;
        }
        for access in &mut statement.accesses {
            if access.writes() && access.subscripts.is_some() {
                access.kind = AccessKind::MustWrite;
            }
        }
        self
    }

    /// The SCoP restricted to its valid context. If that is empty, the whole context is used.
    pub fn under_assumptions(&self) -> isl::Result<Scop> {
        let valid = self.valid_context()?;
        Ok(self.restricted(if valid.is_empty()? { &self.context } else { &valid }))
    }

    /// The SCoP for parameters in `context` only. Constraints that `context` implies are left out
    /// of every set, which makes later isl operations cheaper.
    pub fn restricted(&self, context: &Set) -> Scop {
        let mut scop = self.clone();
        let equalities = context.affine_hull().to_set();
        let has_no_equalities = equalities.plain_is_universe() == Ok(true);
        // The statements of one block have the same domain but for its name, so the last domain
        // is kept here, without its name, together with its simplified form.
        let mut cache: Option<(Set, Set)> = None;
        let simplify =
            |set: &Set| set.intersect_params(context).coalesce().gist_params(context).coalesce();
        for statement in &mut scop.statements {
            let old_domain = statement.domain.clone();
            let (unnamed, name) = (old_domain.reset_tuple_id(), self.ctx.id(&statement.name));
            if cache.as_ref().is_none_or(|(cached, _)| cached.plain_is_equal(&unnamed) != Ok(true))
            {
                cache = Some((unnamed.clone(), simplify(&unnamed)));
            }
            statement.domain = cache
                .as_ref()
                .map_or(unnamed, |(_, simplified)| simplified.clone())
                .set_tuple_id(&name);
            let is_domain_unchanged =
                has_no_equalities && statement.domain.plain_is_equal(&old_domain) == Ok(true);
            for access in &mut statement.accesses {
                if is_domain_unchanged
                    && access.subscripts.iter().flatten().all(is_affine_everywhere)
                    && access.relation.wrap().piece_count() == Ok(1)
                {
                    access.relation = access.relation.align_params(&statement.domain.space());
                    continue;
                }
                for subscript in access.subscripts.iter_mut().flatten() {
                    if !is_affine_everywhere(subscript) {
                        *subscript = subscript.gist_params(context);
                    } else if !has_no_equalities {
                        *subscript = subscript.gist_params(&equalities);
                    }
                }
                access.relation =
                    self.restricted_relation(access, &old_domain, &statement.domain, context);
            }
        }
        scop.context = context.clone();
        scop
    }

    /// The relation of `access`, once its statement's domain has been simplified for `context`.
    fn restricted_relation(
        &self,
        access: &Access,
        old_domain: &Set,
        new_domain: &Set,
        context: &Set,
    ) -> Map {
        let relation = &access.relation;
        // A gist is slow. Most relations say no more than their subscripts and the domain do, and
        // are cheaper to build again from those.
        if let Some(subscripts) = &access.subscripts
            && subscripts.iter().all(|subscript| subscript.piece_count() == Ok(1))
            && relation.is_single_valued() == Ok(true)
            && relation.domain().is_equal(old_domain) == Ok(true)
        {
            return new_domain
                .map_by(subscripts)
                .set_tuple_id(Dim::Out, &self.ctx.id(&self[access.array].name));
        }
        relation.intersect_params(context).coalesce().gist_params(context).coalesce()
    }
}

/// Whether the subscript is one affine function for all counters and parameters. Of all that a
/// context says, only an equality such as `n = m` can simplify such a function.
fn is_affine_everywhere(subscript: &PwAff) -> bool {
    subscript.piece_count() == Ok(1) && subscript.domain().plain_is_universe() == Ok(true)
}
