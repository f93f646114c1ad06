//! Goes through a function's decisions in source order, and keeps the fast versions that may stand.

use super::agenda::Decided;
use super::decide::Decision;
use super::install::Chosen;
use super::model::Model;
use super::{jscop_files, verdicts};
use crate::llvm::bindings::Analyses;
use crate::llvm::detect::{Detected, Region};
use crate::llvm::preserve::Preservation;
use crate::llvm::remarks::Verdict;
use crate::optimize::TOO_SMALL;
use scoptile_formats::options::Options;

const CONTINUES: &str = "it goes on from the counter of a nest that has a fast version";
const SINGLE_LOOP: &str = "a single loop has no other order";

/// Adds a verdict on every nest to `all_verdicts`.
pub fn select<'a>(
    decided: &'a [Decided],
    preservation: &Preservation,
    analyses: Analyses,
    options: &Options,
    all_verdicts: &mut Vec<Verdict>,
) -> Vec<Chosen<'a>> {
    let mut chosen = vec![];
    for (found, decision) in decided {
        let (region, model) = match found {
            Detected::Modelled(region, model) => (region, model.as_ref()),
            Detected::Rejected(nest, why) => {
                let verdict = Verdict::rejected(nest.debug_location(), why);
                all_verdicts.push(verdicts::with_shape(verdict, (*nest, None), analyses, options));
                continue;
            }
        };
        let decision = match decision {
            _ if model.is_some_and(|model| needs_replaced_counter(model, &chosen)) => {
                Ok(Decision::leave(CONTINUES))
            }
            None => Ok(Decision::leave(why_unmodelled(region))),
            // Every SCoP has a JSCoP file, so these regions were modelled without this test.
            Some(Ok(decision)) if decision.fast.is_ok() && jscop_files::is_wanted(options) => {
                preservation.allows(region).map(|()| decision.clone())
            }
            Some(decision) => decision.clone(),
        };
        let on_nests =
            verdicts::on_region(region, &decision, options).into_iter().zip(region.nests());
        all_verdicts.extend(on_nests.map(|(verdict, nest)| {
            verdicts::with_shape(verdict, (nest, model.and(Some(region))), analyses, options)
        }));
        if let (Ok(Decision { fast: Ok(fast), .. }), Some(model)) = (decision, model) {
            chosen.push(Chosen { region, ir_map: &model.ir_map, fast });
        }
    }
    chosen
}

/// A fast version hands on the values that the source uses after the nest. The model may also use an
/// earlier loop's counter, which is none of them.
fn needs_replaced_counter(model: &Model, chosen: &[Chosen<'_>]) -> bool {
    let mut replaced = chosen.iter().flat_map(|earlier| &earlier.region.loops);
    replaced.any(|earlier_loop| model.ir_map.counted.contains(earlier_loop))
}

fn why_unmodelled(region: &Region) -> &'static str {
    if region.depth() < 2 { SINGLE_LOOP } else { TOO_SMALL }
}
