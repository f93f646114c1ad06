//! Guesses that a work array in a struct or a Fortran common block stays clear of the other members.
//!
//! ```text
//! common /pool/ line, tally
//! do row; do k; line(k) = …; tally(k) = tally(k) + line(k)
//! ```
//!
//! As one array, the block carries values from row to row. As two, `line` is private, and the guard tests that they
//! do not overlap. The IR no longer says where members start, so accesses are grouped by the bytes that they
//! reach in their first iterations.

use super::Guess;
use crate::llvm::extract::Extractor;
use crate::llvm::extract::accesses::PointerUse;
use crate::scev::Sample;
use crate::scop::Base;
use itertools::Itertools;

/// Accesses whose bytes meet for these values lie in one member. A shorter member is not told from the next.
const FIRST_ITERATIONS: Sample = Sample { counters: (0, 15), invariants: (0, 16) };

pub(super) struct WorkMembers;

/// The uses that seem to lie in one member, by their indices.
type Member = Vec<usize>;

impl Guess for WorkMembers {
    fn name(&self) -> &'static str {
        "work members"
    }

    fn members(&self, extractor: &mut Extractor, uses: &mut [PointerUse]) -> Option<()> {
        let objects = uses.iter().map(|usage| usage.address.base.clone());
        let objects =
            objects.filter(|base| matches!(base, Base::Pointer(_))).unique().collect_vec();
        let split = objects.iter().filter(|object| split(extractor, uses, object).is_some());
        (split.count() > 0).then_some(())
    }
}

/// Gives each member of `object` an array of its own, if it has several and one of them is a work array.
fn split(extractor: &mut Extractor, uses: &mut [PointerUse], object: &Base) -> Option<()> {
    let mut members: Vec<Member> = vec![];
    for group in overlapping_groups(uses, object)? {
        match members.last_mut() {
            Some(last) if !starts_member(extractor, uses, &group) && !is_scalar(uses, last) => {
                last.extend(group)
            }
            _ => members.push(group),
        }
    }
    let is_work = members.iter().map(|member| is_work_array(extractor, uses, member)).collect_vec();
    if members.len() < 2 || !is_work.contains(&true) {
        return None;
    }
    for (part, member) in members.iter().enumerate() {
        let starts = member
            .iter()
            .filter_map(|at| extractor.constant_step(uses[*at].pointer, uses[*at].block));
        let start = starts.max_by_key(|step| step.bytes).filter(|step| part > 0 && step.bytes != 0);
        let start = start.and_then(|step| extractor.member_at(step));
        for index in member {
            // Large members that lie too close for the test here have been told apart already.
            let address = &mut uses[*index].address;
            if is_work[part] || address.member.is_none() {
                (address.member, address.part) = (start.clone(), part);
            }
        }
    }
    Some(())
}

/// The uses of `object` from its first bytes to its last, grouped where they meet. `None` if one may lie anywhere.
fn overlapping_groups(uses: &[PointerUse], object: &Base) -> Option<Vec<Member>> {
    let reach = |index: usize| {
        let (offset, length) = uses[index].affine()?;
        let ((first, last), (_, bytes)) =
            (offset.sampled(FIRST_ITERATIONS)?, length.sampled(FIRST_ITERATIONS)?);
        Some((first, last.checked_add(bytes)?, index))
    };
    let reaches = uses.iter().positions(|usage| usage.address.base == *object).map(reach);
    let (mut groups, mut reached) = (Vec::<Member>::new(), i128::MIN);
    for (first, end, index) in reaches.collect::<Option<Vec<_>>>()?.into_iter().sorted() {
        match groups.last_mut() {
            Some(group) if first < reached => group.push(index),
            _ => groups.push(vec![index]),
        }
        reached = reached.max(end);
    }
    Some(groups)
}

/// A member's offset is added before the subscript, and that in `a[i + 32]` after it. A single element is more likely
/// the end of the array before it, unless it is a running total.
fn starts_member(extractor: &Extractor, uses: &[PointerUse], group: &Member) -> bool {
    let has_own_start = |usage: &PointerUse| {
        extractor.constant_step(usage.pointer, usage.block).is_some_and(|step| step.bytes != 0)
    };
    match is_scalar(uses, group) {
        true => is_read_and_written(uses, group),
        // What is overwritten unread must be read from further down, as the new samples of a delay line are.
        false if is_overwritten(extractor, uses, group) && !is_read_and_written(uses, group) => {
            false
        }
        false => group.iter().any(|index| has_own_start(&uses[*index])),
    }
}

fn is_scalar(uses: &[PointerUse], member: &Member) -> bool {
    let mut places = member.iter().filter_map(|index| uses[*index].affine());
    places.all(|(offset, length)| offset.as_constant().and(length.as_constant()).is_some())
}

fn is_read_and_written(uses: &[PointerUse], member: &Member) -> bool {
    !member.iter().map(|index| uses[*index].writes).all_equal()
}

fn is_work_array(extractor: &Extractor, uses: &[PointerUse], member: &Member) -> bool {
    !is_scalar(uses, member)
        && is_read_and_written(uses, member)
        && is_overwritten(extractor, uses, member)
}

/// Whether the iterations of some loop all write the same elements of it.
fn is_overwritten(extractor: &Extractor, uses: &[PointerUse], member: &Member) -> bool {
    let mut writes = member.iter().map(|index| &uses[*index]).filter(|usage| usage.writes);
    writes.any(|write| {
        let stays = |depth| write.affine().is_some_and(|(offset, _)| !offset.moves_with(depth));
        (0..extractor.depth(write.block)).any(stays)
    })
}
