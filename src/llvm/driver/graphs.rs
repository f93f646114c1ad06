//! The pass `dot-scops`, which writes a graph of each function's dependences into the working directory.

use super::model::{Model, Modeller};
use crate::analysis::{function_graph, note_graph, scop_graph};
use crate::llvm::bindings::{Analyses, Function, Loop};
use crate::llvm::budget::{Account, budget, budgeted};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::Detected;
use crate::scop::Rejection;
use scoptile_formats::options::Options;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// File systems allow names of 255 bytes.
const MAX_STEM: usize = 200;

pub(super) fn write(function: Function, analyses: Analyses, options: &Options) {
    let (copy, mut parts) = (PrivateCopy::new(function, analyses), vec![]);
    for (number, found) in
        Modeller::of_all(&copy).regions(&Account::new(options)).iter().enumerate()
    {
        let note = |nest: Loop, why: &Rejection| {
            note_graph(number, &format!("loop %{}: {}", nest.header().label(), why.reason))
        };
        match found {
            Detected::Rejected(nest, why) => parts.push(note(*nest, why)),
            Detected::Modelled(_, None) => {}
            Detected::Modelled(region, Some(Model { scop, .. })) => {
                let draw = || Ok(scop_graph(number, &scop.under_assumptions()?)?);
                let graph = budgeted(&scop.ctx, budget(options), draw);
                parts.push(graph.unwrap_or_else(|why| note(region.loops[0], &why)));
            }
        }
    }
    if parts.is_empty() {
        return;
    }
    let file = file_name(&function.name());
    match std::fs::write(&file, function_graph(&function.source_name(), &parts)) {
        Ok(()) => eprintln!("Wrote {file}"),
        Err(cause) => function.module().error(&format!("cannot write {file}: {cause}")),
    }
}

/// A symbol that is no safe name for a file is changed, and a hash keeps it apart from others.
fn file_name(symbol: &str) -> String {
    let safe =
        |letter: char| if letter.is_ascii_alphanumeric() || letter == '.' { letter } else { '_' };
    let stem: String = symbol.chars().map(safe).take(MAX_STEM).collect();
    match stem == symbol {
        true => format!("scops.{stem}.dot"),
        false => format!(
            "scops.{stem}.{:016x}.dot",
            BuildHasherDefault::<DefaultHasher>::new().hash_one(symbol)
        ),
    }
}
