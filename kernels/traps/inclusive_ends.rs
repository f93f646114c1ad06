//! Catches stepping the counter of an inclusive range past its end: the range ends at its type's
//! greatest or least value, is empty or has one value, or is looked at after the loop.
#[path = "../harness.rs"]
mod harness;

use std::ops::RangeInclusive;

const COLUMNS: usize = 40;
type Grid = [[u32; COLUMNS]; 256];

macro_rules! sweeps {
    ($upwards:ident, $downwards:ident, $type:ty) => {
        #[inline(never)]
        fn $upwards(grid: &mut Grid, first: $type, last: $type) {
            for j in 1..COLUMNS {
                for i in first..=last {
                    let row = &mut grid[i.wrapping_sub(first) as usize % 256];
                    row[j] = row[j - 1].wrapping_mul(3) ^ row[j] ^ i as u32;
                }
            }
        }

        #[inline(never)]
        fn $downwards(grid: &mut Grid, first: $type, last: $type) {
            for i in (first..=last).rev() {
                for j in 0..COLUMNS {
                    grid[0][j] = grid[0][j].wrapping_mul(3) ^ i as u32;
                }
            }
        }

        let (least, most) = (<$type>::MIN, <$type>::MAX);
        let ends = [(3, 90), (most - 70, most), (least, least + 70), (most, most), (5, 4), (most, least)];
        for (first, last) in ends {
            let mut grid = [[1; COLUMNS]; 256];
            let (first, last) = std::hint::black_box((first, last));
            $upwards(&mut grid, first, last);
            $downwards(&mut grid, first, last);
            harness::hash(grid.as_flattened());
        }
    };
}

#[inline(never)]
fn columns(cells: &mut [u32], width: usize, first: usize, last: usize) {
    for j in 1..=width - 1 {
        for i in first..=last {
            cells[i * width + j] ^= cells[i * width + j - 1].wrapping_mul(3);
        }
    }
}

#[inline(never)]
fn used_up(grid: &mut Grid, range: &mut RangeInclusive<u8>) {
    for i in range.by_ref() {
        for j in 0..COLUMNS {
            grid[usize::from(i)][j] ^= grid[0][j].wrapping_add(j as u32);
        }
    }
}

fn main() {
    sweeps!(up_u8, down_u8, u8);
    sweeps!(up_i8, down_i8, i8);
    sweeps!(up_i32, down_i32, i32);
    sweeps!(up_usize, down_usize, usize);

    std::panic::set_hook(Box::new(|_| {}));
    let width = harness::opaque(67);
    for (first, last) in [(0, 89), (89, 89), (9, 8), (50, 90), (0, usize::MAX)] {
        let mut cells = vec![0; 90 * width];
        cells.iter_mut().zip(1..).for_each(|(cell, number)| *cell = number);
        let run = || columns(&mut cells, width, harness::opaque(first), harness::opaque(last));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        harness::hash(&[u8::from(outcome.is_ok())]);
        harness::hash(&cells);
    }
    for range in [0..=255, 7..=100, 255..=255, 9..=8] {
        let (mut grid, mut range) = ([[1; COLUMNS]; 256], std::hint::black_box(range));
        used_up(&mut grid, &mut range);
        harness::hash(format!("{range:?}").as_bytes());
        harness::hash(grid.as_flattened());
    }
}
