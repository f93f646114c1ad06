//! Back substitution for many right-hand sides. A matrix type with Index, an assertion in each
//! access, and reversed and inclusive ranges.
#[path = "../harness.rs"]
mod harness;

use std::ops::{Index, IndexMut};

struct Matrix {
    rows: usize,
    columns: usize,
    data: Vec<f64>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        assert!(row < self.rows && column < self.columns);
        &self.data[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        assert!(row < self.rows && column < self.columns);
        &mut self.data[row * self.columns + column]
    }
}

#[inline(never)]
fn solve(u: &Matrix, x: &mut Matrix) {
    let last = u.rows - 1;
    for side in 0..x.columns {
        for i in (0..=last).rev() {
            let mut rest = x[(i, side)];
            for k in i + 1..=last {
                rest -= u[(i, k)] * x[(k, side)];
            }
            x[(i, side)] = rest / u[(i, i)];
        }
    }
}

fn main() {
    let (n, sides) = (harness::size(71, 900), harness::size(85, 700));
    let mut u = Matrix { rows: n, columns: n, data: vec![0.0; n * n] };
    let mut x = Matrix { rows: n, columns: sides, data: vec![0.0; n * sides] };
    harness::fill_f64(&mut u.data, 1);
    harness::fill_f64(&mut x.data, 2);
    (0..n).for_each(|i| u[(i, i)] += n as f64);
    harness::start();
    solve(&u, &mut x);
    harness::stop();
    harness::hash_f64(&x.data);
}
