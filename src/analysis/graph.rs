//! Draws the dependences between statements, in the language of Graphviz.
//!
//! Each SCoP and each loop is a box around its statements. An edge names its kind and its array, and has the
//! distance in each loop that its two statements share.

use super::{
    Dependence, DependenceKind, Parallelism, dependences, direct_dependences, parallelism,
};
use crate::isl::{self, Dim};
use crate::scop::{LoopId, Scop, StatementId};
use itertools::Itertools;

/// A whole graph, from what [`scop_graph`] and [`note_graph`] have returned.
pub fn function_graph(title: &str, parts: &[String]) -> String {
    let style = "node [shape=box, style=rounded];\nedge [fontsize=10];\nlabelloc=t;";
    format!("digraph scops {{\n{style}\nlabel={};\n{}}}\n", label(&[title]), parts.concat())
}

/// A node that only holds a text. Each part of a graph needs a `number` of its own.
pub fn note_graph(number: usize, text: &str) -> String {
    format!("note{number} [shape=note, style=solid, label={}];\n", label(&[text]))
}

pub fn scop_graph(number: usize, scop: &Scop) -> isl::Result<String> {
    let drawing = Drawing { number, scop, all_pairs: dependences(scop)? };
    let title = label(&[&format!("%{}---%{}", scop.region.0, scop.region.1)]);
    let mut text =
        format!("subgraph cluster{number} {{\nlabel={title};\n{}}}\n", drawing.inside(None)?);
    for dependence in direct_dependences(scop)? {
        text += &drawing.edge(&dependence)?;
    }
    Ok(text)
}

struct Drawing<'a> {
    number: usize,
    scop: &'a Scop,
    all_pairs: Vec<Dependence>,
}

impl Drawing<'_> {
    fn node(&self, id: StatementId) -> String {
        format!("s{}_{}", self.number, id.0)
    }

    /// The statements and the loops directly inside a loop, or in the SCoP itself.
    fn inside(&self, around: Option<LoopId>) -> isl::Result<String> {
        let (scop, mut text) = (self.scop, String::new());
        for id in scop.statement_ids().filter(|id| scop[*id].loops.last().copied() == around) {
            let written = scop[id]
                .write()
                .map(|write| format!("writes {}", scop[write.array].name_for_report()));
            let line = scop[id].location.as_ref().map(|at| format!("line {}", at.line));
            let details = line.into_iter().chain(written).join(": ");
            text += &format!("{} [label={}];\n", self.node(id), label(&[&scop[id].name, &details]));
        }
        for id in scop.loop_ids().filter(|id| scop[*id].parent == around) {
            let is_parallel = parallelism(scop, &self.all_pairs, id)? == Parallelism::default();
            let title = format!(
                "{} {}",
                if is_parallel { "parallel loop" } else { "loop" },
                scop[id].name_for_report()
            );
            let (name, body) = (format!("cluster{}_{}", self.number, id.0), self.inside(Some(id))?);
            text += &format!("subgraph {name} {{\nlabel={};\n{body}}}\n", label(&[&title]));
        }
        Ok(text)
    }

    fn edge(&self, dependence: &Dependence) -> isl::Result<String> {
        let (kind, style) = match dependence.kind {
            DependenceKind::ReadAfterWrite => ("RAW", "solid"),
            DependenceKind::WriteAfterRead => ("WAR", "dashed"),
            DependenceKind::WriteAfterWrite => ("WAW", "dotted"),
            DependenceKind::Reduction => ("reduction", "bold"),
        };
        let mut text = format!("{kind} {}", self.scop[dependence.array].name_for_report());
        let distances = self.distances(dependence)?;
        if !distances.is_empty() {
            text += &format!(" ({})", distances.join(", "));
        }
        let (source, sink) = (self.node(dependence.source), self.node(dependence.sink));
        Ok(format!("{source} -> {sink} [style={style}, label={}];\n", label(&[&text])))
    }

    /// For each shared loop, the sink's counter less the source's: a number, or the signs that it may have.
    fn distances(&self, dependence: &Dependence) -> isl::Result<Vec<String>> {
        let (source, sink) = (&self.scop[dependence.source], &self.scop[dependence.sink]);
        let shared = source.shared_depth(sink);
        let mut pairs = dependence.pairs.intersect_params(&self.scop.context);
        for (end, depth) in [(Dim::In, source.depth()), (Dim::Out, sink.depth())] {
            pairs = pairs.project_out(end, shared, depth - shared).reset_tuple_id(end);
        }
        let deltas = pairs.deltas().project_out_all_params();
        let distance = |depth: usize| {
            let least = deltas.dim_min_val(depth).to_i64()?.unwrap_or(i64::MIN);
            let most = deltas.dim_max_val(depth).to_i64()?.unwrap_or(i64::MAX);
            let signs = match (least, most) {
                _ if least == most => return Ok(least.to_string()),
                (1.., _) => "+",
                (0, _) => "0+",
                (_, ..0) => "-",
                (_, 0) => "0-",
                _ => "*",
            };
            Ok(signs.to_owned())
        };
        (0..shared).map(distance).collect()
    }
}

/// Lines as a quoted label. Graphviz would act on a quote, a backslash or an entity in a user's name.
fn label(lines: &[&str]) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '&' => "&amp;".to_owned(),
        _ if letter.is_control() => char::REPLACEMENT_CHARACTER.to_string(),
        _ => letter.to_string(),
    };
    format!("\"{}\"", lines.iter().map(|line| line.chars().map(escape).join("")).join("\\n"))
}
