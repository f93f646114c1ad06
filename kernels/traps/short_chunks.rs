//! Catches taking every chunk to be whole: the last one is short, the only one is, or there is none.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn distances(queries: &[f32], points: &[f32], size: usize, found: &mut [f32]) {
    for (query, slot) in queries.chunks(size).zip(found.iter_mut()) {
        for point in points.chunks(size) {
            *slot += query.iter().zip(point).fold(0.0, |sum, (a, b)| sum + (a - b).abs());
        }
    }
}

#[inline(never)]
fn add_rows(cells: &mut [f32], size: usize, sums: &mut [f32]) {
    for row in cells.chunks_mut(size) {
        for (cell, sum) in row.iter_mut().zip(sums.iter_mut()) {
            *sum = 0.5 * *sum + *cell;
            *cell = *sum;
        }
    }
}

#[inline(never)]
fn by_sixteen(cells: &[f32], sums: &mut [f32]) {
    for (row, sum) in cells.chunks(16).zip(sums.iter_mut()) {
        *sum = row.iter().fold(*sum, |sum, cell| 0.5 * sum + cell);
    }
}

#[inline(never)]
fn filter(signal: &[f32], taps: &[f32], out: &mut [f32]) {
    for (result, window) in out.iter_mut().zip(signal.windows(taps.len())) {
        *result += window.iter().zip(taps.iter().rev()).map(|(x, tap)| x * tap).sum::<f32>();
    }
}

fn main() {
    let size = harness::opaque(24);
    let whole = 50 * size;
    let lengths = [(whole, whole), (whole - 1, whole), (whole, whole + 1), (5, whole), (whole, 5), (whole, 0), (0, 0)];
    for (first, second) in lengths {
        let (mut queries, mut points, mut found) = (vec![0.0; first], vec![0.0; second], vec![0.0; 90]);
        harness::fill_f32(&mut queries, 1);
        harness::fill_f32(&mut points, 2);
        distances(&queries, &points, size, &mut found);
        by_sixteen(&queries, &mut found);
        filter(&points, &[0.25; 24][..size], &mut found);
        add_rows(&mut points, size, &mut found);
        harness::hash_f32(&found);
        harness::hash_f32(&points);
    }
}
