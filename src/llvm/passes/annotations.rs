//! Options in the source, for one function: `[[clang::annotate("scoptile: parallel; tile-sizes=32")]]`.

use crate::llvm::bindings::Module;
use scoptile_formats::options::Options;
use std::collections::BTreeMap;
use std::path::Path;

const PREFIX: &str = "scoptile:";

/// The options of each annotated function, by its symbol: those of the build, and then its own. A bad annotation
/// is reported as a compiler error.
pub fn annotated_functions(module: Module, options: &Options) -> BTreeMap<String, Options> {
    let mut found = BTreeMap::<String, Options>::new();
    for annotation in module.annotations() {
        let Some(list) = annotation.text.trim_start().strip_prefix(PREFIX) else { continue };
        let place = format!("{}:{}", annotation.file, annotation.line);
        let Some(function) = annotation.function else {
            module.error(&format!("{place}: only a function can have options"));
            continue;
        };
        let own = found.entry(function.name()).or_insert_with(|| options.clone());
        let folder = Path::new(&annotation.file).parent().unwrap_or(Path::new(""));
        if let Err(error) = own.apply_annotation(list, folder) {
            module.error(&format!("{place}: {error}"));
        }
    }
    for function in module.functions().into_iter().filter(|_| !found.is_empty()).collect::<Vec<_>>()
    {
        let name = function.name();
        if let Some((_, outer)) = found.iter().find(|(outer, _)| is_written_inside(&name, outer)) {
            let inherited = outer.clone();
            found.entry(name).or_insert(inherited);
        }
    }
    found
}

/// Whether `inner` is the symbol of an OpenMP region, a lambda or a local class's method in the function `outer`.
fn is_written_inside(inner: &str, outer: &str) -> bool {
    let encoded =
        outer.strip_prefix("_Z").map_or_else(|| format!("{}{outer}", outer.len()), str::to_owned);
    inner.starts_with(&format!("{outer}.omp_outlined"))
        || inner.starts_with(&format!("_ZZ{encoded}E"))
}
