//! The product of two Vec<Vec<f64>>, with a bounds check against the length of each row.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn multiply(a: &[Vec<f64>], b: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let (n, m, p) = (a.len(), b.len(), b[0].len());
    let mut c = vec![vec![0.0; p]; n];
    for i in 0..n {
        for j in 0..p {
            for k in 0..m {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
    c
}

fn main() {
    let (n, m) = (harness::size(67, 650), harness::size(75, 700));
    let (mut a, mut b) = (vec![vec![0.0; m]; n], vec![vec![0.0; n]; m]);
    for (row, seed) in a.iter_mut().chain(&mut b).zip(1..) {
        harness::fill_f64(row, seed);
    }
    harness::start();
    let c = multiply(&a, &b);
    harness::stop();
    c.iter().for_each(|row| harness::hash_f64(row));
}
