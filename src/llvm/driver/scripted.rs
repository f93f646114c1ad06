//! Applies a script to the functions that it names, ahead of the automatic optimiser.
//!
//! The scripted loops end up marked as done, so the optimiser takes only the function's other nests.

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
use crate::llvm::preserve::Preservation;
use crate::llvm::remarks::remark_on_module;
use crate::scop::{LoopId, Reason, Rejection, Scop};
use crate::script::{Fault, Script, Section, Surroundings};
use itertools::Itertools;
use scoptile_formats::options::Options;
use scoptile_formats::record::NestRecord;

/// Marks a function that has had its script, also for a later link.
const DIRECTED: &str = "scoptile-directed";
/// Stands in for `alwaysinline`, which would let the function vanish before its turn.
const ALWAYS_INLINE: &str = "scoptile-always-inline";

/// A section that has been applied.
struct Applied {
    /// Where the script names its nests.
    span: std::ops::Range<usize>,
    region: Region,
    ir_map: IrMap,
    fast: FastVersion,
}

pub fn sections(script: &Script, function: Function) -> Vec<&Section> {
    let (symbol, demangled) = (function.name(), function.demangled_name());
    let is_own = !function.is_declaration() && function.setting(GENERATED).is_none();
    script.sections.iter().filter(|section| is_own && section.is_for(&symbol, &demangled)).collect()
}

/// Marks the loops that a scripted function had before any other was inlined into it.
fn own_loop(section: &Section) -> String {
    format!("scoptile.loop-of.{}", section.function.item)
}

/// Remarks on each function that the module lacks, and prepares the others for the inliner.
pub fn begin(script: &Script, module: Module, analyses: Analyses) {
    let mut missing = script
        .sections
        .iter()
        .map(|section| &section.function)
        .unique_by(|name| &name.item)
        .collect_vec();
    for function in module.functions() {
        let own = sections(script, function);
        missing.retain(|name| own.iter().all(|section| section.function.item != name.item));
        let Some(first) = own.first().filter(|_| function.setting(DIRECTED).is_none()) else {
            continue;
        };
        analyses.loops(function).iter().for_each(|each| each.add_tag(&own_loop(first)));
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
/// `is_open` tells whether the function's attributes allow a change.
pub fn transform(
    script: &Script,
    function: Function,
    analyses: Analyses,
    is_open: bool,
    options: &Options,
    records: &mut Vec<NestRecord>,
) -> Option<bool> {
    if function.setting(ALWAYS_INLINE).is_some() && !function.has_attribute("noinline") {
        function.add_attribute("alwaysinline");
    }
    let own = sections(script, function);
    if own.is_empty()
        || function.setting(DIRECTED).is_some()
        || !options.selects(&function.name(), &function.demangled_name())
    {
        return Some(false);
    }
    function.add_setting(DIRECTED, "");
    let opening = &own[0].function.span;
    let done = if !is_open
        || function.has_attribute("optnone")
        || function.blocks().into_iter().any(Block::address_is_taken)
    {
        Err(Fault::new(
            opening.clone(),
            "the function may not be changed: it is marked optnone, for small size or for strict floating point, or has a computed goto",
        ))
    } else {
        contained(|| Ok(replace(script, &own, function, analyses, options, records)))
            .unwrap_or_else(|why| Err(refusal(opening, "transformed", &why)))
    };
    done.inspect_err(|fault| function.module().error(&script.describe(fault))).ok().map(|()| true)
}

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
        chosen.push(Chosen { region, ir_map, fast: fast.clone() });
    }
    install(copy, &chosen, options.trace)
        .map_err(|why| refusal(&sections[0].nests.span, "transformed", &why))?;
    refused.extend(transformed);
    verdicts::announce(refused, function, options, records);
    Ok(())
}

/// What `print<scop-ast>` shows for the scripted nests, each with its first header. They are marked as done in the copy.
pub fn describe(
    script: &Script,
    function: Function,
    copy: &PrivateCopy,
    options: &Options,
) -> Vec<(Block, String)> {
    let all = apply(script, &sections(script, function), function, copy, options);
    let all = all
        .inspect_err(|fault| function.module().error(&script.describe(fault)))
        .unwrap_or_default();
    let text = |Applied { region, fast: FastVersion { plan, program }, .. }: &Applied| {
        region.loops.iter().for_each(|each| each.add_tag(DONE));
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
    all.iter().map(text).collect()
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
    let (budget, mut all) = (budget(options), Vec::<Applied>::new());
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
        if let Some(earlier) = all
            .iter()
            .position(|other| other.region.loops.iter().any(|each| region.loops.contains(each)))
        {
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
        let names = ir_map.invariants.iter().map(source_names).collect();
        let surroundings = Surroundings { names, declares: &declares };
        scop.ctx.renew(budget.max(1));
        let outcome = script.apply(
            section,
            &region
                .loops
                .iter()
                .positions(|each| selected.contains(each))
                .map(LoopId)
                .collect_vec(),
            &scop,
            &surroundings,
        );
        scop.ctx.renew(0);
        eprint!("{}", outcome.printed);
        let (plan, program) = outcome.result?;
        all.push(Applied {
            span: span.clone(),
            region,
            ir_map,
            fast: FastVersion { plan, program },
        });
    }
    Ok(all)
}

/// The outermost loops that a script counts: the function's own or, if it has none, those inlined into it.
fn nests(copy: &PrivateCopy, flow: &ControlFlow, sections: &[&Section]) -> Vec<Loop> {
    // The layout is the source's order.
    let headed = copy.function.blocks().into_iter().filter_map(|block| flow.headed_by(block));
    let open = headed.filter(|each| !each.has_tag(DONE)).collect_vec();
    let is_own =
        |each: &&Loop| sections.first().is_some_and(|first| each.has_tag(&own_loop(first)));
    let own = open.iter().filter(is_own).filter_map(|each| each.ancestry().last()).collect_vec();
    let counts = |each: &Loop| each.parent().is_none() && (own.is_empty() || own.contains(each));
    open.iter().copied().filter(counts).collect()
}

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
