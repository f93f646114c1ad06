//! Finds for each statement of the SCoP its *host*: the listed statement whose schedule it follows.
//!
//! In a file that scoptile wrote, that is its namesake. Polly cuts blocks into statements in another
//! way, so one of its statements may host several, and one that only moves scalars may host none.
//!
//! - A store goes with a listed write of the same domain.
//! - A statement that sets a scalar goes with a listed one of the same domain at the same place. Those
//!   in front of all loops and behind them have no host, and stay where they are.

use super::arrays::Target;
use super::file::Kind;
use super::listed::{Listed, Listing};
use super::{ImportError, mismatch};
use crate::isl::{self, Dim, Map};
use crate::scop::{Scop, Statement, StatementId};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(super) struct Hosts {
    /// Whether the file has the SCoP's own statements and scalars.
    pub is_one_to_one: bool,
    /// The index of each host in the file.
    pub statements: BTreeMap<StatementId, usize>,
    /// The index of the listed write among the host's accesses, if the statement has one.
    pub writes: BTreeMap<StatementId, usize>,
}

impl Hosts {
    pub fn new(listing: &Listing<'_>) -> Result<Self, ImportError> {
        let scop = listing.scop;
        let namesakes = namesakes(listing);
        let mut hosts = Hosts {
            is_one_to_one: namesakes.is_some(),
            statements: BTreeMap::new(),
            writes: BTreeMap::new(),
        };
        let Some(namesakes) = namesakes else {
            hosts.place_stores(listing)?;
            hosts.place_scalars(listing)?;
            return Ok(hosts);
        };
        for (id, (host, write)) in scop.statement_ids().zip(namesakes) {
            let listed = &listing.statements[host];
            if !listed.domain.is_equal(&listing.instances(&scop[id].domain))? {
                let what = format!("the domain of {} differs", listed.name);
                return Err(mismatch(&what, scop.simplified(&scop[id].domain), &listed.text));
            }
            hosts.statements.insert(id, host);
            hosts.writes.insert(id, write);
        }
        Ok(hosts)
    }

    /// Pairs each store with a listed write, the most alike first. Among equals, order decides.
    fn place_stores(&mut self, listing: &Listing<'_>) -> Result<(), ImportError> {
        let (scop, mut pairs) = (listing.scop, vec![]);
        let stores = scop.statement_ids().filter(|id| is_store(scop, &scop[*id])).collect_vec();
        for &id in &stores {
            for (host, listed) in same_domain(listing, &scop[id]) {
                let reads = shared_reads(listing, listed, &scop[id]);
                for (index, write) in listed.accesses.iter().enumerate() {
                    if write.kind == Kind::Write && !listing.is_scalar(write) {
                        let is_same =
                            scop[id].write().is_some_and(|own| listing.same_access(write, own));
                        let likeness = (is_same_block(listed, &scop[id]), is_same, reads);
                        pairs.push((Reverse(likeness), id, host, index));
                    }
                }
            }
        }
        let mut taken = vec![];
        for (_, id, host, write) in pairs.into_iter().sorted() {
            if !self.writes.contains_key(&id) && !taken.contains(&(host, write)) {
                taken.push((host, write));
                self.statements.insert(id, host);
                self.writes.insert(id, write);
            }
        }
        match stores.into_iter().find(|id| !self.writes.contains_key(id)) {
            Some(id) => Err(no_host(listing, &scop[id])),
            None => Ok(()),
        }
    }

    fn place_scalars(&mut self, listing: &Listing<'_>) -> Result<(), ImportError> {
        let scop = listing.scop;
        for id in scop.statement_ids() {
            let own = &scop[id];
            if self.statements.contains_key(&id) {
                continue;
            }
            // Without names, the hosts of its neighbours in other loops tell where it belongs.
            let elsewhere = |(other, _): &(&StatementId, &usize)| scop[**other].loops != own.loops;
            let before = self.statements.range(..id).rfind(elsewhere).map(|(_, host)| *host);
            let after = self.statements.range(id..).find(elsewhere).map(|(_, host)| *host);
            let likeness = |(host, listed): &(usize, &Listed)| {
                let sets_scalar = listed.of_kind(Kind::Write).any(|write| {
                    own.write().is_some_and(|own| write.target == Target::Own(own.array))
                });
                let is_between = before < Some(*host) && after.is_none_or(|after| *host < after);
                let reads = shared_reads(listing, listed, own);
                (is_same_block(listed, own), sets_scalar, is_between, reads, Reverse(*host))
            };
            let is_at_edge = own.depth() == 0 && edge(scop, id).is_some();
            let best = same_domain(listing, own).map(|candidate| likeness(&candidate)).max();
            match best.filter(|(same_block, ..)| *same_block || !is_at_edge) {
                Some((.., Reverse(host))) => _ = self.statements.insert(id, host),
                None if is_at_edge => {}
                None => return Err(no_host(listing, own)),
            }
        }
        Ok(())
    }

    /// The schedule of each statement of the SCoP.
    pub fn schedules(&self, listing: &Listing<'_>) -> isl::Result<Vec<Map>> {
        let (scop, mut times) = (listing.scop, BTreeMap::<StatementId, &Map>::new());
        for (&id, &host) in &self.statements {
            let Listed { domain, schedule, .. } = &listing.statements[host];
            let mut time = schedule;
            // Polly copies a phi at the start of an iteration, so its statements may set the next
            // value before they have used the last. Here the two are one scalar, and the write waits.
            let scalar = scop[id].write().filter(|_| !self.writes.contains_key(&id));
            for (reader, _) in scalar.iter().flat_map(|write| scop.accesses_to(write.array)) {
                if let Some(&read) =
                    times.get(&reader).filter(|_| scop[reader].loops == scop[id].loops)
                    && read.range().space().universe().is_equal(&time.range().space().universe())?
                    && domain.identity().is_subset(&time.lex_lt(read))?
                {
                    time = read;
                }
            }
            times.insert(id, time);
        }
        let has_edges = times.len() < scop.statements.len();
        let schedule = |id: StatementId| {
            let instances = scop[id].domain.space().universe().reset_tuple_id();
            let phase = |phase: i64| instances.map_by([&instances.constant(&scop.ctx.val(phase))]);
            let schedule = match times.get(&id) {
                Some(time) if has_edges => phase(0).flat_range_product(time),
                Some(&time) => time.clone(),
                None => phase(edge(scop, id).unwrap_or(0)),
            };
            schedule.set_tuple_id(Dim::In, &scop.ctx.id(&scop[id].name))
        };
        Ok(scop.statement_ids().map(schedule).collect())
    }
}

/// For each own statement, the indices of its namesake and of that one's write. `None` unless the file
/// has just these statements, and each has one write to something that the model knows.
fn namesakes(listing: &Listing<'_>) -> Option<Vec<(usize, usize)>> {
    let Listing { scop, statements, .. } = listing;
    let namesake = |own: &Statement| {
        let (host, listed) = statements.iter().find_position(|listed| listed.name == own.name)?;
        let write = listed
            .accesses
            .iter()
            .positions(|access| access.kind == Kind::Write)
            .exactly_one()
            .ok()?;
        (listed.accesses[write].target != Target::ForeignScalar).then_some((host, write))
    };
    (statements.len() == scop.statements.len())
        .then(|| scop.statements.iter().map(namesake).collect())?
}

pub(super) fn is_store(scop: &Scop, statement: &Statement) -> bool {
    statement.write().is_some_and(|write| scop[write.array].is_in_memory())
}

/// -1 if nothing but scalars is set up to statement `id`, and 1 if nothing else is from there on.
fn edge(scop: &Scop, id: StatementId) -> Option<i64> {
    let are_bare = |statements: &[Statement]| {
        statements.iter().all(|statement| statement.depth() == 0 && !is_store(scop, statement))
    };
    let (before, after) = scop.statements.split_at(id.0);
    are_bare(before).then_some(-1).or(are_bare(after).then_some(1))
}

fn same_domain<'l>(
    listing: &'l Listing<'_>,
    own: &Statement,
) -> impl Iterator<Item = (usize, &'l Listed)> + use<'l> {
    let domain = listing.instances(&own.domain);
    listing
        .statements
        .iter()
        .enumerate()
        .filter(move |(_, listed)| listed.domain.is_equal(&domain) == Ok(true))
}

/// How many of the own statement's reads from memory the listed one has too.
fn shared_reads(listing: &Listing<'_>, listed: &Listed, own: &Statement) -> usize {
    let reads =
        own.accesses.iter().filter(|own| !own.writes() && listing.scop[own.array].is_in_memory());
    reads
        .filter(|own| listed.accesses.iter().any(|access| listing.same_access(access, own)))
        .count()
}

/// Whether both are named after one block. Further statements of a block end in a letter, or in Polly
/// also in `_last`. Polly calls a branch on data `FIRST__TO__LAST`.
fn is_same_block(listed: &Listed, own: &Statement) -> bool {
    fn block(name: &str) -> &str {
        let first = name.split_once("__TO__").map_or(name, |(first, _)| first);
        match first.rsplit_once('_') {
            Some((block, "last")) => block,
            Some((block, letter)) if matches!(letter.as_bytes(), [b'a'..=b'z']) => block,
            _ => first,
        }
    }
    block(&listed.name) == block(&own.name)
}

fn no_host(listing: &Listing<'_>, own: &Statement) -> ImportError {
    const MAX_SHOWN: usize = 8;
    let scop = listing.scop;
    let written = own.write().map_or("nothing", |write| &scop[write.array].name);
    let likeliest = listing.statements.iter().sorted_by_key(|listed| {
        (!is_same_block(listed, own), listed.domain.dim(Dim::Out) != Ok(own.depth()))
    });
    let rest = if listing.statements.len() > MAX_SHOWN { ", …" } else { "" };
    mismatch(
        &format!("no statement stands for {}", own.name),
        format_args!("one on {} that writes {written}", scop.simplified(&own.domain)),
        format_args!(
            "[{}{rest}]",
            likeliest.take(MAX_SHOWN).map(|listed| &listed.text).format(", ")
        ),
    )
}
