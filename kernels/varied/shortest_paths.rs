//! All shortest paths in a Vec<Vec<u32>>, with a saturating sum and a conditional store.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn close(distance: &mut [Vec<u32>]) {
    let n = distance.len();
    for k in 0..n {
        for i in 0..n {
            for j in 0..n {
                let through = distance[i][k].saturating_add(distance[k][j]);
                if through < distance[i][j] {
                    distance[i][j] = through;
                }
            }
        }
    }
}

fn main() {
    let n = harness::size(89, 750);
    let row = |seed: usize| {
        let mut values = vec![0; n];
        harness::fill_i32(&mut values, seed as u32, 5000);
        values.into_iter().map(|value| value as u32 + 1).collect()
    };
    let mut distance: Vec<Vec<u32>> = (0..n).map(row).collect();
    harness::start();
    close(&mut distance);
    harness::stop();
    distance.iter().for_each(|row| harness::hash(row));
}
