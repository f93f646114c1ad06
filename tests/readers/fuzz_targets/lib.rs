//! What the targets share.

use scoptile::scop::Scop;

/// An imperfect nest with dependences, and a budget that keeps each input quick.
pub fn nest() -> Scop {
    let scop = Scop::sample(
        "n m",
        "S: i: 0 <= i < n: B[i] = A[i, 0]
         T: i j: 0 <= i < n and 1 <= j < m: A[i, j] = A[i, j - 1] B[i]",
    );
    scop.ctx.renew(100_000);
    scop
}
