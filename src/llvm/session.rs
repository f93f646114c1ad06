//! One run of a pass over one module: its options, which functions it takes, and its record.

use super::analyses::Analyses;
use super::contraction::depends_on_inlining;
use super::detect::DONE;
use super::emit::GENERATED;
use super::ir::{Block, Function, Module, Opcode};
use super::platform::why_no_helper;
use super::{directed, driver, printers};
use crate::scop::Reason;
use crate::script::Script;
use scoptile_formats::options::{Contract, Options, VARIABLE};
use scoptile_formats::record::{ModuleRecord, NestRecord};
use std::collections::HashSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[repr(i32)]
pub enum Task {
    #[strum(disabled)]
    Optimise,
    #[strum(serialize = "print<scops>")]
    PrintScops,
    #[strum(serialize = "print<scop-ast>")]
    PrintAst,
    #[strum(serialize = "print<scop-dependences>")]
    PrintDependences,
    #[strum(serialize = "print<scop-private-arrays>")]
    PrintPrivateArrays,
}

/// Where in a pipeline the pass runs. The bridge makes these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(i32)]
pub enum Stage {
    /// The user named the pass.
    Explicit,
    /// Callees are inlined into the function, and its own loops are not yet simplified.
    WhileInlining,
    /// The inliner is done.
    AfterInlining,
}

pub struct Session {
    task: Task,
    /// From the command line, and from the pass's parameters.
    lists: [String; 2],
    module: Option<ModuleState>,
}

/// What the session knows of the module it is working on.
pub(super) struct ModuleState {
    module: Module,
    /// `None` after an error, which has been reported.
    options: Option<Options>,
    script: Option<Script>,
    /// By name, the functions that have had their turn and those that wait for the inliner.
    seen: HashSet<String>,
    deferred: HashSet<String>,
    nests: Vec<NestRecord>,
    source: String,
    inactive: Option<String>,
}

impl Session {
    pub fn new(lists: [String; 2], task: Task) -> Self {
        Session { task, lists, module: None }
    }

    /// Without `analyses` nothing is going to be transformed.
    pub fn begin(&mut self, module: Module, analyses: Option<Analyses>) {
        if self.module.as_ref().is_some_and(|state| state.module == module) {
            return;
        }
        let variable =
            std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let mut options = Options::default();
        let parsed =
            [&variable].into_iter().chain(&self.lists).try_for_each(|list| options.apply(list));
        let options =
            parsed.inspect_err(|error| module.error(&error.to_string())).ok().map(|()| options);
        let script =
            options.as_ref().and_then(|options| options.script.as_deref()).map(Script::read);
        let script = script.and_then(|read| read.inspect_err(|error| module.error(error)).ok());
        if let (Task::Optimise, Some(script), Some(analyses)) = (self.task, &script, analyses) {
            directed::begin(script, module, analyses);
        }
        self.module = Some(ModuleState {
            module,
            options,
            script,
            seen: HashSet::new(),
            deferred: HashSet::new(),
            nests: vec![],
            // Full LTO joins many files, and the debug information would name only the first.
            source: Some(module.source_name())
                .filter(|name| name == "ld-temp.o")
                .unwrap_or_else(|| module.source_file()),
            inactive: None,
        });
    }

    /// Returns whether the function changed.
    pub fn run(&mut self, function: Function, analyses: Analyses, stage: Stage) -> bool {
        self.begin(function.module(), Some(analyses));
        let directed =
            match &mut self.module {
                Some(ModuleState {
                    options: Some(options), script: Some(script), nests, ..
                }) if self.task == Task::Optimise => directed::transform(
                    script,
                    function,
                    analyses,
                    why_closed(function).is_none(),
                    options,
                    nests,
                ),
                _ => Some(false),
            };
        directed.is_some_and(|changed| self.undirected(function, analyses, stage) || changed)
    }

    fn undirected(&mut self, function: Function, analyses: Analyses, stage: Stage) -> bool {
        let Some(ModuleState { options: Some(options), script, seen, deferred, nests, .. }) =
            &mut self.module
        else {
            return false;
        };
        let name = function.name();
        if function.is_declaration()
            || stage == Stage::AfterInlining && !deferred.remove(&name)
            || !has_cycle(function)
        {
            return false;
        }
        if !options.selects(&name, &function.demangled_name()) {
            let skipped = Options { only: None, ..options.clone() };
            return stage == Stage::WhileInlining
                && !skipped.selects(&name, &function.demangled_name())
                && shield(function, analyses);
        }
        if function.setting(GENERATED).is_some() {
            return false;
        }
        if self.task != Task::Optimise {
            if why_not_copied(function).is_none() {
                printers::print(self.task, function, analyses, script.as_ref(), options);
            }
            return false;
        }
        if function.is_available_externally() {
            return false;
        }
        if let Some(reason) = why_not_copied(function).or_else(|| why_closed(function)) {
            if seen.insert(name) {
                driver::refuse(function, analyses, reason, options, nests);
            }
            return false;
        }
        let waits = || {
            // Walking all callers of every function would take quadratic time.
            let depth = driver::least_depth(options);
            let has_nest =
                analyses.loops(function).iter().any(|inner| inner.ancestry().count() >= depth);
            let may_round_anew =
                || options.contract == Contract::Same && depends_on_inlining(function, analyses);
            waits_for_callers(function)
                || has_nest && (has_unlike_caller(function) || may_round_anew())
        };
        if stage == Stage::WhileInlining && waits() {
            deferred.insert(name);
            return false;
        }
        // The inliner may come back to a function, which then needs no second set of remarks.
        (seen.insert(name) || stage == Stage::Explicit)
            && driver::optimise(function, analyses, options, nests)
    }

    /// Records why no function of the module is looked at.
    pub fn stay_off(&mut self, module: Module, reason: String) {
        self.begin(module, None);
        if let Some(state) = &mut self.module {
            state.inactive = Some(reason);
        }
        self.finish(module);
    }

    pub fn finish(&mut self, module: Module) {
        if let Some(Err(error)) = self.module.take().map(ModuleState::write_record) {
            module.error(&error);
        }
    }
}

impl Drop for Session {
    /// A pass on functions is never told that the module is done, and cannot reach it any more.
    fn drop(&mut self) {
        if let Some(Err(error)) = self.module.take().map(ModuleState::write_record) {
            eprintln!("error: scoptile: {error}");
        }
    }
}

impl ModuleState {
    fn write_record(self) -> Result<(), String> {
        let Some(folder) = self.options.and_then(|options| options.report) else { return Ok(()) };
        let record =
            ModuleRecord { inactive: self.inactive, ..ModuleRecord::new(&self.source, self.nests) };
        record.write(&folder).map(drop).map_err(|error| error.to_string())
    }
}

/// A test for loops that needs no analysis: every cycle has an edge that leads back in the layout.
fn has_cycle(function: Function) -> bool {
    let mut before = HashSet::new();
    function.blocks().into_iter().any(|block| {
        before.insert(block) && block.successors().iter().any(|next| before.contains(next))
    })
}

/// What keeps even the printers from a function.
fn why_not_copied(function: Function) -> Option<Reason> {
    if function.has_attribute("optnone") {
        return Some(Reason::Function("has optimisation turned off"));
    }
    let has_labels = function.blocks().into_iter().any(Block::address_is_taken);
    has_labels.then_some(Reason::Function("takes the address of a label"))
}

/// What forbids changing a function.
fn why_closed(function: Function) -> Option<Reason> {
    let closed = [
        ("optsize", Reason::OptimisedForSize),
        ("minsize", Reason::OptimisedForSize),
        ("strictfp", Reason::StrictFloatingPoint),
        ("naked", Reason::Function("is naked")),
        ("noimplicitfloat", Reason::Function("may not use vector registers")),
        ("presplitcoroutine", Reason::Function("is a coroutine")),
        ("returns_twice", Reason::Function("may return twice")),
    ];
    let found = closed.into_iter().find(|(attribute, _)| function.has_attribute(attribute));
    found.map(|(_, why)| why).or_else(|| why_no_helper(function))
}

/// Whether the function may be inlined into one that must not call its fast version, such as an
/// interrupt handler or code in a section of its own, or into one for another CPU, which may fuse.
fn has_unlike_caller(function: Function) -> bool {
    let is_unlike = |caller: Function| {
        let differs = |key: &str| caller.setting(key) != function.setting(key);
        caller.section() != function.section()
            || differs("target-cpu")
            || differs("target-features")
            || why_no_helper(caller).is_some()
    };
    !function.has_attribute("noinline") && function.with_callers().into_iter().any(is_unlike)
}

/// Keeps a skipped function's loops as they are, also where they are inlined.
fn shield(function: Function, analyses: Analyses) -> bool {
    let loops = analyses.loops(function);
    let inlined = !function.has_attribute("noinline") && function.call_sites().next().is_some();
    loops.iter().filter(|_| inlined).for_each(|each| each.add_tag(DONE));
    analyses.forget(function);
    inlined && !loops.is_empty()
}

/// Whether the function is a helper that is called from a loop. Its fast version would keep the
/// caller's larger nest from being modelled.
fn waits_for_callers(function: Function) -> bool {
    let in_cycle = |block: Block| {
        let (mut seen, mut waiting) = (HashSet::new(), block.successors());
        while let Some(next) = waiting.pop().filter(|_| seen.len() < 256) {
            if seen.insert(next) {
                waiting.extend(next.successors());
            }
        }
        seen.contains(&block)
    };
    let calls = function
        .call_sites()
        .filter(|user| user.is(Opcode::LLVMCall) || user.is(Opcode::LLVMInvoke));
    function.is_discardable()
        && !function.has_attribute("noinline")
        && calls.take(16).filter_map(|call| call.block()).any(in_cycle)
}
