//! Prints a SCoP in Polly's layout, so that FileCheck lines carry over.

use super::{AccessKind, Array, ArrayId, Claim, Scop};
use itertools::Itertools;
use std::fmt::{Display, Formatter, Result};

impl Display for Scop {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let space = self.context.space();
        writeln!(f, "    Function: {}", self.function)?;
        writeln!(f, "    Region: %{}---%{}", self.region.0, self.region.1)?;
        writeln!(f, "    Max Loop Depth:  {}", self.depth())?;
        writeln!(f, "    Context:\n    {}", self.context)?;
        writeln!(f, "    Assumed Context:\n    {}", space.universe())?;
        writeln!(f, "    Invalid Context:\n    {}", self.invalid_context().align_params(&space))?;
        for (index, parameter) in self.parameters.iter().enumerate() {
            writeln!(f, "    p{index}: {}", parameter.expr)?;
        }
        writeln!(f, "    Arrays {{")?;
        for array in &self.arrays {
            writeln!(f, "        {array}")?;
        }
        writeln!(f, "    }}")?;
        self.print_alias_groups(f)?;
        self.print_assumptions(f)?;
        writeln!(f, "    Statements {{")?;
        let schedules = self.source_schedules().map_err(|_| std::fmt::Error)?;
        for (statement, schedule) in self.statements.iter().zip(schedules) {
            writeln!(f, "    \t{}", statement.name)?;
            writeln!(
                f,
                "            Domain :=\n                {};",
                statement.domain.align_params(&space)
            )?;
            writeln!(
                f,
                "            Schedule :=\n                {};",
                schedule.align_params(&space)
            )?;
            for access in &statement.accesses {
                let kind = match access.kind {
                    AccessKind::Read => "ReadAccess",
                    AccessKind::MustWrite => "MustWriteAccess",
                    AccessKind::MayWrite => "MayWriteAccess",
                };
                let scalar = u8::from(!self[access.array].is_in_memory());
                let relation =
                    access.relation.gist_domain(&statement.domain).gist_params(&self.context);
                writeln!(f, "            {kind} :=\t[Scalar: {scalar}]")?;
                writeln!(f, "                {};", relation.align_params(&space))?;
            }
        }
        writeln!(f, "    }}")
    }
}

impl Scop {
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
