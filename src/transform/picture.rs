//! A corner of a plan's iteration space, for `scoptile report` to draw.

use super::{Indices, Node, Plan};
use crate::isl::{self, Dim, Map, Set};
use crate::scop::{Scop, StatementId};
use itertools::{Itertools, iproduct};
use scoptile_formats::record::Picture;

/// The value given to every parameter that allows it, and the most points along an axis.
const SIDE: i32 = 12;
/// The longest dependence shown, along either axis.
const REACH: i32 = 3;

/// An index that some loops of the plan run over.
struct Axis<'a> {
    index: &'a Indices,
    /// The size of the strips of the outermost such loop, or 0 if that is a plain loop.
    tile: i64,
}

impl Plan {
    /// The deepest statement's instances, along the first two indices that the plan runs over.
    pub fn picture(&self) -> isl::Result<Option<Picture>> {
        let scop = self.scop();
        let deepest = scop.statement_ids().max_by_key(|id| scop[*id].depth());
        let Some(id) = deepest else { return Ok(None) };
        let axes = axes_around(&self.root, id)?;
        let [rows, columns, ..] = &axes[..] else { return Ok(None) };
        let to_axes = |id: StatementId| -> Option<Map> {
            Some(scop[id].domain.map_by([rows.index.get(&id)?, columns.index.get(&id)?]))
        };
        let Some(placed) = to_axes(id) else { return Ok(None) };
        let sizes = small_sizes(&scop[id].domain.intersect_params(&scop.context))?;
        let points = placed.range().intersect_params(&sizes).project_out_all_params();

        let mut distances = points.space().empty();
        for dependence in self.dependences() {
            if let (Some(from), Some(to)) = (to_axes(dependence.source), to_axes(dependence.sink)) {
                let pairs = dependence.pairs.intersect_params(&sizes);
                let deltas = pairs.apply_domain(&from).apply_range(&to).deltas();
                distances = distances.union(&deltas.project_out_all_params());
            }
        }
        let distances = points_within(&distances, [-REACH; 2], 2 * REACH + 1)?;

        let least = |set: &Set, axis| -> isl::Result<i32> {
            set.dim_min_val(axis).integer()?.try_into().map_err(|_| isl::Error)
        };
        let first_row = least(&points, 0)?;
        let first_rows = points.upper_bound(Dim::Out, 0, first_row.saturating_add(SIDE - 1));
        Ok(Some(Picture {
            axes: [axis_name(scop, id, rows)?, axis_name(scop, id, columns)?],
            points: points_within(&points, [first_row, least(&first_rows, 1)?], SIDE)?,
            dependences: without_transitive(distances),
            tile: [rows.tile, columns.tile],
        }))
    }
}

/// The distinct indices of the loops around a statement's first place in the tree, outermost first.
fn axes_around(root: &Node, id: StatementId) -> isl::Result<Vec<Axis<'_>>> {
    let has_statement =
        |node: &&Node| node.any(&|leaf| matches!(leaf, Node::Statement(found) if *found == id));
    let mut axes: Vec<Axis<'_>> = vec![];
    for node in
        std::iter::successors(Some(root), |node| node.children().into_iter().find(has_statement))
    {
        let Node::Loop(around) = node else { continue };
        let Some(index) = around.index.get(&id) else { continue };
        let same = axes.iter().map(|axis| axis.index[&id].is_equal(index));
        if !same.process_results(|mut same| same.contains(&true))? {
            let tile = around.strip.as_ref().map_or(0, |strip| strip.size);
            axes.push(Axis { index: &around.index, tile });
        }
    }
    Ok(axes)
}

/// Parameters for which the domain is about [`SIDE`] across, as far as it allows that.
fn small_sizes(domain: &Set) -> isl::Result<Set> {
    let sizes = domain.params();
    (0..sizes.dim(Dim::Param)?).try_fold(sizes, |sizes, position| {
        let fixed = sizes.fix(Dim::Param, position, SIDE);
        Ok(if fixed.is_empty()? { sizes } else { fixed })
    })
}

/// The points of a set of two dimensions that lie in the square of `side` from `corner`.
fn points_within(set: &Set, corner: [i32; 2], side: i32) -> isl::Result<Vec<[i64; 2]>> {
    let [rows, columns] = corner.map(|first| first..first.saturating_add(side));
    let mut points = vec![];
    for (row, column) in iproduct!(rows, columns) {
        if !set.fix(Dim::Out, 0, row).fix(Dim::Out, 1, column).is_empty()? {
            points.push([row.into(), column.into()]);
        }
    }
    Ok(points)
}

/// Keeps the distances that point forwards, less those that are the sum of two others. Their arrows
/// would add nothing to the picture.
fn without_transitive(mut distances: Vec<[i64; 2]>) -> Vec<[i64; 2]> {
    distances.retain(|distance| *distance > [0, 0]);
    let sums = iproduct!(&distances, &distances).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
    let sums = sums.collect_vec();
    distances.retain(|distance| !sums.contains(distance));
    distances
}

/// The index in the names of the source's variables, such as `2t + i`.
fn axis_name(scop: &Scop, id: StatementId, axis: &Axis<'_>) -> isl::Result<String> {
    let index = &axis.index[&id];
    let Some(linear) = index.linear_on(&scop[id].domain)? else { return Ok(index.to_string()) };
    let terms = linear.dims.iter().zip(&scop[id].loops).enumerate();
    let mut terms =
        terms.filter(|(_, (factor, _))| **factor != 0).map(|(depth, (factor, loop_id))| {
            let name = scop[*loop_id].index.as_ref().and_then(|index| index.name.clone());
            let name = name.unwrap_or_else(|| format!("i{depth}"));
            match factor {
                1 => name,
                -1 => format!("-{name}"),
                _ => format!("{factor}{name}"),
            }
        });
    Ok(terms.join(" + ").replace("+ -", "- "))
}
