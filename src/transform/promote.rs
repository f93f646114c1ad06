//! Register promotion: an element that belongs to one lane stays in a register while its block runs.
//!
//! ```text
//! for k:                             r = c[i][j];
//!   c[i][j] += a[i][k] * b[k][j];    for k: r += a[i][k] * b[k][j];
//!                                    c[i][j] = r;
//! ```

use super::{Instances, Lanes, Node, Promoted};
use crate::isl;
use crate::scop::{AccessKind, Op, Scalar, Scop, StatementId};

/// Fills in [`Lanes::promoted`] below `node`, which runs `instances` inside so many plain loops.
pub(super) fn promote(
    node: &mut Node,
    scop: &Scop,
    instances: &Instances,
    plain_loops: usize,
) -> isl::Result<()> {
    if !node.any(&|below| matches!(below, Node::Lanes(block) if block.body.has_loop())) {
        return Ok(());
    }
    match node {
        Node::Sequence(parts) => parts.iter_mut().try_for_each(|part| {
            let share = part.share(instances)?;
            promote(&mut part.body, scop, &share, plain_loops)
        }),
        Node::Loop(around) => {
            let iteration = around.iteration(plain_loops);
            // A missing index is the checker's to report.
            let inside = instances.iter().filter_map(|(id, all)| {
                Some((*id, all.intersect(&iteration.holds(&scop.ctx, around.index.get(id)?))))
            });
            let (inside, plain_loops) =
                (inside.collect(), plain_loops + usize::from(around.strip.is_none()));
            promote(&mut around.body, scop, &inside, plain_loops)
        }
        Node::Lanes(block) => {
            block.promoted.clear();
            for writer in instances.keys() {
                let found = promotable(block, scop, instances, *writer)?;
                block.promoted.extend(found);
            }
            Ok(())
        }
        Node::Pack(test) if test.otherwise.is_some() => {
            if let Some(otherwise) = &mut test.otherwise {
                promote(otherwise, scop, instances, plain_loops)?;
            }
            let unconditional = scop.clone().assuming_condition(test.statement);
            promote(&mut test.body, &unconditional, instances, plain_loops)
        }
        _ => node
            .children_mut()
            .into_iter()
            .try_for_each(|child| promote(child, scop, instances, plain_loops)),
    }
}

/// The element that `writer` stores, if each lane has one of its own and no other access meets it.
fn promotable(
    block: &Lanes,
    scop: &Scop,
    instances: &Instances,
    writer: StatementId,
) -> isl::Result<Option<Promoted>> {
    let Some((store, index)) = scop[writer].store() else { return Ok(None) };
    let write = &scop[writer].accesses[index];
    let is_local =
        block.body.any(&|node| matches!(node, Node::Local(local) if local.array == write.array));
    let is_taken = block.promoted.iter().any(|earlier| earlier.accesses.contains(&(writer, index)));
    let Some(subscripts) = write.subscripts.as_ref().filter(|_| !is_local && !is_taken) else {
        return Ok(None);
    };
    let element = block.elements(&scop.ctx, writer, &instances[&writer], write);
    if !element.is_single_valued()? || !element.is_injective()? {
        return Ok(None);
    }
    let (mut accesses, mut is_always_touched, mut is_always_stored) = (vec![], false, false);
    for (&id, running) in instances {
        for (operation, index) in scop[id].operations_on(write.array) {
            let access = &scop[id].accesses[index];
            let touched = block.elements(&scop.ctx, id, running, access);
            let is_alike =
                operation.scalar == store.scalar && !matches!(operation.op, Op::Address(_));
            if is_alike && access.subscripts.is_some() && touched.is_equal(&element)? {
                accesses.push((id, index));
                is_always_touched |= operation.predicate.is_none();
                is_always_stored |= access.kind == AccessKind::MustWrite;
            } else if !touched.range().is_disjoint(&element.range())? {
                return Ok(None);
            }
        }
    }
    for subscript in subscripts {
        if subscript.linear_on(&instances[&writer])?.is_none() {
            return Ok(None);
        }
    }
    // An element that may not be stored is written back only if it has changed, and only numbers can be
    // compared.
    let can_write_back = is_always_stored || !matches!(store.scalar, Scalar::Other(_));
    Ok((is_always_touched && can_write_back).then_some(Promoted { writer, accesses }))
}
