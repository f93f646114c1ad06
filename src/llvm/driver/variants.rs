//! Counts the products that flags choose between, as in a routine of a linear algebra library.
//!
//! ```text
//! if (transposed) for (i, j, k) C[i][j] += A[k][i] * B[k][j];
//! else            for (i, j, k) C[i][j] += A[i][k] * B[k][j];
//! ```
//!
//! Each such *variant* adds to the function's budget, since a call runs only one of them.

use super::model::Model;
use crate::isl::Dim;
use crate::llvm::detect::{Detected, Region};
use crate::scop::{Access, Statement};

/// Counts the regions with a product that cannot run after the one counted before them.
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

/// Whether the statement is like `C[i][j] += A[i][k] * B[k][j]`: it has three or more loops, each
/// loop's counter is in some subscript, and no access uses them all. Such a statement uses every
/// element many times, and so has the most to gain.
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
