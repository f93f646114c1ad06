//! Applies a schedule to a SCoP, which gives the tree of a plan and a list of what was done.

use super::build::build;
use super::explain;
use super::model::{Kernel, Model};
use super::nest::Nest;
use super::problem::Problem;
use super::recipe::Recipe;
use super::schedule::Schedule;
use super::volume::Axis;
use crate::isl;
use crate::scop::{LoopId, StatementId};
use crate::transform::{Node, Part};
use itertools::Itertools;
use std::rc::Rc;

#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    /// A recipe's lanes do not suit the shape of its domain, or the schedule is for another SCoP.
    #[error("the schedule does not fit the loops")]
    Shape,
    #[error(transparent)]
    Isl(#[from] isl::Error),
}

pub struct Applier<'a> {
    pub model: Model<'a>,
    /// What was done, in the user's terms, and to which outermost loop.
    pub steps: Vec<(String, LoopId)>,
    /// Each statement, with the dimension that varies fastest in its new loops. This decides the layout of
    /// buffers.
    pub fastest: Vec<(StatementId, usize)>,
    /// In the order of [`Schedule::nests`].
    pub kernels: Vec<Rc<Kernel>>,
}

impl<'a> Applier<'a> {
    pub fn new(model: Model<'a>) -> Self {
        Applier { model, steps: vec![], fastest: vec![], kernels: vec![] }
    }
}

fn fits(condition: bool) -> Result<(), Misfit> {
    condition.then_some(()).ok_or(Misfit::Shape)
}

impl Applier<'_> {
    pub fn apply(&mut self, schedule: &Schedule, problem: &Problem<'_>) -> Result<Node, Misfit> {
        match schedule {
            Schedule::Nest(recipe) => self.nest(recipe, problem),
            Schedule::Distribute(parts) => {
                fits(
                    parts
                        .iter()
                        .flat_map(|(pieces, _)| pieces)
                        .copied()
                        .sorted()
                        .eq(0..problem.pieces.len()),
                )?;
                fits(parts.iter().all(|(pieces, _)| !pieces.is_empty()))?;
                self.sequence(parts.iter().map(|(pieces, body)| (problem.only(pieces), body)))
            }
            Schedule::Loop { axis, is_interchanged, threads, body } => {
                let name = loop_name(problem, axis)?;
                self.note(problem, is_interchanged.then(|| format!("moved {name} outwards")));
                let indices = problem.indices(axis);
                let body = self.apply(body, &problem.iteration(axis, &indices)?)?;
                Ok(body.inside(indices, None).on_threads(*threads))
            }
            Schedule::Tile { axis, size, fuses, threads, wavefront, body } => {
                let name = loop_name(problem, axis)?;
                fits(*size > 0)?;
                let is_skewed =
                    axis[&problem.hottest().id].dims.iter().filter(|factor| **factor != 0).count()
                        > 1;
                self.note(problem, fuses.then(|| "fused neighbouring nests".to_owned()));
                self.note(
                    problem,
                    [format!(
                        "{}tiled {name} by {size}",
                        if is_skewed { "skewed and " } else { "" }
                    )],
                );
                let indices = problem.indices(axis);
                let (inner, strip) = problem.strip(axis, &indices, *size)?;
                let mut tile =
                    self.apply(body, &inner)?.inside(indices, Some(strip)).on_threads(*threads);
                if let Node::Loop(outer) = &mut tile {
                    outer.wavefront = *wavefront;
                }
                Ok(tile)
            }
            Schedule::SplitBulk { pieces, trips, body } => {
                self.note(problem, ["separated each tile's bulk from its diagonal".to_owned()]);
                let (split, found) = problem.with_bulk_apart(*trips, |index| {
                    pieces.iter().find(|(listed, _)| *listed == index).map(|(_, dim)| *dim)
                })?;
                fits(found == *pieces)?;
                self.apply(body, &split)
            }
            Schedule::SplitGap(bodies) => {
                self.note(problem, ["split the nest at its gap".to_owned()]);
                fits(problem.is_perfect())?;
                self.sequence(
                    problem.sides_of_gap()?.ok_or(Misfit::Shape)?.into_iter().zip(bodies.iter()),
                )
            }
            Schedule::TestAhead { bodies, .. } => {
                self.note(problem, ["tested ahead that nothing is skipped".to_owned()]);
                fits(problem.is_perfect())?;
                let tests = problem.tests_ahead(&Nest::new(problem)?).ok_or(Misfit::Shape)?;
                let scop = problem.scop_without_conditions();
                let certain =
                    self.apply(&bodies[0], &Problem { scop: &scop, ..problem.clone() })?;
                // The loops that keep the test are not reported, and decide no buffer's layout.
                let mut unreported = Applier::new(self.model);
                let otherwise = unreported.apply(&bodies[1], problem)?;
                self.kernels.extend(unreported.kernels);
                Ok(tests
                    .into_iter()
                    .rev()
                    .fold(certain, |body, test| test.around(body, otherwise.clone())))
            }
        }
    }

    fn note(&mut self, problem: &Problem<'_>, steps: impl IntoIterator<Item = String>) {
        let nests = problem.pieces.iter().filter_map(|piece| problem.scop[piece.id].loops.first());
        self.steps.extend(steps.into_iter().cartesian_product(nests.copied().unique()));
    }

    fn sequence<'p, 's>(
        &mut self,
        parts: impl Iterator<Item = (Problem<'p>, &'s Schedule)>,
    ) -> Result<Node, Misfit> {
        let parts = parts.map(|(part, body)| {
            Ok(Part { instances: part.filter(), body: self.apply(body, &part)? })
        });
        Ok(Node::sequence(parts.collect::<Result<Vec<_>, Misfit>>()?))
    }

    fn nest(&mut self, recipe: &Recipe, problem: &Problem<'_>) -> Result<Node, Misfit> {
        fits(problem.is_perfect() && recipe.orders(&problem.pieces[0].free))?;
        let nest = Rc::new(Nest::new(problem)?);
        let kernel = Kernel::new(&nest, recipe.clone(), self.model.target, self.model.weights)
            .ok_or(Misfit::Shape)?;
        self.note(problem, explain::steps(problem, &kernel));
        self.fastest.extend(
            recipe
                .fastest()
                .into_iter()
                .flat_map(|dim| problem.pieces.iter().map(move |piece| (piece.id, dim))),
        );
        let node = build(problem, &kernel)?.ok_or(Misfit::Shape);
        self.kernels.push(Rc::new(kernel));
        node
    }
}

/// The user's name for the loop over `axis`, which must have an index for every piece.
fn loop_name(problem: &Problem<'_>, axis: &Axis) -> Result<String, Misfit> {
    fits(problem.pieces.iter().all(|piece| {
        axis.get(&piece.id).is_some_and(|form| form.dims.len() == piece.extents.len())
    }))?;
    let hottest = problem.hottest();
    let around =
        problem.scop[hottest.id].loops.get(hottest.leading(&axis[&hottest.id]).unwrap_or(0));
    Ok(explain::loop_name(problem.scop, *around.ok_or(Misfit::Shape)?))
}
