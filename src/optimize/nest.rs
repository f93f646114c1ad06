//! What is known of a perfect nest, apart from its sizes: enough to list and count its recipes without isl.

use super::problem::{Piece, Problem};
use super::recipe::{Distance, Recipe};
use super::view::{Home, Reference, View};
use crate::isl::{self, Dim};
use crate::scop::{Access, Literal, Op, Operation, Statement, StatementId};
use crate::target::Target;
use crate::transform::AccessPattern;
use itertools::Itertools;
use std::cell::LazyCell;
use std::rc::Rc;

/// Statements that sit in the same loops.
pub struct Nest {
    pub members: Vec<Member>,
    /// The dimensions that are still to be ordered.
    pub free: Vec<usize>,
    pub distances: Vec<Distance>,
    /// Whether some instances have subscripts or bounds of another form, as at a clamped border.
    pub has_borders: bool,
    pub allows: Allowed,
    /// Whether it stands for the source's own code. That branches around the unused arm of a choice, while a
    /// fast version computes both arms.
    pub is_source: bool,
}

/// Which kinds of recipe are worth their build time, and possible.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    pub tiles: bool,
    pub blocks: bool,
    /// See [`Recipe::interior`].
    pub interior: bool,
    /// See [`Recipe::cut`].
    pub cut: bool,
    pub threads: bool,
}

pub struct Member {
    pub id: StatementId,
    pub statement: Statement,
    pub view: Rc<View>,
    /// One for each operation.
    pub values: Vec<ValueFacts>,
    /// See [`Statement::triggers`].
    pub triggers: Vec<Literal>,
}

#[derive(Clone, Copy, Default)]
pub struct ValueFacts {
    /// A bit for each dimension along which the value changes.
    pub dims: u32,
    /// Whether it may be computed ahead of the nest.
    pub is_packable: bool,
    /// Whether the source computes it only behind a branch on data.
    pub is_behind_branch: bool,
    /// Whether it only serves to compute the address of an access without subscripts.
    pub is_address: bool,
}

/// A value that a recipe packs.
#[derive(Clone, Copy)]
pub struct Packed {
    pub member: usize,
    pub value: usize,
    pub dims: u32,
    /// Whether it changes along the vectors. Otherwise it changes along the unrolled lanes.
    pub is_panel: bool,
}

/// Whether a set of dimensions has this one.
pub fn has(dims: u32, dim: usize) -> bool {
    dims >> dim & 1 == 1
}

impl Member {
    /// What the operation at `index` accesses.
    pub fn reference(&self, index: usize) -> Option<&Reference> {
        Some(&self.view.references[self.statement.body[index].access()?])
    }

    /// How a vector along `dim` reaches the elements of the access at `index`.
    pub fn pattern(&self, index: usize, reference: &Reference, dim: usize) -> AccessPattern {
        let body = &self.statement.body;
        let is_loaded_along = |input: &usize| {
            matches!(body[*input].op, Op::Load(_)) && has(self.values[*input].dims, dim)
        };
        match (&body[index].op, &body[index].operands[..]) {
            // In `a[row[i] * n + j]`, data only picks the row.
            (Op::Load(_), [address])
                if !self.statement.slice(*address).iter().any(is_loaded_along) =>
            {
                AccessPattern::Forwards
            }
            _ => reference.pattern(dim, body[index].scalar.bytes()),
        }
    }

    /// Whether some access to the same element is under no condition.
    pub fn always_touches(&self, element: &Reference) -> bool {
        self.statement.body.iter().enumerate().any(|(index, operation)| {
            let is_same = |other: &Reference| {
                other.array == element.array && other.subscripts == element.subscripts
            };
            operation.predicate.is_none() && self.reference(index).is_some_and(is_same)
        })
    }

    pub fn writes_to(&self, element: &Reference) -> bool {
        self.view.references.iter().any(|write| {
            write.writes && write.array == element.array && write.subscripts == element.subscripts
        })
    }

    /// If the statement's condition can be computed ahead of the nest: its index in the body, and a bit for each
    /// dimension along which it changes.
    pub fn steady_condition(&self) -> Option<(usize, u32)> {
        let condition = self.statement.condition()?;
        self.values[condition].is_packable.then_some((condition, self.values[condition].dims))
    }
}

impl Nest {
    /// A masked block that takes more lanes than this one at a time is no faster than plain loops, and far
    /// larger.
    pub const MAX_MASKED_LANES: f64 = 100.0;

    /// With no kind of recipe allowed beyond plain loops.
    pub fn new(problem: &Problem<'_>) -> isl::Result<Self> {
        let (mut members, mut has_borders) = (vec![], false);
        for piece in &problem.pieces {
            has_borders = has_borders || !piece.instances.is_subset(&piece.view.regular)?;
            let (statement, values) =
                (problem.scop[piece.id].clone(), value_facts(problem, piece)?);
            let view = piece.view.clone();
            let triggers = statement.triggers(|first, second| {
                let [first, second] = [first, second].map(|access| &view.references[access]);
                first.array == second.array
                    && first.subscripts == second.subscripts
                    && first.irregular == 0
            });
            members.push(Member { id: piece.id, statement, view, values, triggers });
        }
        let (free, distances) = (problem.pieces[0].free.to_vec(), problem.distances()?);
        Ok(Nest {
            members,
            free,
            distances,
            has_borders,
            allows: Allowed::default(),
            is_source: false,
        })
    }

    pub fn holds(&self, id: StatementId) -> bool {
        self.members.iter().any(|member| member.id == id)
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> + Clone {
        self.members.iter().flat_map(|member| &member.view.references)
    }

    /// The operations, apart from those that only compute the address of an access without subscripts.
    pub fn data_operations(&self) -> impl Iterator<Item = &Operation> {
        let all =
            self.members.iter().flat_map(|member| member.statement.body.iter().zip(&member.values));
        all.filter(|(_, value)| !value.is_address).map(|(operation, _)| operation)
    }

    pub fn meets_border_along(&self, dim: usize) -> bool {
        self.references().any(|access| has(access.border_dims, dim))
    }

    /// Whether a loop over `dim` stores to one row after another.
    pub fn scatters_along(&self, dim: usize) -> bool {
        let stores =
            self.references().filter(|access| access.writes && access.home == Home::Memory);
        stores
            .into_iter()
            .any(|store| store.moves_with(dim) && store.stride_along(dim, store.element).is_none())
    }

    /// The size of the widest value, which limits the lanes of a vector.
    pub fn widest_bits(&self) -> u32 {
        let counted = self
            .data_operations()
            .filter(|operation| !matches!(operation.op, Op::Invariant(_) | Op::Induction { .. }));
        counted.map(|operation| operation.scalar.bits()).fold(8, u32::max)
    }

    /// How many instances a vector of so many bits holds.
    pub fn lanes_in(&self, bits: u32) -> i64 {
        let has_form = self.members.iter().all(|member| member.statement.has_vector_form());
        if has_form { (bits / self.widest_bits()).max(1).into() } else { 1 }
    }

    /// The free dimensions whose loops a member skips as a whole, by a branch on data around them.
    fn skipped(&self, member: &Member) -> Vec<usize> {
        let from =
            member.statement.skipped_from().filter(|_| member.statement.condition().is_some());
        self.free.iter().copied().filter(|dim| from.is_some_and(|from| *dim >= from)).collect()
    }

    /// Whether a branch on data skips whole runs of the recipe's fastest loops, with their misses.
    pub fn is_skipped_along(&self, recipe: &Recipe) -> bool {
        let fastest = recipe.fastest().into_iter().chain(recipe.inner.last().copied());
        self.members.iter().all(|member| {
            let condition = member.statement.condition();
            condition
                .is_some_and(|test| fastest.clone().all(|dim| !has(member.values[test].dims, dim)))
        })
    }

    /// Whether a branch on data that skips whole loops in the source can still do so under the recipe. Those
    /// loops must stay innermost and untiled, and there must be no register block.
    pub fn keeps_skip(&self, recipe: &Recipe) -> bool {
        self.members.iter().map(|member| self.skipped(member)).all(|skipped| {
            skipped.is_empty()
                || !recipe.has_lanes()
                    && [&recipe.outer[..], &recipe.inner].concat().ends_with(&skipped)
                    && skipped.iter().all(|dim| recipe.tile(*dim).is_none())
        })
    }

    /// The values that the recipe packs: the largest subexpressions that change along only one of the two blocked
    /// dimensions. In a matrix product these are `alpha * A[i][k]` and `B[k][j]`, as in Goto's algorithm.
    pub fn packed(&self, recipe: &Recipe) -> Vec<Packed> {
        let (Some(vector), Some(unrolled), Some(last), true) =
            (recipe.vector, recipe.unrolled, recipe.inner.last(), recipe.packs)
        else {
            return vec![];
        };
        let mut found = vec![];
        for (position, member) in self.members.iter().enumerate() {
            let body = &member.statement.body;
            let mut wanted = vec![false; body.len()];
            wanted[body.len() - 1] = true;
            for value in (0..body.len()).rev() {
                let ValueFacts { dims, is_packable, .. } = member.values[value];
                let is_panel = has(dims, vector.dim);
                let is_shared = is_packable
                    && is_panel != has(dims, unrolled.dim)
                    && recipe.inner.iter().any(|dim| has(dims, *dim));
                // An operand of the unrolled lanes gains nothing from a pack if the innermost loop already reads
                // it in order.
                let bytes = body[value].scalar.bytes() as f64;
                let is_in_order =
                    member.reference(value).is_some_and(|row| row.streams_along(*last, bytes));
                if wanted[value] && is_shared && (is_panel || !is_in_order) {
                    found.push(Packed { member: position, value, dims, is_panel });
                } else if wanted[value] {
                    body[value].inputs().for_each(|input| wanted[input] = true);
                }
            }
        }
        found
    }

    /// The accesses that a partly filled block makes one lane at a time.
    pub fn masked_by_lane(
        &self,
        recipe: &Recipe,
        packed: &[Packed],
        target: &Target,
    ) -> Vec<&Reference> {
        let Some(vector) = recipe.vector else { return vec![] };
        let mut found = vec![];
        for (position, member) in self.members.iter().enumerate() {
            let packs = packed.iter().filter(|pack| pack.member == position);
            let in_packs = packs.flat_map(|pack| member.statement.slice(pack.value)).collect_vec();
            for (index, operation) in member.statement.body.iter().enumerate() {
                let Some(access) =
                    member.reference(index).filter(|access| access.home != Home::Register)
                else {
                    continue;
                };
                let lanes = match access.pattern(vector.dim, operation.scalar.bytes()) {
                    AccessPattern::Uniform => continue,
                    _ if access.is_flipped => None,
                    AccessPattern::Strided(stride) if !access.writes => {
                        Some((vector.width - 1) * stride + 1)
                    }
                    pattern => pattern.is_contiguous().then_some(vector.width),
                };
                let is_native =
                    lanes.is_some_and(|lanes| target.can_mask(operation.scalar.bits(), lanes));
                found.extend((!is_native && !in_packs.contains(&index)).then_some(access));
            }
        }
        found
    }
}

fn value_facts(problem: &Problem<'_>, piece: &Piece) -> isl::Result<Vec<ValueFacts>> {
    let statement = &problem.scop[piece.id];
    let dims_where = |moves: &dyn Fn(usize) -> bool| {
        piece.free.iter().filter(|dim| moves(**dim)).map(|dim| 1 << dim).sum::<u32>()
    };
    // Ahead of their conditions, these might raise an exception that the source does not.
    let mut conditional = statement.conditional_hazards(statement.body.len() - 1);
    conditional.extend(statement.skippable_computations(statement.body.len() - 1));
    let (behind_branch, is_address) = (statement.behind_branch(), statement.only_for_addresses());
    let mut all: Vec<ValueFacts> = vec![];
    for (index, operation) in statement.body.iter().enumerate() {
        let mut inputs = operation.inputs().map(|input| all[input]);
        let mut dims = inputs.clone().fold(0, |dims, input| dims | input.dims);
        let mut is_packable = operation.predicate.is_none()
            && !conditional.contains_key(&index)
            && inputs.all(|input| input.is_packable);
        match &operation.op {
            Op::Load(access) | Op::Store(access) | Op::Address(access) => {
                let reference = &piece.view.references[*access];
                // Without subscripts, the element changes only as its address does.
                if statement.accesses[*access].subscripts.is_some()
                    || problem.scop.is_written(reference.array)
                {
                    dims |= dims_where(&|dim| reference.moves_with(dim));
                }
                for subscript in statement.accesses[*access].subscripts.iter().flatten() {
                    is_packable &= subscript.piece_count()? == 1;
                }
                let is_steady = matches!(operation.op, Op::Load(_))
                    && reference.irregular == 0
                    && reference.home != Home::Register
                    && !is_overwritten(problem, piece, *access)?;
                is_packable &= is_steady;
                // What the nest itself writes changes in every step, even at a fixed address: in
                // `c[i] += a[i][k]`, the value of `c[i]` changes along `k`.
                let is_read_only =
                    reference.home == Home::Memory && !problem.scop.is_written(reference.array);
                if (!is_steady && reference.home != Home::Register
                    || reference.subscripts.is_empty())
                    && !(is_read_only && reference.irregular == u32::MAX)
                {
                    let writes = problem
                        .references()
                        .filter(|write| write.writes && write.array == reference.array);
                    dims |= dims_where(&|dim| writes.clone().all(|write| !write.moves_with(dim)));
                }
            }
            Op::Induction { depth, .. } => {
                dims |= dims_where(&|dim| piece.view.direction(dim)[*depth] != 0);
                is_packable = false;
            }
            Op::Within(set) => {
                dims = dims_where(&|dim| set.involves_dims(Dim::Out, dim, 1) != Ok(false));
                is_packable = false;
            }
            Op::Library(_) => is_packable = false,
            Op::Invariant(_) | Op::Select | Op::Equal | Op::Compute(_) => {}
        }
        all.push(ValueFacts {
            dims,
            is_packable,
            is_behind_branch: behind_branch[index],
            is_address: is_address[index],
        });
    }
    Ok(all)
}

/// Whether the problem writes an element that the access reads.
fn is_overwritten(problem: &Problem<'_>, piece: &Piece, access: usize) -> isl::Result<bool> {
    let (read, reference) =
        (&problem.scop[piece.id].accesses[access], &piece.view.references[access]);
    let is_same = |write: &Reference| {
        reference.home == Home::Buffer || write.subscripts == reference.subscripts
    };
    if problem
        .references()
        .any(|write| write.writes && write.array == reference.array && is_same(write))
    {
        return Ok(true);
    }
    let elements =
        |access: &Access, of: &Piece| access.relation.intersect_domain(&of.instances).range();
    let read_elements = LazyCell::new(|| elements(read, piece));
    for other in &problem.pieces {
        if let Some(write) =
            problem.scop[other.id].write().filter(|write| write.array == read.array)
            && !elements(write, other).is_disjoint(&read_elements)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}
