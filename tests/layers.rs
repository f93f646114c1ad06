//! Fails on any path in the source that leads from one layer to a later one.

use itertools::Itertools;
use std::fs;
use std::path::{Path, PathBuf};

/// Each module may use only those before it. A module that is not listed counts as its parent.
const LAYERS: &[&str] = &[
    "isl",
    "scev",
    "scop",
    "analysis",
    "target",
    "transform",
    "check",
    "optimize",
    "ast",
    "script",
    "jscop",
    "llvm::bindings",
    "llvm::host",
    "llvm::classify",
    "llvm::canonical",
    "llvm::detect",
    "llvm::preserve",
    "llvm::extract",
    "llvm::emit",
    "llvm::budget",
    "llvm::remarks",
    "llvm::driver::helpers",
    "llvm::driver::owners",
    "llvm::driver::profiled",
    "llvm::driver::model",
    "llvm::driver::dispatch",
    "llvm::driver::decide",
    "llvm::driver::tuned",
    "llvm::driver::sample",
    "llvm::driver::variants",
    "llvm::driver::agenda",
    "llvm::driver::jscop_files",
    "llvm::driver::verdicts",
    "llvm::driver::install",
    "llvm::driver::select",
    "llvm::driver::assignments",
    "llvm::driver::scripted",
    "llvm::driver::graphs",
    "llvm::driver::printers",
    "llvm::driver",
    "llvm::passes::annotations",
    "llvm::passes::eligibility",
    "llvm::passes::session",
    "llvm::passes::entry",
    "llvm::passes",
    "llvm::api",
    "llvm::c_api",
    "llvm",
    "llvm::oracle",
];

/// The position of the innermost listed module that holds `path`.
fn layer(path: &str) -> Option<usize> {
    let holds = |module: &&&str| path == **module || path.starts_with(&format!("{module}::"));
    let innermost = LAYERS.iter().filter(holds).max_by_key(|module| module.len())?;
    LAYERS.iter().position(|module| module == innermost)
}

/// Reads one path or `use` tree from the start of `text`, adds its leaves to `found`, and returns the rest.
fn read_tree<'t>(text: &'t str, prefix: &[String], found: &mut Vec<Vec<String>>) -> &'t str {
    let mut rest = text.trim_start();
    if let Some(group) = rest.strip_prefix('{') {
        rest = group;
        while !rest.trim_start().starts_with('}') {
            rest = read_tree(rest, prefix, found);
            rest =
                rest[rest.find([',', '}']).expect("a group is closed")..].trim_start_matches(',');
        }
        return &rest.trim_start()[1..];
    }
    let end =
        rest.find(|letter: char| !letter.is_alphanumeric() && letter != '_').unwrap_or(rest.len());
    let path = match &rest[..end] {
        "crate" => vec![],
        "super" => prefix[..prefix.len().saturating_sub(1)].to_vec(),
        "self" | "" => prefix.to_vec(),
        name => [prefix, &[name.to_owned()]].concat(),
    };
    match rest[end..].strip_prefix("::") {
        Some(below) => read_tree(below, &path, found),
        None => {
            found.push(path);
            &rest[end..]
        }
    }
}

/// The paths in the source of `module` that lead to a later layer, or out of every layer.
fn violations(module: &str, source: &str) -> Vec<String> {
    let own = layer(module).unwrap_or_else(|| panic!("`{module}` is in no layer"));
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//")).join("\n");
    // A visibility names a module, but uses nothing of it.
    let code = code.replace("pub(in crate::", "pub(in ");
    let tests_start = code.find("mod tests {").unwrap_or(code.len());
    let mut found = vec![];
    for (at, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if !code[..at]
            .ends_with(|letter: char| letter == ':' || letter == '_' || letter.is_alphanumeric())
        {
            let inline = (at > tests_start).then_some("tests");
            let here = module.split("::").chain(inline).map(str::to_owned).collect_vec();
            read_tree(&code[at..], &here, &mut found);
        }
    }
    let paths = found.iter().map(|path| path.join("::"));
    paths.filter(|path| layer(path).is_none_or(|used| used > own)).collect()
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

#[test]
fn imports_go_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = vec![];
    for file in files_below(&root) {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(stem) = name.strip_suffix(".rs").filter(|stem| *stem != "lib") else { continue };
        let module = stem.trim_end_matches("/mod").replace('/', "::");
        let paths = violations(&module, &fs::read_to_string(&file).unwrap());
        faults.extend(paths.iter().map(|path| format!("src/{name} uses {path}")));
    }
    assert!(faults.is_empty(), "against the order of the layers:\n{}", faults.join("\n"));
}

#[test]
fn every_spelling_of_a_path_is_seen() {
    let in_scop = |source| violations("scop::print", source);
    assert_eq!(in_scop("use crate::analysis::dependences;"), ["analysis::dependences"]);
    assert_eq!(in_scop("use crate::{isl::{self, Set}, ast::Tree as T};"), ["ast::Tree"]);
    assert_eq!(
        in_scop("let plan = super::super::transform::Plan::new(scop);"),
        ["transform::Plan::new"]
    );
    assert_eq!(
        violations("llvm::emit::guard", "use crate::llvm::driver::Model;"),
        ["llvm::driver::Model"]
    );
    assert!(
        in_scop("/// See [`crate::ast`].\nuse super::{Scop, body::Op};\nuse crate::isl::*;")
            .is_empty()
    );
}
