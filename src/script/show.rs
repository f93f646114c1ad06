//! What `print_code`, `print_dep` and `print_space` print. The nest need not be legal.

use super::levels::{Construct, Fragment, Role, ScriptedNest, group_by_construct};
use super::run::Run;
use crate::analysis::DependenceKind;
use crate::isl::{self, AstExpr, AstNode, Dim, PwAff, Schedule, Set};
use crate::transform::Served;
use itertools::Itertools;
use std::collections::BTreeMap;

pub(super) fn title(fragment: &Fragment) -> String {
    match (fragment.number, fragment.role) {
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

/// `s2` for statement 2, and `s2.sum` for the scalar `sum` that goes with it.
fn label(nest: &ScriptedNest, fragment: &Fragment) -> String {
    let number = fragment.number.unwrap_or_default();
    match nest.scop()[fragment.statement].write().filter(|_| fragment.role == Role::Scalar) {
        Some(write) => format!("s{number}.{}", nest.scop()[write.array].source_name),
        None => format!("s{number}"),
    }
}

fn selected(nest: &ScriptedNest) -> impl Iterator<Item = &Fragment> + Clone {
    nest.fragments()
        .iter()
        .filter(|fragment| fragment.number.is_some() && fragment.datacopy().is_none())
}

/// A line of the printed code, as a statement for isl's AST generator.
struct Leaf {
    name: String,
    /// Each point has an instance's counters, and then the values that the line shows as arguments.
    points: Set,
    /// The index of each loop around it.
    indices: Vec<PwAff>,
    /// How many dimensions of a point are counters, which are not printed.
    counters: usize,
    call: String,
    remark: String,
    /// The pragmas on the loops around it, each with the name that isl has for its loop.
    pragmas: Vec<(String, String)>,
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
        let (name, counters) = (format!("leaf{}", self.leaves.len()), instances.dim(Dim::Out)?);
        let id = self.nest.scop().ctx.id(&name);
        let points = instances.map_by(shown).wrap().flatten().set_tuple_id(&id);
        let indices = indices
            .iter()
            .map(|index| index.add_dims(Dim::In, shown.len()).set_tuple_id(Dim::In, &id))
            .collect();
        self.leaves.push(Leaf { name, points, indices, counters, call, remark, pragmas: vec![] });
        Ok(self.leaves[self.leaves.len() - 1].points.to_union().unordered())
    }

    fn schedule(
        &mut self,
        fragments: &[&Fragment],
        depth: usize,
        first_copy: usize,
    ) -> isl::Result<Option<Schedule>> {
        let mut parts = vec![];
        for (group, construct) in group_by_construct(fragments, depth, first_copy) {
            match construct {
                Construct::Statement => parts.push(self.statement(group[0])?),
                Construct::Datacopy(copy) => {
                    parts.extend(self.copy_statement(Role::Fill(copy), group, depth)?);
                    parts.extend(self.schedule(group, depth, copy + 1)?);
                    parts.extend(self.copy_statement(Role::Drain(copy), group, depth)?);
                }
                Construct::Loop | Construct::Unrolled => {
                    let first = self.leaves.len();
                    let body = self.schedule(group, depth + 1, 0)?;
                    for pragma in self.nest.pragmas_on(group[0], depth + 1) {
                        for leaf in &mut self.leaves[first..] {
                            leaf.pragmas.push((format!("c{depth}"), pragma.text.clone()));
                        }
                    }
                    let index = self.leaves[first..]
                        .iter()
                        .map(|leaf| leaf.indices[depth].to_union())
                        .reduce(|so_far, next| so_far.union_add(&next));
                    parts.extend(body.zip(index).map(|(body, index)| {
                        if construct == Construct::Loop {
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

    fn statement(&mut self, fragment: &Fragment) -> isl::Result<Schedule> {
        let line = self.nest.scop()[fragment.statement]
            .location
            .as_ref()
            .map(|location| format!("line {}, ", location.line))
            .unwrap_or_default();
        let indices = fragment
            .values(fragment.depth())
            .chain(fragment.unrollings.iter().map(|(_, copy)| &copy.exact))
            .cloned()
            .collect();
        self.leaf(
            &fragment.instances,
            &fragment.indices,
            indices,
            label(self.nest, fragment),
            format!("{line}depth {}", fragment.depth()),
        )
    }

    /// The line for a datacopy's statements, beside the loop that holds `users`.
    fn copy_statement(
        &mut self,
        role: Role,
        users: &[&Fragment],
        depth: usize,
    ) -> isl::Result<Option<Schedule>> {
        let copying =
            self.nest.fragments().iter().filter(|fragment| fragment.role == role).collect_vec();
        let Some(copy) = copying.first().and_then(|fragment| fragment.datacopy()) else {
            return Ok(None);
        };
        let around = users
            .iter()
            .map(|fragment| fragment.instances.map_by(fragment.values(depth)).range())
            .reduce(|so_far, next| so_far.union(&next));
        let around = around.ok_or(isl::Error)?.coalesce();
        let (scop, datacopy) = (self.nest.scop(), &self.nest.datacopies()[copy]);
        let array = &scop[datacopy.array].source_name;
        let references = match &datacopy.served {
            Served::All => String::new(),
            Served::Only(accesses) => {
                let places = accesses
                    .iter()
                    .filter_map(|(id, access)| self.run.location_of(&scop[*id], *access));
                format!(
                    " for {}",
                    places.map(|at| format!("{}:{}", at.line, at.column)).unique().join(" and ")
                )
            }
        };
        let remark = format!(
            "copies {array} {}{references}, depth {}",
            if role == Role::Fill(copy) { "in" } else { "back" },
            copying[0].depth()
        );
        let call = copying
            .iter()
            .map(|fragment| format!("s{}", fragment.number.unwrap_or_default()))
            .join("(); ");
        self.leaf(
            &around,
            &[],
            (0..depth).map(|outer| around.space().variable(outer)).collect(),
            call,
            remark,
        )
        .map(Some)
    }

    fn expr(&self, expr: &AstExpr) -> AstExpr {
        // isl names the loop at depth 0 `c0`, which a script calls `L1`. No parameter has such a
        // name.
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

    fn first_leaf(&self, node: &AstNode) -> Option<&Leaf> {
        match node {
            AstNode::Block(children) => self.first_leaf(children.first()?),
            AstNode::For { body, .. } | AstNode::If { then: body, .. } => self.first_leaf(body),
            AstNode::Call { name, .. } => self.leaves.iter().find(|leaf| leaf.name == *name),
        }
    }

    fn print(&mut self, node: &AstNode, indent: usize) {
        match node {
            AstNode::Block(children) => children.iter().for_each(|child| self.print(child, indent)),
            AstNode::For { iterator, first, test, step, body } => {
                let pragmas = self.first_leaf(body).map_or(vec![], |leaf| leaf.pragmas.clone());
                for (_, text) in pragmas.iter().filter(|(on_loop, _)| on_loop == iterator) {
                    self.line(indent, format!("#pragma {text}"));
                }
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
            AstNode::Call { arguments, .. } => {
                let Some(leaf) = self.first_leaf(node) else { return };
                let shown = arguments[leaf.counters..]
                    .iter()
                    .map(|argument| self.expr(argument))
                    .join(", ");
                self.line(indent, format!("{}({shown});  // {}", leaf.call, leaf.remark));
            }
        }
    }
}

/// One line for each pair of statements, array and kind of dependence. It lists a distance vector
/// for each level that carries the dependence, as in `s0 -> s0, read after write on A: (1, 0) (0,
/// 1)`.
pub(super) fn dependences(_: &Run<'_>, nest: &ScriptedNest) -> isl::Result<String> {
    let mut lines = BTreeMap::<String, Vec<String>>::new();
    for dependence in nest.start().dependences() {
        let fragments =
            |statement| selected(nest).filter(move |fragment| fragment.statement == statement);
        for (source, sink) in
            fragments(dependence.source).cartesian_product(fragments(dependence.sink))
        {
            let shared =
                (1..=source.depth()).take_while(|level| source.shares(sink, *level)).count();
            let [from, to] = [source, sink].map(|fragment| {
                fragment
                    .instances
                    .intersect_params(&nest.scop().context)
                    .map_by(fragment.values(shared))
            });
            let mut rest = dependence
                .pairs
                .apply_domain(&from)
                .apply_range(&to)
                .deltas()
                .project_out_all_params();
            let mut groups = vec![];
            for depth in 0..shared {
                groups.extend([
                    rest.lower_bound(Dim::Out, depth, 1),
                    rest.upper_bound(Dim::Out, depth, -1),
                ]);
                rest = rest.fix(Dim::Out, depth, 0);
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
                        .map(|depth| distance(&group, depth))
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

/// One entry of a distance vector: the number if it is constant, and otherwise its sign.
fn distance(distances: &Set, depth: usize) -> isl::Result<String> {
    Ok(match (distances.dim_min_val(depth).to_i64()?, distances.dim_max_val(depth).to_i64()?) {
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
    let line = |fragment: &Fragment| {
        let mut points = fragment
            .instances
            .map_by(fragment.values(fragment.depth()))
            .range()
            .coalesce()
            .drop_unused_params();
        for position in 0..points.dim(Dim::Param)? {
            points = points.with_name(
                Dim::Param,
                position,
                &run.shown_name(&points.dim_name(Dim::Param, position)?),
            );
        }
        let points = (0..fragment.depth()).fold(points, |points, position| {
            points.with_name(Dim::Out, position, &format!("L{}", position + 1))
        });
        Ok(format!("{}: {points}\n", label(nest, fragment)))
    };
    selected(nest).map(line).collect()
}
