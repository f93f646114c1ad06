#[inline(never)]
fn product(n: usize, c: &mut [f64], a: &[f64], b: &[f64]) {
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
}

fn main() {
    let n = std::hint::black_box(400);
    let (a, b, mut c) = (vec![1.5; n * n], vec![0.5; n * n], vec![0.0; n * n]);
    product(n, &mut c, &a, &b);
    println!("{}", c[4321]);
}
