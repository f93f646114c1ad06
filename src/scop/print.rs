//! Prints a SCoP in Polly's layout, so that FileCheck lines carry over.

use super::{Access, AccessKind, Array, ArrayId, Claim, Scop};
use crate::analysis::reduction_operator;
use crate::isl::{Map, Set};
use itertools::Itertools;
use std::fmt::{Display, Error, Formatter, Result};

/// A set with more pieces is not complemented just to be printed.
const MAX_INVALID_PIECES: usize = 8;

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
        let simple = invalid.piece_count().is_ok_and(|count| count <= MAX_INVALID_PIECES);
        let defined = if simple {
            self.context.subtract(&invalid).coalesce().to_string()
        } else {
            "<unavailable>".to_owned()
        };
        writeln!(f, "    Defined Behavior Context:\n    {defined}")?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            writeln!(f, "    p{index}: {}", parameter.expr)?;
        }
        writeln!(f, "    Arrays {{")?;
        for array in &self.arrays {
            writeln!(f, "        {array}")?;
        }
        writeln!(f, "    }}")?;
        self.print_alias_groups(f)?;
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
                schedule.align_params(&space)
            )?;
            let reduction = reduction_operator(statement).map_err(|_| Error)?;
            for (index, access) in statement.accesses.iter().enumerate() {
                let own = reduction.filter(|(read, _)| *read == index || access.writes());
                self.print_access(
                    f,
                    access,
                    own.map_or("NONE", |(_, operator)| operator),
                    &statement.domain,
                )?;
            }
        }
        writeln!(f, "    }}")?;
        self.print_assumptions(f)
    }
}

impl Scop {
    /// The set as it is shown: over all parameters, without what the context implies.
    pub(super) fn simplified(&self, set: &Set) -> Set {
        set.align_params(&self.context.space()).gist_params(&self.context).coalesce()
    }

    /// An access as it is shown, without what `domain` and the context imply.
    pub(super) fn simplified_access(&self, access: &Access, domain: &Set) -> Map {
        let relation = access.relation.align_params(&self.context.space());
        relation
            .gist_domain(&domain.intersect_params(&self.context))
            .gist_params(&self.context)
            .coalesce()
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

    fn print_alias_groups(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "    Alias Groups ({}):", self.may_overlap.len())?;
        if self.may_overlap.is_empty() {
            writeln!(f, "        n/a")?;
        }
        let name = |array: &ArrayId| &self[*array].name;
        self.may_overlap.iter().try_for_each(|(first, second)| {
            writeln!(f, "        [[ {} {} ]]", name(first), name(second))
        })
    }

    fn print_assumptions(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "    Assumptions {{")?;
        for assumption in &self.assumptions {
            let line = assumption.location.as_ref().map(|at| format!(" (line {})", at.line));
            write!(f, "        {}{}: ", assumption.kind.reason(), line.unwrap_or_default())?;
            match &assumption.claim {
                Claim::Avoid(set) => writeln!(f, "fails for {set}")?,
                Claim::Distinct(array) => writeln!(f, "the strides of {} nest", self[*array].name)?,
                Claim::Within { terms, low, high, .. } => {
                    let sum = terms
                        .iter()
                        .map(|(stride, function)| format!("{} * {function}", stride.text));
                    let high = (*high < i128::MAX).then(|| format!(" <= {high}"));
                    writeln!(f, "{low} <= {}{}", sum.format(" + "), high.unwrap_or_default())?;
                }
            }
        }
        writeln!(f, "    }}")
    }
}

impl Display for Array {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "{} {}", self.type_name, self.name)?;
        if let Some((_, outer)) = self.strides.split_last() {
            f.write_str(&"[*]".repeat(1 + self.pointer_subscripts()))?;
            outer.iter().try_for_each(|stride| write!(f, "[{}]", stride.text))?;
        }
        write!(f, "; // Element size {}", self.element)
    }
}
