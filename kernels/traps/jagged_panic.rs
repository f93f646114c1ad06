//! Catches dropping a row's bounds check because the first row is long enough: a later one is not,
//! and after the panic the result holds exactly the cells written before it.
#[path = "../harness.rs"]
mod harness;

use std::panic::{AssertUnwindSafe, catch_unwind, set_hook};

#[inline(never)]
fn multiply(c: &mut [Vec<f64>], a: &[Vec<f64>], b: &[Vec<f64>], [n, m, p]: [usize; 3]) {
    for i in 0..n {
        for j in 0..m {
            for k in 0..p {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

#[inline(never)]
fn filled(rows: usize, columns: usize, seed: u32) -> Vec<Vec<f64>> {
    let mut made = vec![vec![0.0; columns]; rows];
    for (row, seed) in made.iter_mut().zip(seed..) {
        harness::fill_f64(row, seed);
    }
    made
}

fn main() {
    set_hook(Box::new(|_| {}));
    let [n, m, p] = [45, 51, 39].map(harness::opaque);
    for case in 0..9 {
        let (mut a, mut b, mut c) = (filled(n, p, 1), filled(p, m, 100), filled(n, m, 200));
        match case {
            1 => a[30].truncate(p - 1),
            2 => a[30].push(7.0),
            3 => a[0].clear(),
            4 => b[p - 1].truncate(m - 1),
            5 => b[9] = vec![],
            6 => c[n - 1].truncate(m - 1),
            7 => b.truncate(p - 1),
            8 => a = vec![],
            _ => {}
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| multiply(&mut c, &a, &b, [n, m, p])));
        harness::hash(&[u8::from(outcome.is_ok())]);
        for row in &c {
            harness::hash_f64(row);
        }
    }
}
