//! A long filter over a signal, by windows, zip and sum.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn filter(signal: &[f32], taps: &[f32], out: &mut [f32]) {
    for (result, window) in out.iter_mut().zip(signal.windows(taps.len())) {
        *result = window.iter().zip(taps.iter().rev()).map(|(x, tap)| x * tap).sum();
    }
}

fn main() {
    let (n, length) = (harness::size(701, 2_000_000), harness::size(33, 255));
    let (mut signal, mut taps, mut out) = (vec![0.0; n], vec![0.0; length], vec![0.0; n]);
    harness::fill_f32(&mut signal, 1);
    harness::fill_f32(&mut taps, 2);
    harness::start();
    filter(&signal, &taps, &mut out);
    harness::stop();
    harness::hash_f32(&out);
}
