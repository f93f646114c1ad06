//! An edge map of a packed RGB image: grey, Sobel in x and y, the gradient's magnitude, and a
//! threshold. The stencils index their Vecs, and the pointwise stages are iterator chains.
#[path = "../harness.rs"]
mod harness;

#[inline(never)]
fn edge_map(rgb: &[u8], edges: &mut [u8], width: usize, height: usize, threshold: f32) {
    let grey: Vec<f32> = rgb
        .chunks_exact(3)
        .map(|p| 0.299 * p[0] as f32 + 0.587 * p[1] as f32 + 0.114 * p[2] as f32)
        .collect();
    let at = |x: usize, y: usize| grey[y * width + x];

    let mut gx = vec![0.0f32; width * height];
    for y in 1..height - 1 {
        for x in 1..width - 1 {
            let left = at(x - 1, y - 1) + 2.0 * at(x - 1, y) + at(x - 1, y + 1);
            let right = at(x + 1, y - 1) + 2.0 * at(x + 1, y) + at(x + 1, y + 1);
            gx[y * width + x] = right - left;
        }
    }

    let mut gy = vec![0.0f32; width * height];
    for y in 1..height - 1 {
        for x in 1..width - 1 {
            let above = at(x - 1, y - 1) + 2.0 * at(x, y - 1) + at(x + 1, y - 1);
            let below = at(x - 1, y + 1) + 2.0 * at(x, y + 1) + at(x + 1, y + 1);
            gy[y * width + x] = below - above;
        }
    }

    let magnitude: Vec<f32> = gx.iter().zip(&gy).map(|(x, y)| (x * x + y * y).sqrt()).collect();
    for (edge, &strength) in edges.iter_mut().zip(&magnitude) {
        *edge = if strength > threshold { 255 } else { 0 };
    }
}

fn main() {
    let (width, height) = (harness::size(129, 3840), harness::size(95, 2160));
    let frames = harness::size(2, 4);
    let (mut rgb, mut edges) = (vec![0u8; 3 * width * height], vec![1u8; width * height]);
    harness::fill_u8(&mut rgb, 1);
    harness::start();
    for _ in 0..frames {
        edge_map(&rgb, &mut edges, width, height, 200.0);
    }
    harness::stop();
    harness::hash(&edges);
}
