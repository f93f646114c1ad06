//! Counts the products that flags choose between, as in a routine of a linear algebra library.

use super::model::Model;
use crate::isl::Dim;
use crate::llvm::detect::{Detected, Region};
use crate::scop::{Access, Statement};

/// The regions with a product, each of which cannot run after the one before.
pub(super) fn count_variants(found: &[Detected<Option<Model>>]) -> u64 {
    let mut variants: Vec<&Region> = vec![];
    for entry in found {
        if let Detected::Modelled(region, Some(model)) = entry
            && model.scop.statements.iter().any(is_product)
            && variants.last().is_none_or(|earlier| !earlier.leads_to(region))
        {
            variants.push(region);
        }
    }
    variants.len() as u64
}

/// Whether each of three or more loops moves some access, while no access moves with them all. Such a
/// statement uses every element many times, and so has the most to gain.
fn is_product(statement: &Statement) -> bool {
    let moves = |access: &Access, depth: usize| {
        let mut subscripts = access.subscripts.iter().flatten();
        subscripts.any(|subscript| subscript.involves_dims(Dim::In, depth, 1).unwrap_or(false))
    };
    let (accesses, depths) = (&statement.accesses, || 0..statement.depth());
    statement.depth() > 2
        && depths().all(|depth| accesses.iter().any(|access| moves(access, depth)))
        && !accesses.iter().any(|access| depths().all(|depth| moves(access, depth)))
}
