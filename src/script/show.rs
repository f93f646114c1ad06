//! What `print_code`, `print_dep` and `print_space` print. The nest need not be legal.

use super::levels::{Fragment, Role, ScriptedNest, Shape, runs};
use super::run::Run;
use crate::analysis::DependenceKind;
use crate::isl::{self, AstExpr, AstNode, Dim, PwAff, Schedule, Set};
use itertools::Itertools;
use std::collections::BTreeMap;

pub(super) fn title(piece: &Fragment) -> String {
    match (piece.number, piece.role) {
        (None, _) => "a statement outside the selected nests".to_owned(),
        (Some(number), Role::Scalar) => format!("a scalar for statement {number}"),
        (Some(number), _) => format!("statement {number}"),
    }
}

pub(super) fn kind(kind: DependenceKind) -> &'static str {
    match kind {
        DependenceKind::ReadAfterWrite => "read after write",
        DependenceKind::WriteAfterRead => "write after read",
        DependenceKind::WriteAfterWrite => "write after write",
        DependenceKind::Reduction => "reduction",
    }
}

fn label(nest: &ScriptedNest, piece: &Fragment) -> String {
    let number = piece.number.unwrap_or_default();
    match nest.scop()[piece.statement].write().filter(|_| piece.role == Role::Scalar) {
        Some(write) => format!("s{number}.{}", nest.scop()[write.array].source_name),
        None => format!("s{number}"),
    }
}

fn selected(nest: &ScriptedNest) -> impl Iterator<Item = &Fragment> + Clone {
    nest.pieces().iter().filter(|piece| piece.number.is_some() && piece.datacopy().is_none())
}

/// A line of code. Its points are an instance's counters, and then the values that it shows.
struct Leaf {
    name: String,
    points: Set,
    /// For each loop around it.
    indices: Vec<PwAff>,
    hidden: usize,
    call: String,
    remark: String,
}

struct Code<'a> {
    run: &'a Run<'a>,
    nest: &'a ScriptedNest,
    leaves: Vec<Leaf>,
    lines: Vec<String>,
}

pub(super) fn code(run: &Run<'_>, nest: &ScriptedNest) -> isl::Result<String> {
    let mut code = Code { run, nest, leaves: vec![], lines: vec![] };
    if let Some(schedule) = code.schedule(&selected(nest).collect_vec(), 0, 0)? {
        let scop = nest.scop();
        code.print(&scop.ctx.without_scaling(|| scop.context.ast_build().loops(&schedule))?, 0);
    }
    Ok(code.lines.iter().map(|line| format!("{line}\n")).join(""))
}

impl Code<'_> {
    fn leaf(
        &mut self,
        instances: &Set,
        shown: &[PwAff],
        indices: Vec<PwAff>,
        call: String,
        remark: String,
    ) -> isl::Result<Schedule> {
        let (name, hidden) = (format!("leaf{}", self.leaves.len()), instances.dim(Dim::Out)?);
        let id = self.nest.scop().ctx.id(&name);
        let points = instances.map_by(shown).wrap().flatten().set_tuple_id(&id);
        let indices = indices
            .iter()
            .map(|index| index.add_dims(Dim::In, shown.len()).set_tuple_id(Dim::In, &id))
            .collect();
        self.leaves.push(Leaf { name, points, indices, hidden, call, remark });
        Ok(self.leaves[self.leaves.len() - 1].points.to_union().unordered())
    }

    fn schedule(
        &mut self,
        pieces: &[&Fragment],
        depth: usize,
        copied: usize,
    ) -> isl::Result<Option<Schedule>> {
        let mut parts = vec![];
        for (run, shape) in runs(pieces, depth, copied) {
            match shape {
                Shape::Statement => parts.push(self.statement(run[0])?),
                Shape::Datacopy(copy) => {
                    parts.extend(self.copying(Role::Fill(copy), run, depth)?);
                    parts.extend(self.schedule(run, depth, copy + 1)?);
                    parts.extend(self.copying(Role::Drain(copy), run, depth)?);
                }
                Shape::Loop | Shape::Unrolled => {
                    let first = self.leaves.len();
                    let body = self.schedule(run, depth + 1, 0)?;
                    let index = self.leaves[first..]
                        .iter()
                        .map(|leaf| leaf.indices[depth].to_union())
                        .reduce(|all, more| all.union_add(&more));
                    parts.extend(body.zip(index).map(|(body, index)| {
                        if shape == Shape::Loop {
                            body.inside_loop(&index, true)
                        } else {
                            body.unrolled_over(&index)
                        }
                    }));
                }
            }
        }
        Ok(parts.into_iter().reduce(|earlier, later| earlier.then(&later)))
    }

    fn statement(&mut self, piece: &Fragment) -> isl::Result<Schedule> {
        let line = self.nest.scop()[piece.statement]
            .location
            .as_ref()
            .map(|at| format!("line {}, ", at.line))
            .unwrap_or_default();
        let indices = piece
            .values(piece.depth())
            .chain(piece.jams.iter().map(|(_, copy)| &copy.exact))
            .cloned()
            .collect();
        self.leaf(
            &piece.instances,
            &piece.indices,
            indices,
            label(self.nest, piece),
            format!("{line}depth {}", piece.depth()),
        )
    }

    /// The line for a datacopy's statements, beside the loop that holds `users`.
    fn copying(
        &mut self,
        role: Role,
        users: &[&Fragment],
        depth: usize,
    ) -> isl::Result<Option<Schedule>> {
        let own = self.nest.pieces().iter().filter(|piece| piece.role == role).collect_vec();
        let Some(copy) = own.first().and_then(|piece| piece.datacopy()) else { return Ok(None) };
        let around = users
            .iter()
            .map(|piece| piece.instances.map_by(piece.values(depth)).range())
            .reduce(|all, more| all.union(&more));
        let around = around.ok_or(isl::Error)?.coalesce();
        let array = &self.nest.scop()[self.nest.datacopies()[copy].array].source_name;
        let remark = format!(
            "copies {array} {}, depth {}",
            if role == Role::Fill(copy) { "in" } else { "back" },
            own[0].depth()
        );
        let call =
            own.iter().map(|piece| format!("s{}", piece.number.unwrap_or_default())).join("(); ");
        self.leaf(
            &around,
            &[],
            (0..depth).map(|at| around.space().variable(at)).collect(),
            call,
            remark,
        )
        .map(Some)
    }

    fn expr(&self, expr: &AstExpr) -> AstExpr {
        // isl names a loop `c` and its depth, and no parameter has such a name.
        let level =
            |name: &str| Some(format!("L{}", name.strip_prefix('c')?.parse::<usize>().ok()? + 1));
        expr.substituted(&|name| {
            Some(AstExpr::Name(level(name).unwrap_or_else(|| self.run.shown_name(name))))
        })
    }

    fn line(&mut self, indent: usize, text: String) {
        self.lines.push("  ".repeat(indent) + &text);
    }

    fn nested(&mut self, head: String, body: &AstNode, indent: usize) {
        let braces = matches!(body, AstNode::Block(_) | AstNode::If { otherwise: Some(_), .. });
        self.line(indent, head + if braces { " {" } else { "" });
        self.print(body, indent + 1);
        if braces {
            self.line(indent, "}".to_owned());
        }
    }

    fn print(&mut self, node: &AstNode, indent: usize) {
        match node {
            AstNode::Block(all) => all.iter().for_each(|each| self.print(each, indent)),
            AstNode::For { iterator, first, test, step, body } => {
                let index = self.expr(&AstExpr::Name(iterator.clone()));
                self.nested(
                    format!(
                        "for ({index} = {}; {}; {index} += {step})",
                        self.expr(first),
                        self.expr(test)
                    ),
                    body,
                    indent,
                );
            }
            AstNode::If { condition, then, otherwise } => {
                self.nested(format!("if ({})", self.expr(condition)), then, indent);
                otherwise
                    .iter()
                    .for_each(|otherwise| self.nested("else".to_owned(), otherwise, indent));
            }
            AstNode::Call { name, arguments } => {
                let Some(leaf) = self.leaves.iter().find(|leaf| leaf.name == *name) else { return };
                let shown =
                    arguments[leaf.hidden..].iter().map(|argument| self.expr(argument)).join(", ");
                self.line(indent, format!("{}({shown});  // {}", leaf.call, leaf.remark));
            }
        }
    }
}

/// One line for each pair of statements, array, kind and level that carries it, with the distance at each shared level.
pub(super) fn dependences(_: &Run<'_>, nest: &ScriptedNest) -> isl::Result<String> {
    let mut lines = BTreeMap::<String, Vec<String>>::new();
    for dependence in nest.start().dependences() {
        let pieces = |statement| selected(nest).filter(move |piece| piece.statement == statement);
        for (source, sink) in pieces(dependence.source).cartesian_product(pieces(dependence.sink)) {
            let shared =
                (1..=source.depth()).take_while(|level| source.shares(sink, *level)).count();
            let [from, to] = [source, sink].map(|piece| {
                piece.instances.intersect_params(&nest.scop().context).map_by(piece.values(shared))
            });
            let mut rest = dependence
                .pairs
                .apply_domain(&from)
                .apply_range(&to)
                .deltas()
                .project_out_all_params();
            let mut groups = vec![];
            for at in 0..shared {
                groups.extend([
                    rest.lower_bound(Dim::Out, at, 1),
                    rest.upper_bound(Dim::Out, at, -1),
                ]);
                rest = rest.fix(Dim::Out, at, 0);
            }
            let array = &nest.scop()[dependence.array].source_name;
            let head = format!(
                "{} -> {}, {} on {array}",
                label(nest, source),
                label(nest, sink),
                kind(dependence.kind)
            );
            for group in groups.into_iter().chain([rest]) {
                if !group.is_empty()? {
                    let distances = (0..shared)
                        .map(|at| distance(&group, at))
                        .collect::<isl::Result<Vec<_>>>()?;
                    lines
                        .entry(head.clone())
                        .or_default()
                        .push(format!("({})", distances.join(", ")));
                }
            }
        }
    }
    Ok(lines
        .iter()
        .map(|(head, vectors)| format!("{head}: {}\n", vectors.iter().unique().format(" ")))
        .join(""))
}

fn distance(distances: &Set, at: usize) -> isl::Result<String> {
    Ok(match (distances.dim_min_val(at).to_i64()?, distances.dim_max_val(at).to_i64()?) {
        (Some(least), Some(most)) if least == most => least.to_string(),
        (Some(1..), _) => "+".to_owned(),
        (Some(0), _) => "0+".to_owned(),
        (_, Some(..0)) => "-".to_owned(),
        (_, Some(0)) => "0-".to_owned(),
        _ => "*".to_owned(),
    })
}

/// For each statement, the values that the indices of its levels take.
pub(super) fn spaces(run: &Run<'_>, nest: &ScriptedNest) -> isl::Result<String> {
    let line = |piece: &Fragment| {
        let mut points = piece
            .instances
            .map_by(piece.values(piece.depth()))
            .range()
            .coalesce()
            .drop_unused_params();
        for at in 0..points.dim(Dim::Param)? {
            points = points.with_name(
                Dim::Param,
                at,
                &run.shown_name(&points.dim_name(Dim::Param, at)?),
            );
        }
        let points = (0..piece.depth())
            .fold(points, |points, at| points.with_name(Dim::Out, at, &format!("L{}", at + 1)));
        Ok(format!("{}: {points}\n", label(nest, piece)))
    };
    selected(nest).map(line).collect()
}
