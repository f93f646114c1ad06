//! Draws an iteration space: a dot per iteration, an arrow per dependence, a box per tile.

use std::collections::BTreeSet;

use maud::{Markup, html};
use scoptile_formats::record::Picture;

/// Iterations farther than this from the first, along either axis, are left out.
const MOST_PER_SIDE: i64 = 24;
/// Real tiles are larger than the whole picture.
const LARGEST_TILE: i64 = 4;
const MOST_DEPENDENCES: usize = 8;
/// In pixels, like the next two.
const STEP: f64 = 24.0;
const MARGIN: f64 = 44.0;
const ARROW_GAP: f64 = 5.0;

/// The first axis runs down the page and the second across it, like rows and columns.
pub fn draw(picture: &Picture) -> Markup {
    let lowest = |axis: usize| picture.points.iter().map(|point| point[axis]).min();
    let origin = [0, 1].map(|axis| lowest(axis).unwrap_or(0));
    let offset = |point: [i64; 2]| [0, 1].map(|axis| point[axis].saturating_sub(origin[axis]));
    let in_view = |point: &[i64; 2]| offset(*point).iter().all(|&n| n < MOST_PER_SIDE);
    let points: BTreeSet<_> = picture.points.iter().copied().filter(in_view).collect();
    let pixel = |point| offset(point).map(|n| MARGIN + STEP * n as f64);
    let farthest = |axis: usize| points.iter().map(|&p| pixel(p)[axis]).fold(MARGIN, f64::max);
    let (height, width) = (farthest(0) + STEP, farthest(1) + STEP);

    let tile_of = |point: &[i64; 2]| {
        [0, 1].map(|axis| point[axis].checked_div_euclid(picture.tile[axis].clamp(0, LARGEST_TILE)))
    };
    let is_tiled = picture.tile.iter().any(|&size| size > 0);
    let tiles: BTreeSet<_> = points.iter().map(tile_of).filter(|_| is_tiled).collect();
    let boxes = tiles.into_iter().map(|tile| {
        let inside = || points.iter().filter(|p| tile_of(p) == tile);
        let along = |axis: usize| inside().map(move |&point| pixel(point)[axis]);
        let start = [0, 1].map(|axis| along(axis).fold(f64::MAX, f64::min) - STEP / 2.0 + 1.5);
        let end = [0, 1].map(|axis| along(axis).fold(0.0, f64::max) + STEP / 2.0 - 1.5);
        (start, end)
    });

    let distances = picture.dependences.iter().filter(|d| **d != [0, 0]);
    let distances: Vec<_> = distances.take(MOST_DEPENDENCES).collect();
    let mut arrows = Vec::new();
    for (&from, distance) in points.iter().flat_map(|p| distances.iter().map(move |d| (p, d))) {
        let to = [0, 1].map(|axis| from[axis].saturating_add(distance[axis]));
        if points.contains(&to) {
            arrows.push(arrow(pixel(from), pixel(to)));
        }
    }
    let distances = distances.iter().map(|[a, b]| format!("({a}, {b})"));
    let distances = distances.collect::<Vec<_>>().join(" ");
    let sizes = picture.tile.map(|size| match size {
        1.. => size.to_string(),
        _ => "all".to_owned(),
    });

    html! {
        figure {
            svg role="img" aria-label="The iteration space" width=(width.max(200.0)) height=(height) {
                text x="12" y="18" { (picture.axes[0]) " ↓\u{2003}" (picture.axes[1]) " →" }
                @for (start, end) in boxes {
                    rect x=(start[1]) y=(start[0]) width=(end[1] - start[1]) height=(end[0] - start[0]) rx="4" {}
                }
                path d=(arrows.concat()) {}
                @for &point in &points {
                    circle cx=(pixel(point)[1]) cy=(pixel(point)[0]) r="2.5" {}
                }
            }
            figcaption {
                "Dots are iterations" @if is_tiled { ", boxes are tiles of " (sizes.join(" × ")) }
                @if picture.tile.iter().any(|&size| size > LARGEST_TILE) { ", drawn smaller" } ". "
                @if distances.is_empty() {
                    "No dependence runs along these axes."
                } @else {
                    "Arrows are dependences: " (distances) "."
                }
            }
        }
    }
}

/// Path data for an arrow that stops short of both dots.
fn arrow([y0, x0]: [f64; 2], [y1, x1]: [f64; 2]) -> String {
    let length = (x1 - x0).hypot(y1 - y0);
    let (dx, dy) = ((x1 - x0) / length * ARROW_GAP, (y1 - y0) / length * ARROW_GAP);
    let (x, y) = (x1 - dx, y1 - dy);
    let barb = |side: f64| format!("{:.1} {:.1}", x - dx + side * dy, y - dy - side * dx);
    let (tail_x, tail_y, left, right) = (x0 + dx, y0 + dy, barb(0.5), barb(-0.5));
    format!("M{tail_x:.1} {tail_y:.1}L{x:.1} {y:.1}M{left}L{x:.1} {y:.1}L{right}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(points: Vec<[i64; 2]>, dependences: Vec<[i64; 2]>, tile: [i64; 2]) -> String {
        let axes = ["<i>".to_owned(), "j".to_owned()];
        let picture = Picture { axes, points, dependences, tile };
        draw(&picture).into_string()
    }

    #[test]
    fn draws_each_point_tile_and_dependence() {
        let square = (0..16).map(|n| [n / 4, n % 4]).collect();
        let svg = drawn(square, vec![[1, -1], [0, 0]], [2, 0]);
        assert_eq!(svg.matches("<circle").count(), 16);
        assert_eq!(svg.matches("<rect").count(), 2);
        assert_eq!(svg.matches('M').count(), 2 * 9);
        assert!(svg.contains("&lt;i&gt;"));
    }

    #[test]
    fn extreme_numbers_stay_on_the_page() {
        let points = vec![[i64::MIN, 0], [i64::MAX, 0]];
        let svg = drawn(points, vec![[i64::MAX, i64::MIN]], [-1, i64::MAX]);
        assert_eq!(svg.matches("<circle").count(), 1);
    }
}
