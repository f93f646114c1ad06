//! Proves that changed accesses move the source's values.
//!
//! Statements compute what they did, so it is enough that each read takes its value from the same
//! instance as in the source, or from the same element that nothing has written yet. Two dataflow
//! analyses show that: one of the source, and one of the new accesses in the order that the plan
//! claims. The plan's dependences on these arrays come from that order, so the walk down the tree
//! then proves that the plan keeps it.
//!
//! The end of the SCoP counts as a read of all that is needed afterwards. A conditional write counts
//! as a read of the old value followed by a certain write.

use super::illegal::{Defect, Difference, Illegal, require};
use crate::isl::{self, Dim, Flow, Map, Set, UnionMap};
use crate::scop::{Access, ArrayId, Op, Scop, Statement, StatementId};
use crate::transform::Redirection;
use itertools::Itertools;

/// The name of the statement that stands for the end of the SCoP. No other can have a space in it.
const END: &str = "the end";

pub(super) fn check_redirection(redirection: &Redirection, after: &Scop) -> Result<(), Illegal> {
    let Redirection { before, arrays, order } = redirection;
    let mut reads = vec![];
    for id in after.statement_ids() {
        for (index, (old, new)) in before[id].accesses.iter().zip(&after[id].accesses).enumerate() {
            let is_same = old.array == new.array && old.relation.is_equal(&new.relation)?;
            if !arrays.contains(&old.array) || !arrays.contains(&new.array) {
                require(is_same, Defect::ChangeNotRecorded)?;
                continue;
            }
            let is_plain = moves_one_element(before, &before[id], index)?
                && moves_one_element(after, &after[id], index)?;
            require(is_plain, Defect::ChangeOfPartialElements)?;
            if !is_same {
                check_place(before, after, id, old, new)?;
            }
            if !old.writes() || !before[id].always_makes(index) {
                reads.push([old, new]);
            }
        }
    }
    let (source, plan) = (Run::new(before, &before.source_schedules()?)?, Run::new(after, order)?);
    for [old, new] in reads {
        let wrong = differing(
            &source.origins(old.array, &old.relation)?,
            &plan.origins(new.array, &new.relation)?,
        )?;
        if let Some(wrong) = wrong {
            let point = wrong.small_point()?;
            let (instance, needed, found) =
                (point.point_text()?, touched(&point, old)?, touched(&point, new)?);
            return Err(refusal(Difference::Read { instance, needed, found }, &point));
        }
    }
    let is_needed =
        |array: &&ArrayId| !after[**array].is_temporary() && !after.dead_afterwards.contains(array);
    for &array in arrays.iter().filter(is_needed) {
        let Some(written) = elements(before, array, |_, _| true) else { continue };
        let read = written.identity().set_tuple_id(Dim::In, &after.ctx.id(END));
        if let Some(wrong) =
            differing(&source.origins(array, &read)?, &plan.origins(array, &read)?)?
        {
            let point = wrong.small_point()?.apply(&read);
            return Err(refusal(Difference::Result { element: point.point_text()? }, &point));
        }
    }
    Ok(())
}

/// Whether the access is a load or a store of one whole element, with affine subscripts.
fn moves_one_element(scop: &Scop, statement: &Statement, index: usize) -> isl::Result<bool> {
    let access = &statement.accesses[index];
    let mut operations = statement.body.iter().filter(|user| user.access() == Some(index));
    let is_whole = operations.all(|operation| {
        !matches!(operation.op, Op::Address(_))
            && operation.scalar.bytes() == scop[access.array].element_bytes
    });
    let relation = access.relation.intersect_params(&scop.context);
    Ok(is_whole && access.subscripts.is_some() && relation.is_single_valued()?)
}

/// A changed access must be made by the same instances, and at elements that exist. In memory only
/// those that the source certainly writes are known to be writable, and to be covered by the guard's
/// tests for overlap. A read there needs no such test: it must find a write, or the source's element.
fn check_place(
    before: &Scop,
    after: &Scop,
    id: StatementId,
    old: &Access,
    new: &Access,
) -> Result<(), Illegal> {
    let making = new.relation.domain().intersect_params(&after.context);
    // The load of a scalar also runs in the instances that do not need it.
    let running = if before[old.array].is_in_memory() {
        old.relation.domain()
    } else {
        before[id].domain.clone()
    };
    require(
        running.intersect_params(&after.context).is_equal(&making)?,
        Defect::ChangeOfPartialElements,
    )?;
    let all = new.relation.range();
    let allowed = match new.writes() && !after[new.array].is_temporary() {
        true => elements(before, new.array, Statement::always_makes)
            .unwrap_or_else(|| all.space().empty()),
        false => after[new.array].within_sizes(&all),
    };
    let stray = making.subtract(&new.relation.intersect_range(&allowed).domain());
    if stray.is_empty()? {
        return Ok(());
    }
    let point = stray.small_point()?;
    let (instance, element) = (point.point_text()?, touched(&point, new)?);
    let difference = match after[new.array].is_temporary() {
        true => Difference::OutOfBounds { instance, element },
        false => Difference::Write { instance, element },
    };
    Err(refusal(difference, &point))
}

/// The elements of `array` that the chosen writes touch. `None` if there is no such write.
fn elements(scop: &Scop, array: ArrayId, is_chosen: fn(&Statement, usize) -> bool) -> Option<Set> {
    let writes = scop.statements.iter().flat_map(|statement| {
        statement.accesses.iter().enumerate().filter(move |(index, access)| {
            access.array == array && access.writes() && is_chosen(statement, *index)
        })
    });
    writes
        .map(|(_, write)| write.relation.range())
        .reduce(|union, next| union.union(&next).coalesce())
}

/// A SCoP, run in some order.
struct Run<'a> {
    scop: &'a Scop,
    /// Each time has a 0 in front, so that [`END`] can have a 1.
    order: UnionMap,
    dimensions: usize,
}

impl<'a> Run<'a> {
    fn new(scop: &'a Scop, times: &[Map]) -> Result<Self, Illegal> {
        let (mut order, mut dimensions) = (scop.context.space().empty_union_map(), vec![]);
        for (statement, time) in scop.statements.iter().zip_eq(times) {
            let instances = statement.domain.intersect_params(&scop.context);
            let zero = instances.space().universe().constant(&scop.ctx.val(0));
            let time = instances.map_by([&zero]).flat_range_product(time);
            require(
                instances.is_subset(&time.domain())? && time.is_single_valued()?,
                Defect::PartialIndex,
            )?;
            dimensions.push(time.dim(Dim::Out)?);
            order = order.union(&time.to_union());
        }
        let dimensions =
            dimensions.into_iter().all_equal_value().map_err(|_| Defect::PartialIndex)?;
        require(order.is_injective()?, Defect::InstancesNotSeparated)?;
        Ok(Run { scop, order, dimensions })
    }

    /// Where the values come from that `read` takes from `array`.
    fn origins(&self, array: ArrayId, read: &Map) -> isl::Result<Flow> {
        let Scop { context, ctx, .. } = self.scop;
        let none = context.space().empty_union_map();
        let writes = self.scop.accesses_to(array).filter(|(_, access)| access.writes());
        let writes = writes.fold(none.clone(), |union, (_, write)| {
            union.union(&write.relation.intersect_params(context).to_union())
        });
        let mut order = self.order.clone();
        if read.tuple_name(Dim::In)? == END {
            let readers = read.domain().space().universe();
            let last = vec![readers.constant(&ctx.val(1)); self.dimensions];
            order = order.union(&readers.map_by(&last).to_union());
        }
        Ok(Flow::compute(&read.intersect_params(context).to_union(), &writes, &none, &none, &order))
    }
}

/// Some of the instances whose read has another origin in `new`. Each read has exactly one origin,
/// so it is enough to look for those of `old`.
fn differing(old: &Flow, new: &Flow) -> isl::Result<Option<Set>> {
    let other_writer = old.dependences.subtract(&new.dependences).maps()?;
    let other_element = old.unsourced.subtract(&new.unsourced).maps()?;
    for readers in other_element.iter().map(Map::domain).chain(other_writer.iter().map(Map::range))
    {
        if !readers.is_empty()? {
            return Ok(Some(readers));
        }
    }
    Ok(None)
}

fn touched(instance: &Set, access: &Access) -> isl::Result<String> {
    instance.apply(&access.relation).point_text()
}

fn refusal(difference: Difference, point: &Set) -> Illegal {
    match point.parameter_texts() {
        Ok(parameters) => Illegal::Differs { difference: Box::new(difference), parameters },
        Err(error) => error.into(),
    }
}
