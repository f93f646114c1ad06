//! Along which loops each value of a statement changes.

use crate::isl::{self, Dim};
use crate::optimize::problem::{Piece, Problem};
use crate::optimize::view::{Home, Reference};
use crate::scop::{Access, Op};
use std::cell::LazyCell;

/// What the cost of an operation depends on.
#[derive(Clone, Copy, Default)]
pub struct Fact {
    /// A bit for each dimension along which its value changes.
    pub dims: u32,
    /// Whether its value may be computed ahead of the nest.
    pub packable: bool,
}

pub fn facts(problem: &Problem<'_>, piece: &Piece) -> isl::Result<Vec<Fact>> {
    let (statement, view) = (&problem.scop[piece.id], problem.view(piece));
    let mask = |moves: &dyn Fn(usize) -> bool| {
        piece.free.iter().filter(|dim| moves(**dim)).map(|dim| 1 << dim).sum::<u32>()
    };
    let mut facts: Vec<Fact> = vec![];
    let conditional = statement.conditional_hazards(statement.body.len() - 1);
    for (index, operation) in statement.body.iter().enumerate() {
        let inputs = operation.inputs().map(|input| facts[input]);
        let mut fact = Fact {
            dims: inputs.clone().fold(0, |all, input| all | input.dims),
            packable: operation.guard.is_none()
                && !conditional.contains_key(&index)
                && inputs.clone().all(|input| input.packable),
        };
        match &operation.op {
            Op::Load(access) | Op::Store(access) | Op::Address(access) => {
                let reference = &view.references[*access];
                fact.dims |= mask(&|dim| reference.moves_with(dim));
                let mut is_steady = matches!(operation.op, Op::Load(_))
                    && reference.irregular == 0
                    && reference.home != Home::Register;
                for subscript in statement.accesses[*access].subscripts.iter().flatten() {
                    fact.packable &= subscript.piece_count()? == 1;
                }
                is_steady = is_steady && !is_overwritten(problem, piece, *access)?;
                fact.packable &= is_steady;
                // What the nest itself writes changes in every step, even at a fixed address.
                if !is_steady && reference.home != Home::Register || reference.subscripts.is_empty()
                {
                    fact.dims |= mask(&|dim| {
                        problem.pieces.iter().all(|each| {
                            problem.view(each).references.iter().all(|write| {
                                !write.writes
                                    || write.array != reference.array
                                    || !write.moves_with(dim)
                            })
                        })
                    });
                }
            }
            Op::Induction { depth, .. } => {
                fact = Fact {
                    dims: fact.dims | mask(&|dim| view.direction(dim)[*depth] != 0),
                    packable: false,
                }
            }
            Op::Within(set) => {
                fact = Fact {
                    dims: mask(&|dim| set.involves_dims(Dim::Out, dim, 1) != Ok(false)),
                    packable: false,
                }
            }
            Op::Library(_) => fact.packable = false,
            Op::Invariant(_) | Op::Select | Op::Equal | Op::Compute(_) => {}
        }
        facts.push(fact);
    }
    Ok(facts)
}

/// Whether the problem writes an element that the access reads.
fn is_overwritten(problem: &Problem<'_>, piece: &Piece, access: usize) -> isl::Result<bool> {
    let read = &problem.scop[piece.id].accesses[access];
    let own = &problem.view(piece).references[access];
    let mut references = problem.pieces.iter().flat_map(|other| &problem.view(other).references);
    let is_same =
        |write: &Reference| own.home == Home::Buffer || write.subscripts == own.subscripts;
    if references.any(|each| each.writes && each.array == own.array && is_same(each)) {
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
