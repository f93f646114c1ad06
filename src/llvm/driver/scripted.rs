//! Applies a script to the functions that it names, ahead of the automatic optimiser.
//!
//! The scripted loops end up marked as done, so the optimiser takes only the function's other nests.

use super::assignments::assignments;
use super::decide::FastVersion;
use super::install::{Chosen, install};
use super::verdicts;
use crate::isl::Ctx;
use crate::llvm::bindings::{Analyses, Block, Function, Loop, Module};
use crate::llvm::budget::{budget, budgeted, contained};
use crate::llvm::canonical::PrivateCopy;
use crate::llvm::detect::control_flow::ControlFlow;
use crate::llvm::detect::{Region, regions_of};
use crate::llvm::extract::{Guesses, InvariantSource, IrMap, extract};
use crate::llvm::host::marks::{DONE, GENERATED};
use crate::llvm::host::platform::Platform;
use crate::llvm::preserve::Preservation;
use crate::llvm::remarks::remark_on_module;
use crate::scop::{LoopId, Reason, Rejection, Scop};
use crate::script::{Fault, Script, Section, Surroundings};
use itertools::Itertools;
use scoptile_formats::options::Options;
use scoptile_formats::record::NestRecord;

/// Marks a function to which its script has been applied, so that link-time optimisation does not
/// apply it again.
const DIRECTED: &str = "scoptile-directed";
/// Replaces `alwaysinline` until the script is applied, since the function could otherwise be
/// inlined and deleted before that.
const ALWAYS_INLINE: &str = "scoptile-always-inline";

/// A section that has been applied.
struct Applied {
    /// Where the script names its nests.
    span: std::ops::Range<usize>,
    region: Region,
    ir_map: IrMap,
    fast: FastVersion,
}

/// The sections of the script that name `function`.
pub fn sections(script: &Script, function: Function) -> Vec<&Section> {
    let (symbol, demangled) = (function.name(), function.demangled_name());
    let is_users = !function.is_declaration() && function.setting(GENERATED).is_none();
    script
        .sections
        .iter()
        .filter(|section| is_users && section.is_for(&symbol, &demangled))
        .collect()
}

/// Marks the loops that a scripted function had before any other was inlined into it.
fn own_loop_tag(section: &Section) -> String {
    format!("scoptile.loop-of.{}", section.function.item)
}

/// Runs before the inliner. Tags the loops of each scripted function, and remarks on the functions
/// that the script names but the module lacks. A script that names none gets a warning.
pub fn begin(script: &Script, module: Module, analyses: Analyses) {
    if let Some(warning) = script.why_idle()
        && let Some(first) =
            module.functions().into_iter().find(|function| !function.is_declaration())
    {
        first.warning(&warning);
    }
    let mut missing = script
        .sections
        .iter()
        .map(|section| &section.function)
        .unique_by(|name| &name.item)
        .collect_vec();
    for function in module.functions() {
        let for_function = sections(script, function);
        missing
            .retain(|name| for_function.iter().all(|section| section.function.item != name.item));
        let Some(first) = for_function.first().filter(|_| function.setting(DIRECTED).is_none())
        else {
            continue;
        };
        analyses.loops(function).iter().for_each(|own_loop| own_loop.add_tag(&own_loop_tag(first)));
        if function.has_attribute("alwaysinline") {
            function.remove_attribute("alwaysinline");
            function.add_setting(ALWAYS_INLINE, "");
        }
    }
    for name in missing {
        remark_on_module(
            module,
            &format!(
                "{}: this module does not define `{}`, so the script leaves it alone",
                script.place(&name.span),
                name.item
            ),
        );
    }
}

/// Returns whether the function changed, or `None` after an error, which has been reported.
/// `may_change` tells whether the function's attributes allow a change.
pub fn transform(
    script: &Script,
    function: Function,
    analyses: Analyses,
    may_change: bool,
    options: &Options,
    records: &mut Vec<NestRecord>,
) -> Option<bool> {
    if function.setting(ALWAYS_INLINE).is_some() && !function.has_attribute("noinline") {
        function.add_attribute("alwaysinline");
    }
    let for_function = sections(script, function);
    if for_function.is_empty()
        || function.setting(DIRECTED).is_some()
        || !options.selects(&function.name(), &function.demangled_name())
    {
        return Some(false);
    }
    function.add_setting(DIRECTED, "");
    let opening = &for_function[0].function.span;
    let done = if !may_change
        || function.has_attribute("optnone")
        || function.blocks().into_iter().any(Block::address_is_taken)
    {
        Err(Fault::new(
            opening.clone(),
            "the function may not be changed: it is marked optnone, for small size or for strict floating point, or has a computed goto",
        ))
    } else {
        contained(|| Ok(replace(script, &for_function, function, analyses, options, records)))
            .unwrap_or_else(|why| Err(refusal(opening, "transformed", &why)))
    };
    done.inspect_err(|fault| function.module().error(&script.describe(fault))).ok().map(|()| true)
}

/// Applies the sections to a private copy, and installs the fast versions. A nest that would round
/// differently or grow the frame gets a warning, and stays as it is.
fn replace(
    script: &Script,
    sections: &[&Section],
    function: Function,
    analyses: Analyses,
    options: &Options,
    records: &mut Vec<NestRecord>,
) -> Result<(), Fault> {
    let copy = PrivateCopy::with(function, analyses, true);
    let applied = apply(script, sections, function, &copy, options)?;
    let preservation = Preservation::new(&copy, options);
    let (mut refused, mut transformed, mut chosen) = (vec![], vec![], vec![]);
    for Applied { span, region, ir_map, fast } in &applied {
        if let Err(why) = preservation.allows(region) {
            function.warning(&script.describe(&refusal(span, "transformed", &why)));
            refused.extend(verdicts::on_region(region, &Err(why), options));
            continue;
        }
        transformed.extend(verdicts::on_region(region, &Ok(fast.clone().into()), options));
        chosen.push(Chosen { region, ir_map, fast: vec![fast.clone()] });
    }
    install(copy, &chosen, options)
        .map_err(|why| refusal(&sections[0].nests.span, "transformed", &why))?;
    refused.extend(transformed);
    verdicts::announce(refused, function, options, records);
    Ok(())
}

/// The text of `print<scop-ast>` for each scripted region, with its first loop's header. The loops
/// are marked as done in the copy, so that the printer does not model them again.
pub fn describe(
    script: &Script,
    function: Function,
    copy: &PrivateCopy,
    options: &Options,
) -> Vec<(Block, String)> {
    let applied = apply(script, &sections(script, function), function, copy, options);
    let applied = applied
        .inspect_err(|fault| function.module().error(&script.describe(fault)))
        .unwrap_or_default();
    let text = |Applied { region, fast: FastVersion { plan, program }, .. }: &Applied| {
        region.loops.iter().for_each(|scripted| scripted.add_tag(DONE));
        (
            region.loops[0].header(),
            format!(
                "Function: {}\nGuard: {}\n{}",
                function.name(),
                program.guard_text(),
                program.loops_text(plan.scop())
            ),
        )
    };
    applied.iter().map(text).collect()
}

fn apply(
    script: &Script,
    sections: &[&Section],
    function: Function,
    copy: &PrivateCopy,
    options: &Options,
) -> Result<Vec<Applied>, Fault> {
    let flow = ControlFlow::of(copy);
    let nests = nests(copy, &flow, sections);
    let (budget, mut applied) = (budget(options), Vec::<Applied>::new());
    for section in sections {
        let (span, name) = (&section.nests.span, &section.function.item);
        let selected = nests.get(section.nests.item.clone()).ok_or_else(|| {
            Fault::new(
                span.clone(),
                format!(
                    "there is no nest {}: `{name}` has {}, counted from 0",
                    section.nests.item.end(),
                    nests.len()
                ),
            )
        })?;
        let (region, scop, ir_map) = model(&flow, selected, &function.name(), budget)
            .map_err(|why| refusal(span, "modelled", &why))?;
        if let Some(earlier) = applied.iter().position(|earlier| {
            earlier.region.loops.iter().any(|inner| region.loops.contains(inner))
        }) {
            return Err(Fault::new(
                span.clone(),
                format!(
                    "this nest is already directed at {}",
                    script.place(&sections[earlier].nests.span)
                ),
            ));
        }
        let declares = |name: &str| {
            function.declares(name)
                || function.parameters().iter().any(|argument| argument.name() == name)
        };
        let surroundings = Surroundings {
            names: ir_map.invariants.iter().map(source_names).collect(),
            declares: &declares,
            location: &|value| ir_map.value(value).location(),
            assignments: assignments(&region, selected, &scop, &ir_map),
            can_use_threads: Platform::of(function, copy.analyses).can_share_float_mode(),
        };
        scop.ctx.renew(budget.max(1));
        let is_selected = |inner: &Loop| selected.contains(inner);
        let selected_ids = region.loops.iter().positions(is_selected).map(LoopId).collect_vec();
        let outcome = script.apply(section, &selected_ids, &scop, &surroundings);
        scop.ctx.renew(0);
        eprint!("{}", outcome.printed);
        outcome.warnings.iter().for_each(|warning| function.warning(&script.describe(warning)));
        let (plan, program) = outcome.result?;
        applied.push(Applied {
            span: span.clone(),
            region,
            ir_map,
            fast: FastVersion { plan, program },
        });
    }
    Ok(applied)
}

/// The outermost loops that a script counts: the function's own or, if it has none, those inlined into it.
fn nests(copy: &PrivateCopy, flow: &ControlFlow, sections: &[&Section]) -> Vec<Loop> {
    // The layout is the source's order.
    let headed = copy.function.blocks().into_iter().filter_map(|block| flow.headed_by(block));
    let not_done = headed.filter(|candidate| !candidate.has_tag(DONE)).collect_vec();
    let is_own = |candidate: &&Loop| {
        sections.first().is_some_and(|first| candidate.has_tag(&own_loop_tag(first)))
    };
    let own_nests = not_done
        .iter()
        .filter(is_own)
        .filter_map(|candidate| candidate.ancestry().last())
        .collect_vec();
    let counts = |candidate: &Loop| {
        candidate.parent().is_none() && (own_nests.is_empty() || own_nests.contains(candidate))
    };
    not_done.iter().copied().filter(counts).collect()
}

/// Models the first region around `nests` that can be modelled.
fn model(
    flow: &ControlFlow,
    nests: &[Loop],
    name: &str,
    budget: u64,
) -> Result<(Region, Scop, IrMap), Rejection> {
    let mut refusal = Reason::NotAdjacent.into();
    for region in regions_of(flow, nests) {
        let ctx = Ctx::new(0);
        match region.and_then(|region| {
            budgeted(&ctx, budget, || extract(flow, &region, name, &ctx, Guesses::all()))
                .map(|(scop, ir_map)| (region, scop, ir_map))
        }) {
            Ok(found) => return Ok(found),
            Err(why) => refusal = why,
        }
    }
    Err(refusal)
}

fn refusal(span: &std::ops::Range<usize>, what: &str, why: &Rejection) -> Fault {
    let place =
        why.location.as_ref().map(|at| format!(" ({}:{})", at.file, at.line)).unwrap_or_default();
    let advice = why.advice().map(|advice| format!("; {advice}")).unwrap_or_default();
    Fault::new(span.clone(), format!("the nest cannot be {what}: {}{place}{advice}", why.reason))
}

fn source_names(source: &InvariantSource) -> Vec<String> {
    match source {
        InvariantSource::Outside(value) | InvariantSource::Inside(value) => value.source_names(),
        InvariantSource::Expression(_) => vec![],
    }
}
