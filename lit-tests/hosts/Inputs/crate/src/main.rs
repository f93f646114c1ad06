use std::hint::black_box;

const SIDE: usize = 200;
type Matrix = [[f64; SIDE]; SIDE];

#[inline(never)]
fn product(z: &mut Matrix, x: &Matrix, y: &Matrix) {
    for i in 0..SIDE {
        for j in 0..SIDE {
            for k in 0..SIDE {
                z[i][j] += x[i][k] * y[k][j];
            }
        }
    }
}

fn main() {
    let x: Matrix = std::array::from_fn(|i| std::array::from_fn(|j| 1.0 / (1 + i + 2 * j) as f64));
    let mut z = [[0.0; SIDE]; SIDE];
    product(black_box(&mut z), black_box(&x), black_box(&x));
    for n in 0..SIDE * SIDE {
        let (i, j) = (n / SIDE, n % SIDE);
        let sum = (0..SIDE).fold(0.0, |sum, k| black_box(sum + x[i][k] * x[k][j]));
        assert_eq!(z[i][j].to_bits(), f64::to_bits(sum));
    }
    println!("same bits");
}
