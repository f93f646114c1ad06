//! Replaces the model's names in a text by those of the source, for messages to the user.
//!
//! For example, a parameter `p_0` becomes `n`, and a statement from line 12 becomes `line_12`.

use super::{Array, Loop, Scop};
use crate::scev::{Expr, Kind};
use itertools::Itertools;
use std::collections::HashMap;

impl Array {
    /// The array as a message names it. Without debug information its name may be one that the
    /// compiler made up, such as `0`, and then it is just "an array".
    pub fn name_for_message(&self) -> String {
        let name = self.declared_name.as_ref().unwrap_or(&self.source_name);
        match name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
            true => format!("`{name}`"),
            false => "an array".to_owned(),
        }
    }

    /// The array as a report names it: as the source does with debug information, and otherwise as the model does.
    pub fn name_for_report(&self) -> &str {
        self.declared_name.as_ref().unwrap_or(&self.name)
    }
}

impl Loop {
    /// Its header, and what debug information says of it, as in `%for.cond (i, line 7)`.
    pub fn name_for_report(&self) -> String {
        let index = self.index.as_ref().and_then(|index| index.name.clone());
        let line = self.location.as_ref().map(|at| format!("line {}", at.line));
        match index.into_iter().chain(line).join(", ") {
            source if source.is_empty() => format!("%{}", self.name),
            source => format!("%{} ({source})", self.name),
        }
    }
}

impl Scop {
    /// Names parameters after their variables and statements after their lines, where those are known.
    pub fn in_source_names(&self, text: &str) -> String {
        let parameters = self.parameters.iter().filter_map(|parameter| {
            Some((parameter.name.as_str(), self.variable_of(&parameter.expr)?.to_owned()))
        });
        let statements = self.statements.iter().filter_map(|statement| {
            Some((statement.name.as_str(), format!("line_{}", statement.location.as_ref()?.line)))
        });
        // Printed loops call their counters `c0`, `c1`, …, so no variable may take such a name.
        let is_counter =
            |name: &str| name.strip_prefix('c').is_some_and(|n| n.parse::<u8>().is_ok());
        // Several statements can come from one line. A name that repeats gets primes: `line_12'`.
        let mut uses = HashMap::new();
        let names: HashMap<&str, String> = (parameters.chain(statements))
            .filter(|(_, name)| !is_counter(name))
            .map(|(model_name, name)| {
                let earlier =
                    *uses.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0);
                (model_name, name + &"'".repeat(earlier))
            })
            .collect();
        let words = text.chars().chunk_by(|letter| letter.is_alphanumeric() || *letter == '_');
        let words = words.into_iter().map(|(_, letters)| letters.collect::<String>());
        words.map(|word| names.get(word.as_str()).cloned().unwrap_or(word)).collect()
    }

    /// The name of the source variable that `expr` is, apart from extensions to a wider type.
    pub fn variable_of(&self, expr: &Expr) -> Option<&str> {
        match &*expr.kind {
            Kind::Unknown(leaf) => self.invariants[leaf.id.0].source_name.as_deref(),
            Kind::SignExtend(inner) | Kind::ZeroExtend(inner) => self.variable_of(inner),
            _ => None,
        }
    }
}
