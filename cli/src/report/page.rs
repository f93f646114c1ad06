//! The page itself. maud escapes every value, so source text, paths and symbols stay text.

use std::fs;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use scoptile_formats::record::{ModuleRecord, NestRecord, Outcome};

use super::{excerpt, picture};
use crate::explain::shown_path;
use crate::tally::{Tally, counted, steps, verdict};

pub fn page(modules: &[ModuleRecord]) -> Markup {
    let mut nests = Vec::new();
    for module in modules {
        let is_stale = module.is_stale();
        nests.extend(module.nests.iter().map(|record| Nest { module, record, is_stale }));
    }
    let tally: Tally = nests.iter().map(|nest| nest.record).collect();
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "scoptile report" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { "scoptile report" }
                p { (counted(modules.len(), "file")) ", " (tally.to_string()) "." }
                @for module in modules {
                    @if let Some(reason) = &module.inactive {
                        p.notice { (module.module) ": " (reason) }
                    }
                }
                table {
                    thead { tr {
                        @for column in ["Place", "Function", "Verdict", "What was done, or why not"] {
                            th { button { (column) } }
                        }
                    } }
                    tbody { @for (index, nest) in nests.iter().enumerate() { (nest.row(index)) } }
                }
                @for (index, nest) in nests.iter().enumerate() { (nest.section(index)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    }
}

struct Nest<'a> {
    module: &'a ModuleRecord,
    record: &'a NestRecord,
    is_stale: bool,
}

impl Nest<'_> {
    fn place(&self) -> String {
        let path = |file| shown_path(&self.module.resolve(file));
        match &self.record.location {
            Some(at) => format!("{}:{}", path(&at.file), at.line),
            None => path(&self.module.module),
        }
    }

    fn badge(&self) -> Markup {
        let word = verdict(&self.record.outcome);
        html! { span.verdict.(word.replace(' ', "-")) { (word) } }
    }

    fn row(&self, index: usize) -> Markup {
        html! {
            tr {
                td { a href={ "#nest-" (index) } { (self.place()) } }
                td { code { (self.record.function) } }
                td { (self.badge()) }
                td {
                    @match &self.record.outcome {
                        Outcome::Transformed { .. } => (prose(&steps(self.record).join("; "))),
                        Outcome::Left { reason } | Outcome::Rejected { reason, .. } => (prose(reason)),
                    }
                }
            }
        }
    }

    fn section(&self, index: usize) -> Markup {
        let record = self.record;
        html! {
            section id={ "nest-" (index) } {
                h2 { code title=(record.symbol) { (record.function) } " " (self.badge()) }
                p.place { (self.place()) }
                @match &record.outcome {
                    Outcome::Transformed { .. } => (list("What was done", &steps(record))),
                    Outcome::Left { reason } => p { (reason) },
                    Outcome::Rejected { reason, advice, .. } => {
                        p { (prose(reason)) }
                        @if let Some(advice) = advice { p { strong { "What to change: " } (prose(advice)) } }
                    }
                }
                (list("Checked at run time", &record.checks))
                div.panes {
                    div { h3 { "Source" } (self.source()) }
                    @if let Some(loops) = &record.generated {
                        div { h3 { "Generated loops" } pre { (loops) } }
                    }
                }
                @if let Some(space) = &record.picture {
                    h3 { "Iteration space" } (picture::draw(space))
                }
            }
        }
    }

    fn source(&self) -> Markup {
        let Some(start) = &self.record.location else {
            return html! { p.notice { "Compile with -g to see the source here." } };
        };
        let bytes = match fs::read(self.module.resolve(&start.file)) {
            Ok(bytes) => bytes,
            Err(error) => return html! { p.notice { "Cannot read the file: " (error) } },
        };
        let obstacle = match &self.record.outcome {
            Outcome::Rejected { at: Some(at), .. } if at.file == start.file => Some(at.line),
            _ => None,
        };
        html! {
            @if self.is_stale { p.notice { "The file has changed since it was compiled." } }
            pre {
                @for (number, line) in excerpt::nest_lines(&String::from_utf8_lossy(&bytes), start.line) {
                    span.line.obstacle[obstacle == Some(number)] data-number=(number) { (line) "\n" }
                }
            }
        }
    }
}

/// Messages put names between backticks.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 0 { (part) } @else { code { (part) } }
        }
    }
}

fn list(heading: &str, items: &[String]) -> Markup {
    html! {
        @if !items.is_empty() {
            h3 { (heading) }
            ul { @for item in items { li { (prose(item)) } } }
        }
    }
}
