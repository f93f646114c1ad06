//! Schedules: the optimiser's decisions, as plain data.
//!
//! A schedule holds no isl object. It can be printed, stored as JSON, and applied to its SCoP again to
//! give the same [`Plan`](crate::transform::Plan). Each step acts on a list of *pieces*, which at the root
//! are the SCoP's statements.

use super::model::Counts;
use super::recipe::Recipe;
use super::volume::{Axis, Scope};
use crate::isl::AstExpr;
use crate::target::Target;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Display, Formatter};

/// A tree of steps, whose leaves are perfect nests. A leaf, `N`, is a [`Recipe`], or a `Kernel` in a schedule
/// that is ready to be priced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Schedule<N = Recipe> {
    /// Orders a perfect nest: interchange, skew, tile, unroll and jam, vectorise, pack.
    Nest(N),
    /// Runs groups of pieces, given by their indices, one after another.
    Distribute(Vec<(Vec<usize>, Schedule<N>)>),
    /// A loop around all pieces. It `is_interchanged` if the source has another loop here.
    Loop { axis: Axis, is_interchanged: bool, threads: bool, body: Box<Schedule<N>> },
    /// A loop over strips of an axis, which may be skewed. It `fuses` if the source has no such loop around all
    /// pieces. With `wavefront`, its tiles and those of the `Tile` directly inside run diagonal by diagonal, on
    /// threads.
    Tile {
        axis: Axis,
        size: i64,
        fuses: bool,
        threads: bool,
        wavefront: bool,
        body: Box<Schedule<N>>,
    },
    /// Splits some pieces in two: the bulk, whose operands the tile around does not write, and the rest. Each
    /// entry of `pieces` is the index of a piece and the dimension that it sums along. The model takes the rest
    /// to be the last `trips` iterations of that dimension.
    SplitBulk { pieces: Vec<(usize, usize)>, trips: i64, body: Box<Schedule<N>> },
    /// Splits a nest at a gap in its domain, such as `j != i`, and runs one side after the other.
    SplitGap(Box<[Schedule<N>; 2]>),
    /// Tests each piece's condition for all instances ahead. The first body runs if all hold, and otherwise the
    /// second. For each piece, `conditions` has a bit for each dimension along which its condition changes.
    TestAhead { conditions: Vec<u32>, bodies: Box<[Schedule<N>; 2]> },
}

impl Schedule {
    pub fn uses_threads(&self) -> bool {
        self.any(&|step| match step {
            Schedule::Nest(recipe) => recipe.threads.is_some(),
            Schedule::Loop { threads, .. } => *threads,
            Schedule::Tile { threads, wavefront, .. } => *threads || *wavefront,
            _ => false,
        })
    }
}

impl<N> Schedule<N> {
    pub fn bodies(&self) -> Vec<&Schedule<N>> {
        match self {
            Schedule::Nest(_) => vec![],
            Schedule::Distribute(parts) => parts.iter().map(|(_, body)| body).collect(),
            Schedule::Loop { body, .. }
            | Schedule::Tile { body, .. }
            | Schedule::SplitBulk { body, .. } => vec![body],
            Schedule::SplitGap(bodies) | Schedule::TestAhead { bodies, .. } => {
                bodies.iter().collect()
            }
        }
    }

    /// The same steps around other nests. `change` gets the nests in the order of [`Schedule::nests`].
    pub fn map<M>(&self, change: &mut impl FnMut(&N) -> M) -> Schedule<M> {
        let mut both =
            |bodies: &[Schedule<N>; 2]| Box::new(bodies.each_ref().map(|body| body.map(change)));
        match self {
            Schedule::SplitGap(bodies) => Schedule::SplitGap(both(bodies)),
            Schedule::TestAhead { conditions, bodies } => {
                Schedule::TestAhead { conditions: conditions.clone(), bodies: both(bodies) }
            }
            Schedule::Nest(nest) => Schedule::Nest(change(nest)),
            Schedule::Distribute(parts) => Schedule::Distribute(
                parts.iter().map(|(pieces, body)| (pieces.clone(), body.map(change))).collect(),
            ),
            &Schedule::Loop { ref axis, is_interchanged, threads, ref body } => Schedule::Loop {
                axis: axis.clone(),
                is_interchanged,
                threads,
                body: Box::new(body.map(change)),
            },
            &Schedule::Tile { ref axis, size, fuses, threads, wavefront, ref body } => {
                Schedule::Tile {
                    axis: axis.clone(),
                    size,
                    fuses,
                    threads,
                    wavefront,
                    body: Box::new(body.map(change)),
                }
            }
            Schedule::SplitBulk { pieces, trips, body } => Schedule::SplitBulk {
                pieces: pieces.clone(),
                trips: *trips,
                body: Box::new(body.map(change)),
            },
        }
    }

    pub fn nests(&self) -> Vec<&N> {
        match self {
            Schedule::Nest(nest) => vec![nest],
            _ => self.bodies().into_iter().flat_map(Schedule::nests).collect(),
        }
    }

    /// Whether this step or one below passes `test`.
    pub fn any(&self, test: &impl Fn(&Schedule<N>) -> bool) -> bool {
        test(self) || self.bodies().into_iter().any(|body| body.any(test))
    }

    /// Whether it has a [`Schedule::TestAhead`] with no tile around it.
    pub(super) fn tests_outside_tiles(&self) -> bool {
        match self {
            Schedule::TestAhead { .. } => true,
            Schedule::Tile { .. } => false,
            _ => self.bodies().into_iter().any(Schedule::tests_outside_tiles),
        }
    }

    /// Given the instances that reach this step, returns those that reach each of [`Schedule::bodies`]. If the
    /// step is a loop, its cache misses are added to `counts`.
    pub(super) fn inner_scopes(
        &self,
        scope: &Scope,
        target: &Target,
        counts: &mut Counts,
    ) -> Vec<Scope> {
        match self {
            Schedule::Nest(_) => vec![],
            Schedule::Distribute(parts) => {
                parts.iter().map(|(pieces, _)| scope.only(pieces)).collect()
            }
            Schedule::Loop { axis, .. } => vec![scope.inside(axis, None, target, counts)],
            Schedule::Tile { axis, size, fuses, threads, .. } => {
                let mut inner = scope.inside(axis, Some(*size), target, counts);
                if *fuses && !threads {
                    inner.fold();
                }
                vec![inner]
            }
            Schedule::SplitBulk { pieces, trips, .. } => {
                let volumes = scope.volumes.iter().enumerate().flat_map(|(index, volume)| {
                    match pieces.iter().find(|(split, _)| *split == index) {
                        Some((_, dim)) => volume.split_off(*dim, *trips as f64).to_vec(),
                        None => vec![volume.clone()],
                    }
                });
                vec![Scope { volumes: volumes.collect(), ..*scope }]
            }
            Schedule::SplitGap(_) => vec![scope.sometimes(0.5); 2],
            Schedule::TestAhead { conditions, .. } => {
                let tests: f64 = scope
                    .volumes
                    .iter()
                    .zip(conditions)
                    .map(|(volume, dims)| volume.extent_of(*dims))
                    .sum();
                let all_hold = scope.rate.powf(tests);
                vec![scope.sometimes(all_hold), scope.sometimes(1.0 - all_hold)]
            }
        }
    }

    /// Each of [`Schedule::nests`], with the part of `scope` that reaches it.
    pub(super) fn nests_in(&self, scope: &Scope, target: &Target) -> Vec<(&N, Scope)> {
        if let Schedule::Nest(nest) = self {
            return vec![(nest, scope.clone())];
        }
        let scopes = self.inner_scopes(scope, target, &mut Counts::default());
        self.bodies()
            .into_iter()
            .zip(scopes)
            .flat_map(|(body, inner)| body.nests_in(&inner, target))
            .collect()
    }
}

/// One line, such as `tile i0 by 48 { distribute { 0: loops 0 1 } { 1: vectorise 1 as 2 x 4, loops 0 } }`.
/// `i0` is a statement's outermost natural dimension.
impl Display for Schedule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let index = |axis: &Axis| {
            axis.values().map(|form| AstExpr::from(form).to_string()).dedup().join(" | ")
        };
        let on_threads = |threads: bool| if threads { " on threads" } else { "" };
        match self {
            Schedule::Nest(recipe) => return write!(f, "{recipe}"),
            Schedule::Distribute(parts) => {
                let parts = parts
                    .iter()
                    .map(|(pieces, body)| format!("{{ {}: {body} }}", pieces.iter().format(" ")));
                return write!(f, "distribute {}", parts.format(" "));
            }
            Schedule::Loop { axis, threads, .. } => {
                write!(f, "loop {}{}", index(axis), on_threads(*threads))?
            }
            Schedule::Tile { axis, size, fuses, threads, wavefront, .. } => {
                let step = if *fuses { "fuse" } else { "tile" };
                write!(f, "{step} {} by {size}{}", index(axis), on_threads(*threads || *wavefront))?
            }
            Schedule::SplitBulk { pieces, .. } => write!(
                f,
                "split the bulk off {}",
                pieces.iter().map(|(piece, _)| piece).format(" ")
            )?,
            Schedule::SplitGap(_) => write!(f, "split at the gap")?,
            Schedule::TestAhead { .. } => write!(f, "test ahead")?,
        }
        self.bodies().into_iter().try_for_each(|body| write!(f, " {{ {body} }}"))
    }
}
