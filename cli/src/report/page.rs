//! The page itself. maud escapes every value, so source text, paths and symbols stay text.

use std::fs;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use scoptile_formats::profile::Profile;
use scoptile_formats::record::{ModuleRecord, Outcome};

use super::entries::{Entry, entries};
use super::{excerpt, picture};
use crate::explain::abridged;
use crate::tally::{Tally, counted, steps, verdict};

pub fn page(modules: &[ModuleRecord], profile: Option<&Profile>) -> Markup {
    let nests = entries(modules, profile);
    let minor = nests.iter().filter(|nest| nest.is_minor).count();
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
                p.filter {
                    input #words type="search" placeholder="Filter by place, function or reason" aria-label="Filter";
                    select #verdict aria-label="Verdict" {
                        option value="" { "any verdict" }
                        @for word in ["optimised", "left alone", "not optimised"] { option { (word) } }
                    }
                    label hidden[minor == 0] {
                        input #minor type="checkbox" checked[minor == nests.len()];
                        " also show single loops and drivers (" (minor) ")"
                    }
                    output #shown {}
                }
                table {
                    thead { tr {
                        @if profile.is_some() {
                            @for column in ["Time", "Fast runs", "Original runs"] { th.number { button { (column) } } }
                        }
                        @for column in ["Place", "Function", "Verdict", "What was done, or why not"] {
                            th { button { (column) } }
                        }
                    } }
                    tbody { @for (index, nest) in nests.iter().enumerate() { (nest.row(index, profile.is_some())) } }
                }
                @for (index, nest) in nests.iter().enumerate() { (nest.section(index)) }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    }
}

impl Entry<'_> {
    fn badge(&self) -> Markup {
        let word = verdict(&self.record.outcome);
        html! { span.verdict.(word.replace(' ', "-")) { (word) } }
    }

    fn row(&self, index: usize, has_profile: bool) -> Markup {
        html! {
            tr.minor[self.is_minor] {
                @if has_profile {
                    td.number data-value=(self.share()) {
                        @if self.profiled.is_some() { (format!("{:.1}%", 100.0 * self.share())) }
                    }
                    @let runs = self.profiled.map_or([0, 0], |nest| [nest.fast, nest.original]);
                    @for count in runs {
                        td.number data-value=(count) { @if runs != [0, 0] { (count) } }
                    }
                }
                td { a href={ "#nest-" (index) } { (self.place) } }
                td { code title=(self.record.function) { (abridged(&self.record.function)) } }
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
                p.place { (self.place) }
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
