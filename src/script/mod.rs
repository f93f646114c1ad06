//! Transformation scripts, in the language of the CHiLL compiler without Python's control flow.
//!
//! ```text
//! procedure('mm'); loop(0)    # The first nest of the function `mm`.
//! known('n > 0')
//! permute([1, 3, 2])
//! tile(0, 2, 32)
//! ```
//!
//! | Module | Job |
//! | --- | --- |
//! | `syntax`, `condition` | Parse the text, and the conditions in its strings |
//! | `values`, `arguments`, `calls` | Evaluate the arguments, and turn calls into [`Section`]s of steps |
//! | `names`, `references` | Find the parameters, arrays and accesses that a call names |
//! | `levels` | Transform a nest by one step |
//! | `steps`, `run` | Apply a section to a SCoP, and have the result checked |
//! | `blame`, `numbering`, `show` | Explain an illegal script, warn of an ambiguous one, and print the nest |

mod arguments;
mod blame;
mod calls;
mod condition;
mod levels;
mod names;
mod numbering;
mod references;
mod run;
mod show;
mod steps;
mod syntax;
mod values;

pub use numbering::Assignment;
pub use run::{Outcome, Surroundings};
pub use syntax::Spanned;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;
use std::io::Read;
use std::ops::{Range, RangeInclusive};
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;

/// What is wrong with a script, and where in its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub span: Range<usize>,
    pub message: String,
}

impl Fault {
    pub fn new(span: Range<usize>, message: impl ToString) -> Self {
        Fault { span, message: message.to_string() }
    }
}

/// The calls for one choice of function and nests.
#[derive(Clone, Debug)]
pub struct Section {
    pub function: Spanned<String>,
    pub nests: Spanned<RangeInclusive<usize>>,
    known: Vec<Spanned<condition::Expr>>,
    steps: Vec<Spanned<calls::Step>>,
}

#[derive(Debug)]
pub struct Script {
    file: String,
    text: String,
    pub sections: Vec<Section>,
}

impl Script {
    /// The error is a complete message for the user.
    pub fn read(path: &Path) -> Result<Script, String> {
        let (file, mut bytes) = (path.display().to_string(), vec![]);
        let read = std::fs::File::open(path)
            .and_then(|opened| opened.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        match read.map_err(|error| format!("cannot read the script {file}: {error}"))? as u64 {
            ..=MAX_BYTES => Script::parse(&file, &encoding_rs::UTF_8.decode(&bytes).0),
            _ => Err(format!("{file}:1: the script is larger than {} MiB", MAX_BYTES >> 20)),
        }
    }

    pub fn parse(file: &str, text: &str) -> Result<Script, String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let script = Script { file: file.to_owned(), text, sections: vec![] };
        match syntax::parse(&script.text).and_then(|lines| calls::sections(&lines)) {
            Ok(sections) => Ok(Script { sections, ..script }),
            Err(fault) => Err(script.describe(&fault)),
        }
    }

    /// A warning for a script that can have no effect.
    pub fn why_idle(&self) -> Option<String> {
        let message = "the script has no procedure('name'), so it transforms nothing";
        self.sections.is_empty().then(|| format!("{}: {message}", self.file))
    }

    /// Where `span` starts, as `FILE:LINE`.
    pub fn place(&self, span: &Range<usize>) -> String {
        format!("{}:{}", self.file, self.text[..span.start].matches('\n').count() + 1)
    }

    /// The message, then the line with carets under the fault.
    pub fn describe(&self, fault: &Fault) -> String {
        let snippet = Snippet::source(&self.text)
            .annotation(AnnotationKind::Primary.span(fault.span.clone()));
        let excerpt = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        format!("{}: {}\n{excerpt}", self.place(&fault.span), fault.message)
    }

    /// A call as it was written, on one line.
    fn quote(&self, span: &Range<usize>) -> String {
        let lines =
            self.text[span.clone()].lines().map(|line| line.split('#').next().unwrap_or(line));
        lines.flat_map(str::split_whitespace).join(" ")
    }
}

impl Section {
    /// Whether the section names this function: by its symbol, its demangled name, or its name in
    /// the source with any number of the scopes around it.
    pub fn is_for(&self, symbol: &str, demangled: &str) -> bool {
        let wanted = self.function.item.as_str();
        // LLVM adds these to its own copies of a function.
        let symbol = [".specialized.", ".llvm.", ".__uniq."]
            .into_iter()
            .fold(symbol, |symbol, mark| symbol.split(mark).next().unwrap_or(symbol));
        let qualified = plain_name(demangled);
        let in_scope = qualified
            .strip_suffix(wanted.trim_end_matches("()"))
            .is_some_and(|scope| scope.is_empty() || scope.ends_with("::"));
        // Fortran folds case, and adds an underscore or the name of the module.
        let folded = wanted.to_lowercase();
        let in_fortran = symbol.strip_suffix('_') == Some(&folded)
            || symbol.starts_with("_Q") && symbol.ends_with(&format!("P{folded}"));
        symbol == wanted
            || demangled == wanted
            || in_scope && !wanted.trim_end_matches("()").is_empty()
            || in_fortran
    }
}

/// A demangled name with its scopes, but without template arguments, parameters and the result's type.
fn plain_name(demangled: &str) -> String {
    let signature = demangled.split(" (.").next().unwrap_or_default();
    // Qualifiers such as `const` follow the parameters, of the function and of one that it is local to.
    let signature = signature.rfind(')').map_or(signature, |end| &signature[..=end]);
    let (mut depth, mut name) = (0usize, String::new());
    for letter in signature.chars() {
        match letter {
            '(' | '<' | '[' => depth += 1,
            ')' | '>' | ']' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 => name.clear(),
            _ if depth == 0 => name.push(letter),
            _ => {}
        }
    }
    name.trim_end_matches("::").to_owned()
}

#[cfg(test)]
mod tests {
    use super::{Script, Surroundings};
    use crate::scop::{LoopId, Scop};

    #[test]
    fn a_script_needs_no_names_from_the_source() {
        let scop = Scop::sample("n", "S: i j: 0 <= i < n and 0 <= j < n: A[i, j] = B[j, i]");
        let surroundings = Surroundings::default();
        let apply = |calls: &str| {
            let script =
                Script::parse("script", &format!("procedure('f'); loop(0)\n{calls}")).unwrap();
            let outcome = script.apply(&script.sections[0], &[LoopId(0)], &scop, &surroundings);
            outcome.result.map(drop).map_err(|fault| script.describe(&fault))
        };
        assert_eq!(apply("known('n > 1'); permute([2, 1])"), Ok(()));
        assert!(apply("datacopy(0, 2, 'C')").unwrap_err().contains("has no array `C`"));
    }

    #[test]
    fn a_procedure_is_found_by_the_name_in_the_source() {
        let selects = |name: &str, demangled: &str| {
            let script = Script::parse("script", &format!("procedure('{name}')")).unwrap();
            script.sections[0].is_for("_Z", demangled)
        };
        for (name, demangled) in [
            ("mul", "Matrix<float>::mul(Matrix<float> const&) const"),
            ("Matrix::mul", "Matrix<std::pair<int, int>>::mul(int)"),
            ("fill", "std::vector<int, std::allocator<int>> fill<int>(int)"),
            ("fill", "(anonymous namespace)::fill(void (*)(int)) (.specialized.1)"),
            ("name", "name[abi:cxx11](int)"),
            ("Blur::operator()", "Blur::operator()(int) const"),
            ("scale", "blas::scale"),
            ("scale", "blas::scale::<f32>"),
        ] {
            assert!(selects(name, demangled), "{name} is {demangled}");
        }
        for (name, demangled) in [
            ("Matrix", "Matrix<float>::mul(int)"),
            ("run", "run(int)::$_0::operator()(int) const"),
            ("mul", "matmul(int)"),
            ("", "f()"),
        ] {
            assert!(!selects(name, demangled), "{name} is not {demangled}");
        }
    }
}
