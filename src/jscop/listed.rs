//! The statements of a file as isl objects, and the comparison of their accesses with the SCoP's.
//!
//! A *listed* statement or access is one in the file, and an *own* one is the SCoP's. Their instances
//! have no name here, since the two may differ in it.

use super::arrays::{Arrays, Target};
use super::file::{File, FileStatement, Kind};
use super::text::Reader;
use super::{ImportError, mismatch};
use crate::isl::{self, Dim, Map, Set};
use crate::scop::{Access, Scop};

pub(super) struct Listing<'a> {
    pub scop: &'a Scop,
    pub arrays: Arrays<'a>,
    pub statements: Vec<Listed>,
    reader: &'a Reader<'a>,
}

pub(super) struct Listed {
    pub name: String,
    pub domain: Set,
    pub schedule: Map,
    pub accesses: Vec<ListedAccess>,
    /// The domain as the file has it.
    pub text: String,
}

pub(super) struct ListedAccess {
    pub kind: Kind,
    pub target: Target,
    pub relation: Map,
    /// The domain of its statement.
    pub domain: Set,
    pub text: String,
}

impl<'a> Listing<'a> {
    pub fn new(
        reader: &'a Reader<'a>,
        arrays: Arrays<'a>,
        file: &File,
    ) -> Result<Self, ImportError> {
        let statements = file.statements.iter().map(|listed| Listed::new(reader, &arrays, listed));
        let statements = statements.collect::<Result<_, _>>()?;
        Ok(Listing { scop: reader.scop, arrays, statements, reader })
    }

    /// An own domain in the form of the listed ones.
    pub fn instances(&self, domain: &Set) -> Set {
        self.reader.instances(domain)
    }

    pub fn is_scalar(&self, access: &ListedAccess) -> bool {
        match access.target {
            Target::Own(array) => !self.scop[array].is_in_memory(),
            Target::New => false,
            Target::ForeignScalar => true,
        }
    }

    /// Whether the two touch the same elements in the instances that they share. If one lies in fewer
    /// loops, it stands for all iterations of the others, as a load does that is made ahead of them.
    pub fn same_elements(&self, listed: &ListedAccess, own: &Access) -> bool {
        // A failure of isl is remembered by its context, and ends the import.
        listed.target == Target::Own(own.array) && self.compare(listed, own) == Ok(true)
    }

    pub fn same_access(&self, listed: &ListedAccess, own: &Access) -> bool {
        listed.kind == Kind::of(own) && self.same_elements(listed, own)
    }

    fn compare(&self, listed: &ListedAccess, own: &Access) -> isl::Result<bool> {
        let reshaping = self.arrays.reshaping(own.array);
        let depth = listed.domain.dim(Dim::Out)?.max(own.relation.dim(Dim::In)?);
        let comparable = |relation: &Map, offsets: Option<&Map>| {
            let bare = relation.reset_tuple_id(Dim::In).reset_tuple_id(Dim::Out);
            let bare = bare.add_dims(Dim::In, depth - relation.dim(Dim::In)?);
            Ok(offsets.map_or(bare.clone(), |offsets| bare.apply_range(offsets)))
        };
        let theirs = comparable(&listed.relation, reshaping.map(|shapes| &shapes.listed))?;
        let ours = comparable(&own.relation, reshaping.map(|shapes| &shapes.own))?
            .intersect_params(&self.reader.context);
        let shared =
            comparable(&listed.domain.as_domain(), None)?.domain().intersect(&ours.domain());
        if shared.is_empty()? {
            return ours.is_empty();
        }
        theirs.intersect_domain(&shared).is_equal(&ours.intersect_domain(&shared))
    }
}

impl Listed {
    fn new(
        reader: &Reader<'_>,
        arrays: &Arrays<'_>,
        listed: &FileStatement,
    ) -> Result<Self, ImportError> {
        let FileStatement { name, domain: text, .. } = listed;
        let named = reader.set(text, &format!("the domain of {name}"))?;
        if named.tuple_name().as_ref() != Ok(name) {
            return Err(mismatch("a domain does not name its statement", name, text));
        }
        let (domain, mut accesses) = (reader.instances(&named), vec![]);
        for (index, access) in listed.accesses.iter().enumerate() {
            let what = format!("access {index} of {name}");
            let relation = reader.map(&access.relation, &named, &what)?;
            accesses.push(ListedAccess {
                kind: access.kind,
                target: arrays.target(&relation, &what)?,
                relation,
                domain: domain.clone(),
                text: access.relation.clone(),
            });
        }
        let schedule = reader.map(&listed.schedule, &named, &format!("the schedule of {name}"))?;
        Ok(Listed { name: name.clone(), domain, schedule, accesses, text: text.clone() })
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &ListedAccess> + Clone {
        self.accesses.iter().filter(move |access| access.kind == kind)
    }
}
