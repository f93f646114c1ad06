//! Transforms signals with RustFFT's scalar algorithms, at lengths that each select another one.

mod cases;

use cases::{case, float_bits, noise};
use rustfft::FftPlannerScalar;
use rustfft::num_complex::Complex32;

fn main() {
    for (name, length, repeats) in
        [("power-of-two", 1 << 18, 60), ("mixed-radix", 44_100, 300), ("prime", 10_007, 400)]
    {
        let fft = FftPlannerScalar::new().plan_fft_forward(length as usize);
        let signal: Vec<_> = (0..length)
            .map(|i| Complex32::new(noise(2 * i).into(), noise(2 * i + 1).into()))
            .collect();
        let transform = || {
            let mut spectrum = signal.clone();
            fft.process(&mut spectrum);
            spectrum
        };
        case(name, repeats, transform, |spectrum| {
            float_bits(spectrum.iter().flat_map(|z| [z.re, z.im]))
        });
    }
}
