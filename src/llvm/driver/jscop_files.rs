//! The options `export` and `import`, which write and read the files of [`crate::jscop`].

use super::decide::{Decision, FastVersion};
use super::model::{Model, Regions};
use crate::ast::lower;
use crate::check::CheckedPlan;
use crate::jscop::{self, ImportError, MAX_FILE_BYTES};
use crate::llvm::bindings::{Function, Module};
use crate::llvm::budget::{budget, budgeted};
use crate::llvm::detect::Detected;
use crate::scop::{Rejection, Scop};
use itertools::Itertools;
use scoptile_formats::options::Options;
use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

pub(super) fn is_wanted(options: &Options) -> bool {
    options.export.is_some() || options.import.is_some()
}

/// Reads and writes the SCoP's file. Without one to read, the decision is left to the optimiser.
pub(super) fn decide(
    module: Module,
    scop: &Scop,
    options: &Options,
) -> Option<Result<Decision, Rejection>> {
    let name = jscop::file_name(scop);
    let imported = options.import.as_ref().and_then(|folder| {
        import(folder, &name, scop, options).transpose().map(|plan| (folder, plan))
    });
    // If both options name one folder, the export must not overwrite a file that was just imported.
    let may_write_to = |folder: &&Path| {
        imported
            .as_ref()
            .is_none_or(|(source, _)| source.canonicalize().ok() != folder.canonicalize().ok())
    };
    if let Some(folder) = options.export.as_deref().filter(may_write_to)
        && let Err(cause) = export(folder, &name, scop)
    {
        module.error(&format!("cannot export {}: {cause}", folder.join(&name).display()));
    }
    let (folder, plan) = imported?;
    let fast = match plan.map_err(|cause| cause.downcast::<ImportError>().map(|known| *known)) {
        Ok(plan) => budgeted(&scop.ctx, budget(options), || lower(&plan))
            .map(|program| Ok(vec![FastVersion { plan, program }])),
        Err(Ok(ImportError::Rejected(why))) => Err(why),
        Err(error) => {
            let cause = error.map_or_else(|cause| cause.to_string(), |cause| cause.to_string());
            module.error(&format!("cannot import {}: {cause}", folder.join(&name).display()));
            Ok(Err("its JSCoP file is refused".to_owned()))
        }
    };
    Some(fast.map(|fast| Decision::new(fast, None)))
}

/// Warns of each file to import that is named after `function`, but after none of its SCoPs. Files of
/// other functions may belong to other modules.
pub(super) fn warn_of_strays(function: Function, regions: &Regions, options: &Options) {
    let Some(folder) = &options.import else { return };
    let name_of = |found: &Detected<_>| match found {
        Detected::Modelled(_, Some(Model { scop, .. })) => Some(jscop::file_name(scop)),
        _ => None,
    };
    let expected = regions.iter().filter_map(name_of).collect_vec();
    let known = match expected.is_empty() {
        true => "the function has none".to_owned(),
        false => format!("expected {}", expected.join(" or ")),
    };
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for name in entries.filter_map(|entry| entry.file_name().into_string().ok()).sorted() {
        if jscop::is_for_function(&name, &function.name()) && !expected.contains(&name) {
            function.warning(&format!("{} matches no SCoP: {known}", folder.join(name).display()));
        }
    }
}

fn export(folder: &Path, name: &str, scop: &Scop) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(folder)?;
    Ok(fs::write(folder.join(name), jscop::export(scop)?)?)
}

fn import(
    folder: &Path,
    name: &str,
    scop: &Scop,
    options: &Options,
) -> Result<Option<CheckedPlan>, Box<dyn Error>> {
    let file = match File::open(folder.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && folder.is_dir() => {
            return Ok(None);
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err("the folder does not exist".into());
        }
        opened => opened?,
    };
    let mut bytes = vec![];
    if file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE_BYTES {
        return Err(ImportError::TooLarge.into());
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    scop.ctx.renew(budget(options));
    let plan = jscop::import(scop, &text);
    let failed = scop.ctx.failed();
    scop.ctx.renew(0);
    Ok(Some(plan.and_then(|plan| if failed { Err(crate::isl::Error.into()) } else { Ok(plan) })?))
}
