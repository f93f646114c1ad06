//! For each query, the nearest of some points. Iterators over chunks, with enumerate and a best so far.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn nearest(queries: &[f32], points: &[f32], dim: usize, found: &mut [u32]) {
    for (query, slot) in queries.chunks(dim).zip(found.iter_mut()) {
        let mut best = (f32::INFINITY, 0);
        for (index, point) in points.chunks(dim).enumerate() {
            let distance = query.iter().zip(point).fold(0.0, |sum, (a, b)| sum + (a - b).abs());
            if distance < best.0 {
                best = (distance, index);
            }
        }
        *slot = best.1 as u32;
    }
}

fn main() {
    let (n, m, dim) = (harness::size(101, 3000), harness::size(75, 2000), harness::size(19, 96));
    let (mut queries, mut points, mut found) = (vec![0.0; n * dim], vec![0.0; m * dim], vec![0; n]);
    harness::fill_f32(&mut queries, 1);
    harness::fill_f32(&mut points, 2);
    harness::start();
    nearest(&queries, &points, dim, &mut found);
    harness::stop();
    harness::hash(&found);
}
