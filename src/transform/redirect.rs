//! Sends accesses to other elements, in their own array, in another or in a new buffer.
//!
//! ```text
//! for i: t[i] = A[i];            for i:
//! for i: B[i] = t[i];      =>      u[0] = A[i];
//!                                  B[i] = u[0];
//! ```
//!
//! As here, the new accesses may be right only in the new order. So the dependences on the arrays
//! involved are taken from that order, and the checker proves that it moves the source's values.

use super::schedule::total_order;
use super::{BadSchedule, Basis, Local, Node, Plan};
use crate::analysis::dependences_in_order;
use crate::isl::{self, Dim, Linear, Map};
use crate::scop::{Access, Array, ArrayId, Scalar, Scop, StatementId};
use itertools::Itertools;
use std::rc::Rc;

/// A new relation for the access at this index of [`Statement::accesses`](crate::scop::Statement).
/// The relation names the statement and the array.
#[derive(Clone, Debug)]
pub struct ChangedAccess {
    pub access: usize,
    pub relation: Map,
}

/// A record of changed accesses, for the checker.
#[derive(Debug)]
pub struct Redirection {
    /// The SCoP with the source's accesses.
    pub before: Scop,
    /// The arrays that have lost or gained an access.
    pub arrays: Vec<ArrayId>,
    /// For each statement, the times at which its instances make the new accesses.
    pub order: Vec<Map>,
}

/// Why a relation is no access. Whether it gives the source's results is for the checker to say.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadAccess {
    #[error("the changed access {0} does not give each instance exactly one element")]
    NoFunction(String),
    #[error("the changed access {0} names no single array, or one of another type")]
    OtherType(String),
    #[error(transparent)]
    Schedule(#[from] BadSchedule),
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

impl Plan {
    /// Like [`Plan::reorder`], and also makes the `changes`, which may name the new `buffers`.
    pub fn reorder_and_redirect(
        &mut self,
        schedules: &[Map],
        changes: &[ChangedAccess],
        buffers: &[Array],
    ) -> Result<(), BadAccess> {
        self.reorder(schedules)?;
        if changes.is_empty() {
            return Ok(());
        }
        let (before, mut arrays) = (self.scop().clone(), vec![]);
        let mut scop = before.clone();
        scop.arrays.extend_from_slice(buffers);
        for change in changes {
            // A statement that never runs in the plan's context has been dropped.
            if let Some(id) = scop.statement_named(&change.relation.tuple_name(Dim::In)?) {
                arrays.push(scop[id].accesses[change.access].array);
                arrays.push(redirect(&mut scop, &before, id, change)?);
            }
        }
        let arrays = arrays.into_iter().sorted().dedup().collect_vec();
        for buffer in arrays.iter().filter(|array| array.0 >= before.arrays.len()) {
            let (_, access) = scop.accesses_to(*buffer).next().ok_or(isl::Error)?;
            let (array, subscripts) = (*buffer, unit_forms(access.relation.dim(Dim::Out)?));
            self.root.wrap(|body| Node::Local(Box::new(Local { array, subscripts, body })));
        }
        let order = total_order(&scop, schedules)?;
        let mut dependences = self.dependences().to_vec();
        dependences.retain(|dependence| !arrays.contains(&dependence.array));
        dependences.extend(dependences_in_order(&scop, &arrays, &order)?);
        self.basis = Rc::new(Basis {
            dependences,
            expansions: self.expansions().to_vec(),
            moved: self.moved_accesses().to_vec(),
            redirection: Some(Redirection { before, arrays, order }),
            scop,
            source: self.source().clone(),
        });
        Ok(())
    }
}

/// Makes one change to statement `id`, and returns the array that the access now goes to.
fn redirect(
    scop: &mut Scop,
    before: &Scop,
    id: StatementId,
    ChangedAccess { access, relation }: &ChangedAccess,
) -> Result<ArrayId, BadAccess> {
    let other_type = || BadAccess::OtherType(relation.to_string());
    let (old, name) = (scop[id].accesses[*access].clone(), relation.tuple_name(Dim::Out)?);
    let named = scop.array_ids().filter(|array| scop[*array].name == name);
    let array = (named.exactly_one().ok())
        .filter(|array| scop[*array].type_name == scop[old.array].type_name)
        .ok_or_else(other_type)?;
    let making = old.relation.domain();
    let in_context = making.intersect_params(&scop.context);
    let elements = relation.intersect_domain(&in_context);
    if !in_context.is_subset(&elements.domain())? || !elements.is_single_valued()? {
        return Err(BadAccess::NoFunction(relation.to_string()));
    }
    let function = elements.as_function();
    let subscripts = (0..elements.dim(Dim::Out)?)
        .map(|position| function.at(position).gist(&in_context))
        .collect_vec();
    let relation = making.map_by(&subscripts).set_tuple_id(Dim::Out, &scop.ctx.id(&name));
    // In memory, the alignment has to come from an instruction that accesses this very array.
    let model = (array != old.array && scop[array].is_in_memory()).then(|| {
        before.statements.iter().flat_map(|statement| statement.operations_on(array)).next()
    });
    let statement = &mut scop.statements[id.0];
    statement.accesses[*access] =
        Access { array, subscripts: Some(subscripts), relation, is_hoisted: false, ..old };
    if let Some(model) = model {
        for operation in statement.body.iter_mut().filter(|user| user.access() == Some(*access)) {
            let is_alike =
                |scalar| scalar == operation.scalar && !matches!(scalar, Scalar::Other(_));
            let (model, _) =
                model.filter(|(model, _)| is_alike(model.scalar)).ok_or_else(other_type)?;
            operation.value = model.value;
        }
    }
    Ok(array)
}

/// The functions that give each of `rank` subscripts.
fn unit_forms(rank: usize) -> Vec<Linear> {
    let unit = |position| Linear {
        dims: (0..rank).map(|at| i64::from(at == position)).collect(),
        ..Linear::default()
    };
    (0..rank).map(unit).collect()
}
