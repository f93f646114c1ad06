//! Finds the longest chain of operations from what one step of a loop stores to what the next one stores.

use super::features::{Counts, Feature};
use crate::optimize::nest::Nest;
use crate::optimize::recipe::Recipe;
use crate::optimize::view::{Home, Reference};
use crate::scop::{ArrayId, Op, OpClass, Operation, Scalar};
use std::collections::BTreeMap;

/// The kinds of link, with typical latencies. These only decide which chain is the longest.
const LINKS: [(Feature, f64); 5] = [
    (Feature::FloatLatency, 4.0),
    (Feature::IntegerLatency, 1.0),
    (Feature::DivideLatency, 14.0),
    (Feature::ChoiceLatency, 2.5),
    (Feature::ForwardLatency, 5.0),
];

/// How many links of each kind lead to a value.
#[derive(Clone, Copy, Default)]
struct Chain([f64; LINKS.len()]);

impl Chain {
    fn with(mut self, link: Feature, count: f64) -> Chain {
        LINKS
            .iter()
            .zip(&mut self.0)
            .filter(|((kind, _), _)| *kind == link)
            .for_each(|(_, links)| *links += count);
        self
    }

    fn length(&self) -> f64 {
        LINKS.iter().zip(self.0).map(|((_, latency), links)| latency * links).sum()
    }
}

fn longest(chains: impl IntoIterator<Item = Option<Chain>>) -> Option<Chain> {
    chains.into_iter().flatten().max_by(|first, second| first.length().total_cmp(&second.length()))
}

pub fn chain(nest: &Nest, recipe: &Recipe) -> Counts {
    let mut counts = Counts::default();
    let Some(&last) = recipe.inner.last() else { return counts };
    let is_carried = |read: &Reference| {
        nest.references().any(|write| write.writes && is_one_step_behind(read, write, last))
    };
    let (mut found, mut stored) = (None, BTreeMap::<ArrayId, Option<Chain>>::new());
    for member in &nest.members {
        // `None` for a value that does not wait for the step before.
        let mut ready: Vec<Option<Chain>> = vec![];
        for (index, operation) in member.statement.body.iter().enumerate() {
            let inputs = longest(operation.inputs().map(|input| ready[input]));
            ready.push(match (&operation.op, member.reference(index)) {
                (Op::Load(_), Some(read)) if is_carried(read) => {
                    // LLVM hands such a value on in a register, but not from one lane to another, nor past
                    // a store under a condition.
                    let through_memory = recipe.has_lanes() && read.moves_with(last)
                        || read.home != Home::Register && member.statement.condition().is_some();
                    Some(Chain::default().with(Feature::ForwardLatency, through_memory.into()))
                }
                (Op::Load(_), Some(read)) if read.home == Home::Register => {
                    stored.get(&read.array).copied().unwrap_or(inputs)
                }
                (Op::Store(_), Some(write)) => {
                    *stored.entry(write.array).insert_entry(inputs).get()
                }
                _ => inputs.map(|chain| extended(chain, operation, recipe)),
            });
        }
        found = longest([found, ready[ready.len() - 1]]);
    }
    for ((link, _), count) in LINKS.into_iter().zip(found.unwrap_or_default().0) {
        counts[link] = count;
    }
    counts
}

/// Whether `read` takes the element that `write` stored one step earlier along `dim`.
fn is_one_step_behind(read: &Reference, write: &Reference, dim: usize) -> bool {
    let mut subscripts = read.subscripts.iter().zip(&write.subscripts);
    read.array == write.array
        && subscripts.all(|(read, written)| {
            read.dims == written.dims && written.constant - read.constant == read.dims[dim]
        })
}

fn extended(chain: Chain, operation: &Operation, recipe: &Recipe) -> Chain {
    use Feature::*;
    let is_float = matches!(operation.scalar, Scalar::Float(_));
    match operation.op {
        Op::Compute(OpClass::Float) => chain.with(FloatLatency, 1.0),
        Op::Compute(OpClass::Multiply) => chain.with(IntegerLatency, 3.0),
        // On the one chain of a loop, LLVM turns a choice into a branch, which data makes hard to predict.
        Op::Compute(OpClass::Choice) if !recipe.has_lanes() => chain.with(ChoiceLatency, 1.0),
        Op::Compute(OpClass::Divide | OpClass::Serial) | Op::Library(_) => {
            chain.with(DivideLatency, 1.0)
        }
        // A change of an integer's width is free, or LLVM removes it.
        Op::Compute(OpClass::Simple) if !is_float && operation.operands.len() == 1 => chain,
        _ => chain.with(IntegerLatency, if is_float { 2.0 } else { 1.0 }),
    }
}
