//! Finds the accesses that have been edited in a file.
//!
//! Even an unedited file of Polly's lists other reads than the SCoP has. It has each load of the input
//! once, in the statement of its block. The model has dropped the redundant ones, and repeats a load in
//! each statement that needs its value. So the two are first compared as sets, and only where something
//! is left over are they paired in order.

use super::arrays::Target;
use super::file::Kind;
use super::hosts::{Hosts, is_store};
use super::listed::{Listed, ListedAccess, Listing};
use super::text::require_known_parameters;
use super::{ImportError, mismatch};
use crate::isl::Dim;
use crate::scop::{Access, Scop, StatementId, ValueId};
use crate::transform::ChangedAccess;
use itertools::Itertools;

/// An access of the SCoP: its statement, and its index there.
type Own = (StatementId, usize);

struct Comparison<'a> {
    scop: &'a Scop,
    listing: &'a Listing<'a>,
    hosts: &'a Hosts,
}

pub(super) fn find(
    listing: &Listing<'_>,
    hosts: &Hosts,
) -> Result<Vec<ChangedAccess>, ImportError> {
    let (comparison, mut changes) = (Comparison { scop: listing.scop, listing, hosts }, vec![]);
    for (host, listed) in listing.statements.iter().enumerate() {
        let guests = hosts.statements.keys().copied().filter(|id| hosts.statements[id] == host);
        let guests = guests.collect_vec();
        let mut pairs = comparison.pair_reads(listed, &guests)?;
        pairs.extend(comparison.pair_writes(listed, &guests)?);
        for (own, access) in pairs {
            if !listing.same_access(access, comparison.access(own)) {
                changes.push(comparison.change(own, access)?);
            }
        }
    }
    Ok(changes)
}

impl<'a> Comparison<'a> {
    fn access(&self, (id, index): Own) -> &'a Access {
        &self.scop[id].accesses[index]
    }

    /// The accesses of one kind that are compared. Scalars are only if the file has the SCoP's own.
    fn own(&self, statements: &[StatementId], kind: Kind) -> Vec<Own> {
        let all = statements
            .iter()
            .flat_map(|&id| (0..self.scop[id].accesses.len()).map(move |index| (id, index)));
        let is_compared = |access: &Access| {
            Kind::of(access) == kind
                && (self.hosts.is_one_to_one || self.scop[access.array].is_in_memory())
        };
        all.filter(|own| is_compared(self.access(*own))).collect()
    }

    fn is_compared(&self, access: &ListedAccess) -> bool {
        match self.hosts.is_one_to_one {
            true => access.target != Target::ForeignScalar,
            false => !self.listing.is_scalar(access),
        }
    }

    fn pair_writes(
        &self,
        listed: &'a Listed,
        guests: &[StatementId],
    ) -> Result<Vec<(Own, &'a ListedAccess)>, ImportError> {
        let (own, mut pairs) = (self.own(guests, Kind::Write), vec![]);
        for (index, access) in listed.accesses.iter().enumerate() {
            if access.kind != Kind::Write || !self.is_compared(access) {
                continue;
            }
            let is_same = |own: &Access| self.listing.same_access(access, own);
            match own.iter().find(|(id, _)| self.hosts.writes.get(id) == Some(&index)) {
                Some(own) => pairs.push((*own, access)),
                // The model has merged this store with another to the same element.
                None if self.all_accesses().any(is_same) => {}
                None => return Err(self.unpaired(listed, Kind::Write, &own)),
            }
        }
        Ok(pairs)
    }

    /// The reads that may have been changed, each with the listed one that stands for it.
    fn pair_reads(
        &self,
        listed: &'a Listed,
        guests: &[StatementId],
    ) -> Result<Vec<(Own, &'a ListedAccess)>, ImportError> {
        let own = self.own(guests, Kind::Read);
        let reads = listed.of_kind(Kind::Read).filter(|read| self.is_compared(read)).collect_vec();
        let is_same =
            |own: Own, read: &ListedAccess| self.listing.same_access(read, self.access(own));
        let unlisted = own
            .iter()
            .copied()
            .filter(|own| !reads.iter().any(|read| is_same(*own, read)))
            .collect_vec();
        let extra = reads
            .iter()
            .copied()
            .filter(|read| !own.iter().any(|own| is_same(*own, read)))
            .collect_vec();
        let lost = unlisted
            .iter()
            .copied()
            .filter(|own| !self.is_listed_elsewhere(*own, listed))
            .collect_vec();
        let is_unchanged = lost.is_empty()
            && extra
                .iter()
                .all(|read| self.all_accesses().any(|own| self.listing.same_elements(read, own)));
        // The same reads in another order have changed places.
        let is_permutation = unlisted.is_empty() && extra.is_empty();
        if own.len() == reads.len() && guests.len() == 1 && (is_permutation || !is_unchanged) {
            return Ok(own.into_iter().zip(reads).collect());
        }
        if is_unchanged {
            return Ok(vec![]);
        }
        for (own, reads) in [(&own, &reads), (&lost, &extra)] {
            let own = classes(own, |first, second| {
                let [first, second] =
                    [first, second].map(|own| self.access(*own).relation.reset_tuple_id(Dim::In));
                first.is_equal(&second) == Ok(true)
            });
            let reads = classes(reads, |first, second| {
                first.relation.is_equal(&second.relation) == Ok(true)
            });
            if own.len() == reads.len() {
                let pair = |(class, reads): (Vec<Own>, Vec<&'a ListedAccess>)| {
                    class.into_iter().map(move |own| (own, reads[0]))
                };
                return Ok(own.into_iter().zip(reads).flat_map(pair).collect());
            }
        }
        Err(self.unpaired(listed, Kind::Read, &own))
    }

    fn all_accesses(&self) -> impl Iterator<Item = &'a Access> {
        let hoisted = self.scop.arrays.iter().flat_map(|array| &array.hoisted);
        self.scop.statements.iter().flat_map(|statement| &statement.accesses).chain(hoisted)
    }

    /// Whether a read that its `host` lacks is made by another listed statement: by the host of one that
    /// shares the instruction, or by one that hands the value on in a scalar.
    fn is_listed_elsewhere(&self, own: Own, host: &Listed) -> bool {
        let (scop, listing) = (self.scop, self.listing);
        let lists = |listed: &Listed| {
            listed.accesses.iter().any(|read| listing.same_access(read, self.access(own)))
        };
        let has_scalar =
            |listed: &Listed, kind| listed.of_kind(kind).any(|access| listing.is_scalar(access));
        let loads =
            |id: StatementId| scop[id].body.iter().filter(|operation| operation.access().is_some());
        let load: Option<ValueId> =
            loads(own.0).find(|load| load.access() == Some(own.1)).map(|load| load.value);
        let is_shared = self.hosts.statements.iter().any(|(id, host)| {
            loads(*id).any(|other| Some(other.value) == load) && lists(&listing.statements[*host])
        });
        let may_be_handed_on = has_scalar(host, Kind::Read) || !is_store(scop, &scop[own.0]);
        is_shared
            || may_be_handed_on
                && listing
                    .statements
                    .iter()
                    .any(|listed| has_scalar(listed, Kind::Write) && lists(listed))
    }

    /// The listed access in the SCoP's names and shapes.
    fn change(
        &self,
        (id, index): Own,
        listed: &ListedAccess,
    ) -> Result<ChangedAccess, ImportError> {
        let (scop, what) = (self.scop, format!("a changed access of {}", self.scop[id].name));
        let refusal = |expected: &str| Err(mismatch(&what, expected, &listed.text));
        require_known_parameters(scop, &listed.relation.wrap(), &what)?;
        // Generated code computes subscripts in 64 bits.
        if listed.relation.wrap().has_large_numbers()? {
            return refusal("smaller numbers");
        }
        let mut relation = listed.relation.wrap().drop_unused_params().unwrap();
        if let Target::Own(array) = listed.target {
            if !scop[array].is_in_memory() {
                return refusal("an element of an array");
            }
            if let Some(reshaping) = self.listing.arrays.reshaping(array) {
                relation = relation.reset_tuple_id(Dim::Out).apply_range(&reshaping.to_own());
            }
            relation = relation.set_tuple_id(Dim::Out, &scop.ctx.id(&scop[array].name));
        }
        Ok(ChangedAccess {
            access: index,
            relation: relation.set_tuple_id(Dim::In, &scop.ctx.id(&scop[id].name)),
        })
    }

    fn unpaired(&self, listed: &Listed, kind: Kind, own: &[Own]) -> ImportError {
        let expected = own
            .iter()
            .map(|own| self.scop.simplified_access(self.access(*own), &self.scop[own.0].domain));
        let found = listed
            .of_kind(kind)
            .filter(|access| self.is_compared(access))
            .map(|access| &access.text);
        mismatch(
            &format!("the {kind}s of {} differ", listed.name),
            format_args!("[{}]", expected.format(", ")),
            format_args!("[{}]", found.format(", ")),
        )
    }
}

/// Groups equal items, in the order of their first appearance.
fn classes<T: Copy>(items: &[T], is_equal: impl Fn(&T, &T) -> bool) -> Vec<Vec<T>> {
    let mut classes: Vec<Vec<T>> = vec![];
    for item in items {
        match classes.iter_mut().find(|class| is_equal(&class[0], item)) {
            Some(class) => class.push(*item),
            None => classes.push(vec![*item]),
        }
    }
    classes
}
