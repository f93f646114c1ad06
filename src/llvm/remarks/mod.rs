//! Tells the user what became of each nest, in remarks and in the record.

use crate::llvm::bindings::{Function, Metadata, Module, RemarkKind};
use crate::scop::Rejection;
use itertools::Itertools;
use scoptile_formats::profile::Candidate;
use scoptile_formats::record::{Location, NestRecord, Outcome, Picture, Shape};

/// What became of one nest.
pub struct Verdict {
    /// The debug location of the nest.
    pub at: Metadata,
    pub outcome: Outcome,
    /// The other nests of its region.
    pub together_with: Vec<Location>,
    /// The candidates that were weighed, with their costs.
    pub analysis: Option<String>,
    pub checks: Vec<String>,
    pub generated: Option<String>,
    pub picture: Option<Picture>,
    pub shape: Option<Shape>,
    pub candidates: Vec<Candidate>,
}

/// LLVM attaches every remark to a function with a body, so this takes the module's first.
pub fn remark_on_module(module: Module, text: &str) {
    log::debug!("{text}");
    if let Some(first) = module.functions().into_iter().find(|function| !function.is_declaration())
    {
        first.remark(RemarkKind::Missed, c"Script", None, text);
    }
}

impl Verdict {
    pub fn new(at: Metadata, outcome: Outcome) -> Self {
        Verdict {
            at,
            outcome,
            together_with: vec![],
            analysis: None,
            checks: vec![],
            generated: None,
            picture: None,
            shape: None,
            candidates: vec![],
        }
    }

    pub fn rejected(at: Metadata, why: &Rejection) -> Self {
        let (kind, advice) = (why.reason.name().to_owned(), why.advice().map(str::to_owned));
        Verdict::new(
            at,
            Outcome::Rejected {
                kind,
                reason: why.reason.to_string(),
                advice,
                at: why.location.clone(),
            },
        )
    }

    /// Emits the remarks, and returns the entry for the record.
    pub fn announce(self, function: Function) -> NestRecord {
        let remark = |kind: RemarkKind, name: &'static std::ffi::CStr, text: &str| {
            log::debug!("{}: {text}", function.name());
            function.remark(kind, name, Some(self.at), text);
        };
        self.analysis.iter().for_each(|text| remark(RemarkKind::Analysis, c"Candidates", text));
        match &self.outcome {
            Outcome::Transformed { steps } => remark(
                RemarkKind::Passed,
                c"Transformed",
                &format!("loop nest transformed: {}", steps.iter().format("; ")),
            ),
            Outcome::Left { reason } => {
                remark(RemarkKind::Missed, c"Left", &format!("loop nest left as it is: {reason}"))
            }
            Outcome::Rejected { kind, reason, advice, at } => {
                let line = at.as_ref().map(|at| format!(" (line {})", at.line)).unwrap_or_default();
                let advice =
                    advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default();
                remark(
                    RemarkKind::Missed,
                    c"Rejected",
                    &format!("loop nest not optimised: {reason}{line}{advice} [{kind}]"),
                );
            }
        }
        let Verdict {
            at,
            outcome,
            together_with,
            checks,
            generated,
            picture,
            shape,
            candidates,
            ..
        } = self;
        NestRecord {
            function: function.source_name(),
            symbol: function.name(),
            location: at.location(),
            outcome,
            together_with,
            checks,
            generated,
            picture,
            shape,
            candidates,
        }
    }
}
