//! Prints a SCoP in Polly's layout, so that the FileCheck lines of Polly's tests also apply here.

use super::{Access, AccessKind, Array, ArrayId, Claim, Scop, Stride, reduction_operator};
use crate::isl::{self, Dim, Map, Set, Space};
use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use std::fmt::{Display, Error, Formatter, Result};

/// Complementing a set, or finding its first and last element, is too slow for printing if it has
/// more pieces than this.
const MAX_PIECES: usize = 8;

impl Display for Scop {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (space, invalid) = (self.context.space(), self.invalid_context());
        writeln!(f, "    Function: {}", self.function)?;
        writeln!(f, "    Region: %{}---%{}", self.region.0, self.region.1)?;
        writeln!(f, "    Max Loop Depth:  {}", self.depth())?;
        writeln!(f, "    Invariant Accesses: {{")?;
        for access in self.arrays.iter().flat_map(|array| &array.hoisted) {
            self.print_access(f, access, "NONE", &access.relation.domain())?;
            writeln!(
                f,
                "            Execution Context: {}",
                self.simplified(&access.relation.domain().params())
            )?;
        }
        writeln!(f, "    }}")?;
        writeln!(f, "    Context:\n    {}", self.context)?;
        writeln!(f, "    Assumed Context:\n    {}", space.universe())?;
        writeln!(f, "    Invalid Context:\n    {}", invalid.align_params(&space))?;
        let simple = invalid.piece_count().is_ok_and(|count| count <= MAX_PIECES);
        let defined = if simple {
            self.context.subtract(&invalid).coalesce().to_string()
        } else {
            "<unavailable>".to_owned()
        };
        writeln!(f, "    Defined Behavior Context:\n    {defined}")?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            writeln!(f, "    p{index}: {}", parameter.expr)?;
        }
        self.print_arrays(f, "Arrays", |stride| stride.text.clone())?;
        self.print_arrays(f, "Arrays (Bounds as pw_affs)", |stride| match &stride.ratio {
            Some(ratio) => format!(" {ratio} "),
            None => stride.text.clone(),
        })?;
        self.print_alias_groups(f)?;
        self.print_statements(f, &space)?;
        self.print_assumptions(f)
    }
}

impl Scop {
    /// The set as it is shown: over all parameters, without what the context implies.
    pub(crate) fn simplified(&self, set: &Set) -> Set {
        set.align_params(&self.context.space()).gist_params(&self.context).coalesce()
    }

    /// An access as it is shown, without what `domain` and the context imply.
    pub(crate) fn simplified_access(&self, access: &Access, domain: &Set) -> Map {
        let mut relation = access.relation.align_params(&self.context.space());
        // isl's gist does not remove a domain of several pieces from a relation. The subscripts
        // are free of the domain, so they are used if they say the same.
        if let Some(subscripts) = &access.subscripts {
            let name = self.ctx.id(&self[access.array].name);
            let anywhere =
                domain.space().universe().map_by(subscripts).set_tuple_id(Dim::Out, &name);
            if anywhere.intersect_domain(domain).is_equal(&relation) == Ok(true) {
                relation = anywhere.align_params(&self.context.space());
            }
        }
        relation
            .gist_domain(&domain.intersect_params(&self.context))
            .gist_params(&self.context)
            .coalesce()
    }

    fn print_statements(&self, f: &mut Formatter<'_>, space: &Space) -> Result {
        writeln!(f, "    Statements {{")?;
        for (statement, schedule) in
            self.statements.iter().zip(self.source_schedules().map_err(|_| Error)?)
        {
            writeln!(f, "    \t{}", statement.name)?;
            writeln!(
                f,
                "            Domain :=\n                {};",
                self.simplified(&statement.domain)
            )?;
            writeln!(
                f,
                "            Schedule :=\n                {};",
                schedule.align_params(space)
            )?;
            let reduction = reduction_operator(statement).map_err(|_| Error)?;
            for (index, access) in statement.accesses.iter().enumerate() {
                let operator = reduction.filter(|(read, _)| *read == index || access.writes());
                self.print_access(
                    f,
                    access,
                    operator.map_or("NONE", |(_, operator)| operator.into()),
                    &statement.domain,
                )?;
            }
        }
        writeln!(f, "    }}")
    }

    fn print_access(
        &self,
        f: &mut Formatter<'_>,
        access: &Access,
        reduction: &str,
        domain: &Set,
    ) -> Result {
        let kind = match access.kind {
            AccessKind::Read => "ReadAccess",
            AccessKind::MustWrite => "MustWriteAccess",
            AccessKind::MayWrite => "MayWriteAccess",
        };
        let scalar = u8::from(!self[access.array].is_in_memory());
        writeln!(f, "            {kind} :=\t[Reduction Type: {reduction}] [Scalar: {scalar}]")?;
        writeln!(f, "                {};", self.simplified_access(access, domain))
    }

    fn print_arrays(
        &self,
        f: &mut Formatter<'_>,
        title: &str,
        size: fn(&Stride) -> String,
    ) -> Result {
        writeln!(f, "    {title} {{")?;
        for array @ Array { type_name, name, element_bytes: element, .. } in &self.arrays {
            let sizes = array.sizes(size).iter().map(|size| format!("[{size}]")).join("");
            writeln!(f, "        {type_name} {name}{sizes}; // Element size {element}")?;
        }
        writeln!(f, "    }}")
    }

    /// Prints the groups of arrays that may overlap, directly or through others. As in Polly, a
    /// group has one line for each array that is only read, which also lists all written arrays.
    fn print_alias_groups(&self, f: &mut Formatter<'_>) -> Result {
        let mut groups = UnionFind::new(self.arrays.len());
        for (first, second) in &self.may_overlap {
            groups.union(first.0, second.0);
        }
        let mut lines: Vec<Vec<ArrayId>> = vec![];
        for group in self.may_overlap.iter().map(|(first, _)| groups.find(first.0)).unique() {
            let (written, read): (Vec<_>, Vec<_>) = (self.array_ids())
                .filter(|array| groups.find(array.0) == group)
                .partition(|array| self.is_written(*array));
            lines.extend(read.iter().map(|array| [&[*array], &written[..]].concat()));
            lines.extend(read.is_empty().then_some(written));
        }
        writeln!(f, "    Alias Groups ({}):", lines.len())?;
        if lines.is_empty() {
            writeln!(f, "        n/a")?;
        }
        for line in lines {
            let ends = line.iter().map(|array| self.extent_text(*array).map_err(|_| Error));
            writeln!(
                f,
                "        [[ {} ]]",
                ends.collect::<std::result::Result<Vec<_>, _>>()?.join(" ")
            )?;
        }
        Ok(())
    }

    /// `<first, end>`: the first element that the SCoP touches and the one past the last. Where
    /// those are too hard to find, it is only the array's name.
    fn extent_text(&self, array: ArrayId) -> isl::Result<String> {
        let accesses =
            self.accesses_to(array).map(|(_, access)| access).chain(&self[array].hoisted);
        let touched = accesses
            .map(|access| access.relation.range())
            .reduce(|touched, elements| touched.union(&elements).coalesce());
        match touched.map(|touched| self.simplified(&touched)) {
            Some(touched)
                if touched.piece_count()? <= MAX_PIECES
                    && touched.is_bounded()?
                    && touched.dim(Dim::Out)? > 0 =>
            {
                let (space, rank) = (touched.space(), touched.dim(Dim::Out)?);
                let next = (0..rank).map(|position| {
                    space
                        .variable(position)
                        .add_constant(&self.ctx.val(i64::from(position + 1 == rank)))
                });
                let next = space
                    .universe()
                    .map_by(&next.collect_vec())
                    .set_tuple_id(Dim::Out, &self.ctx.id(&self[array].name));
                Ok(format!(
                    "<{}, {}>",
                    touched.least_point(),
                    touched.apply(&next).greatest_point()
                ))
            }
            _ => Ok(format!("<{}>", self[array].name)),
        }
    }

    fn print_assumptions(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "    Assumptions {{")?;
        for assumption in &self.assumptions {
            let line =
                assumption.location.as_ref().map(|location| format!(" (line {})", location.line));
            let (reason, claim) = (assumption.kind.reason(), self.claim_text(&assumption.claim));
            writeln!(f, "        {reason}{}: {claim}", line.unwrap_or_default())?;
        }
        writeln!(f, "    }}")
    }

    pub(crate) fn claim_text(&self, claim: &Claim) -> String {
        match claim {
            Claim::Avoid(set) => format!("fails for {set}"),
            Claim::Distinct(array) => format!("the strides of {} nest", self[*array].name),
            Claim::Equal { entries, .. } => format!("at the offsets {entries}"),
            Claim::Within { terms, low, high, .. } => {
                let sum =
                    terms.iter().map(|(stride, function)| format!("{} * {function}", stride.text));
                let high = (*high < i128::MAX).then(|| format!(" <= {high}"));
                format!("{low} <= {}{}", sum.format(" + "), high.unwrap_or_default())
            }
        }
    }
}

impl Array {
    /// The size of each dimension, as `size` shows it. That of the outermost is unknown.
    pub fn sizes(&self, size: impl Fn(&Stride) -> String) -> Vec<String> {
        let Some((_, outer)) = self.strides.split_last() else { return vec![] };
        std::iter::repeat_n("*".to_owned(), 1 + self.pointer_subscripts())
            .chain(outer.iter().map(size))
            .collect()
    }
}
