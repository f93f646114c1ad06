//! Diffusion on a flat grid. The two buffers are vectors that mem::swap exchanges.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn diffuse(now: &mut Vec<f32>, next: &mut Vec<f32>, w: usize, h: usize, steps: usize) {
    for _ in 0..steps {
        for y in 1..h - 1 {
            for x in 1..w - 1 {
                let at = y * w + x;
                let around = now[at - 1] + now[at + 1] + now[at - w] + now[at + w];
                next[at] = now[at] + 0.2 * (around - 4.0 * now[at]);
            }
        }
        std::mem::swap(now, next);
    }
}

fn main() {
    let (w, h) = (harness::size(131, 3100), harness::size(75, 2700));
    let mut now = vec![0.0; w * h];
    harness::fill_f32(&mut now, 1);
    let mut next = now.clone();
    harness::start();
    diffuse(&mut now, &mut next, w, h, harness::size(21, 40));
    harness::stop();
    harness::hash_f32(&now);
}
