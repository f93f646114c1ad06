//! One run of a pass over one module: its options, which functions it takes, and its record.

use super::annotations::annotated_functions;
use super::eligibility::{
    has_cycle, mark_skipped_loops, must_wait_for_inliner, waits_for_inliner, why_not_copied,
    why_unchangeable,
};
use crate::llvm::bindings::{Analyses, Function, Module};
use crate::llvm::driver::printers::{self, Printer};
use crate::llvm::driver::{self, scripted};
use crate::llvm::host::marks::GENERATED;
use crate::script::Script;
use itertools::Itertools;
use scoptile_formats::options::{Options, VARIABLE};
use scoptile_formats::profile::Profile;
use scoptile_formats::record::{ModuleRecord, NestRecord};
use std::collections::{BTreeMap, HashSet};

/// What the pass does. The printers have the names by which `opt -passes` selects them.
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
    #[strum(serialize = "dot-scops")]
    DrawDependences,
}

impl Task {
    fn printer(self) -> Option<Printer> {
        match self {
            Task::Optimise => None,
            Task::PrintScops => Some(Printer::Scops),
            Task::PrintAst => Some(Printer::Ast),
            Task::PrintDependences => Some(Printer::Dependences),
            Task::PrintPrivateArrays => Some(Printer::PrivateArrays),
            Task::DrawDependences => Some(Printer::Graph),
        }
    }
}

/// Where in a pipeline the pass runs. The values come from `bridge/passes.cpp`, and are numbered as
/// there.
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
    /// The options from the command line, and those from the pass's parameters.
    option_lists: [String; 2],
    module: Option<ModuleState>,
}

/// What the session knows of the module it is working on.
pub(super) struct ModuleState {
    module: Module,
    /// `None` after an error, which has been reported.
    settings: Option<Settings>,
    /// Those of the functions that have options in the source, by symbol.
    annotated: BTreeMap<String, Settings>,
    profile: Option<Profile>,
    /// The names of the functions that have had their turn.
    seen: HashSet<String>,
    /// The names of those that wait until the inliner is done.
    deferred: HashSet<String>,
    nests: Vec<NestRecord>,
    source: String,
    /// Why the plugin is off for this module, if it is.
    inactive: Option<String>,
}

/// Options, with the script that they name.
struct Settings {
    options: Options,
    script: Option<Script>,
}

impl Settings {
    fn new(options: Options, module: Module) -> Self {
        let script = options.script.as_deref().map(Script::read);
        let script = script.and_then(|read| read.inspect_err(|error| module.error(error)).ok());
        Settings { options, script }
    }
}

impl Session {
    pub fn new(option_lists: [String; 2], task: Task) -> Self {
        Session { task, option_lists, module: None }
    }

    /// Reads the options and the script, once for each module. `analyses` is `None` if nothing is
    /// going to be transformed.
    pub fn begin(&mut self, module: Module, analyses: Option<Analyses>) {
        if self.module.as_ref().is_some_and(|state| state.module == module) {
            return;
        }
        let variable =
            std::env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned();
        let mut options = Options::default();
        let parsed = [&variable]
            .into_iter()
            .chain(&self.option_lists)
            .try_for_each(|list| options.apply(list));
        let options =
            parsed.inspect_err(|error| module.error(&error.to_string())).ok().map(|()| options);
        let profile =
            options.as_ref().and_then(|options| options.profile.as_deref()).map(Profile::read);
        let profile = profile
            .and_then(|read| read.inspect_err(|error| module.error(&error.to_string())).ok());
        let annotated = options.iter().flat_map(|options| annotated_functions(module, options));
        let annotated: BTreeMap<_, _> =
            annotated.map(|(name, own)| (name, Settings::new(own, module))).collect();
        let settings = options.map(|options| Settings::new(options, module));
        let all = settings.iter().chain(annotated.values());
        let scripts =
            all.unique_by(|given| &given.options.script).filter_map(|given| given.script.as_ref());
        if let (Task::Optimise, Some(analyses)) = (self.task, analyses) {
            scripts.for_each(|script| scripted::begin(script, module, analyses));
        }
        self.module = Some(ModuleState {
            module,
            settings,
            annotated,
            profile,
            seen: HashSet::new(),
            deferred: HashSet::new(),
            nests: vec![],
            // Full LTO joins many files into `ld-temp.o`. That name is kept, since the debug
            // information would name only the first file.
            source: Some(module.source_name())
                .filter(|name| name == "ld-temp.o")
                .unwrap_or_else(|| module.source_file()),
            inactive: None,
        });
    }

    /// Returns whether the function changed.
    pub fn run(&mut self, function: Function, analyses: Analyses, stage: Stage) -> bool {
        self.begin(function.module(), Some(analyses));
        let Some(ModuleState { settings: Some(settings), annotated, nests, .. }) = &mut self.module
        else {
            return false;
        };
        let scripted = match annotated.get(&function.name()).unwrap_or(settings) {
            Settings { options, script: Some(script) } if self.task == Task::Optimise => {
                let may_change = why_unchangeable(function).is_none();
                scripted::transform(script, function, analyses, may_change, options, nests)
            }
            _ => Some(false),
        };
        scripted.is_some_and(|changed| self.run_automatically(function, analyses, stage) || changed)
    }

    fn run_automatically(&mut self, function: Function, analyses: Analyses, stage: Stage) -> bool {
        let Some(ModuleState {
            settings: Some(settings),
            annotated,
            profile,
            seen,
            deferred,
            nests,
            ..
        }) = &mut self.module
        else {
            return false;
        };
        let name = function.name();
        let Settings { options, script } = annotated.get(&name).unwrap_or(settings);
        if function.is_declaration()
            || stage == Stage::AfterInlining && !deferred.remove(&name)
            || !has_cycle(function)
        {
            return false;
        }
        if !options.selects(&name, &function.demangled_name()) {
            // A function that `skip` names stays as it is even where it is inlined. One that `only`
            // merely leaves out may still be optimised as part of a selected caller.
            let skipped = Options { only: None, ..options.clone() };
            return stage == Stage::WhileInlining
                && !skipped.selects(&name, &function.demangled_name())
                && mark_skipped_loops(function, analyses);
        }
        if function.setting(GENERATED).is_some() {
            return false;
        }
        if let Some(printer) = self.task.printer() {
            if why_not_copied(function).is_none() {
                printers::print(printer, function, analyses, script.as_ref(), options);
            }
            return false;
        }
        if function.is_available_externally() {
            return false;
        }
        if let Some(reason) = why_not_copied(function).or_else(|| why_unchangeable(function)) {
            if seen.insert(name) {
                driver::refuse_function(function, analyses, reason, options, nests);
            }
            return false;
        }
        // A function's own options would be lost where it is inlined, so it waits only if it must.
        let waits =
            if annotated.contains_key(&name) { must_wait_for_inliner } else { waits_for_inliner };
        if stage == Stage::WhileInlining && waits(function, analyses, options) {
            deferred.insert(name);
            return false;
        }
        // The inliner may come back to a function, which then needs no second set of remarks.
        (seen.insert(name) || stage == Stage::Explicit)
            && driver::optimise(function, analyses, options, profile.as_ref(), nests)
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
        let Some(folder) = self.settings.and_then(|settings| settings.options.report) else {
            return Ok(());
        };
        let record =
            ModuleRecord { inactive: self.inactive, ..ModuleRecord::new(&self.source, self.nests) };
        record.write(&folder).map(drop).map_err(|error| error.to_string())
    }
}
