//! Filters a grey image of three million pixels with imageproc.

mod cases;

use cases::{case, float_bits, noise};
use imageproc::definitions::Image;
use imageproc::distance_transform::Norm;
use imageproc::geometric_transformations::{Border, Interpolation, rotate_about_center};
use imageproc::image::{GrayImage, Luma};
use imageproc::template_matching::{MatchTemplateMethod, match_template};
use imageproc::{edges, filter, gradients, integral_image, morphology};

/// Black squares on a noisy ground.
fn picture(width: u32, height: u32) -> GrayImage {
    GrayImage::from_fn(width, height, |x, y| {
        let black = (x / 40 + y / 40) % 3 == 0;
        Luma([if black { 0 } else { 160 + noise(y * width + x) / 8 }])
    })
}

fn main() {
    let image = &picture(2000, 1500);
    let raw = GrayImage::into_raw;
    case("gaussian", 2, || filter::gaussian_blur_f32(image, 3.0), raw);
    case("box", 10, || filter::box_filter(image, 5, 5), raw);
    case("median", 1, || filter::median_filter(image, 2, 2), raw);
    case("sharpen", 15, || filter::sharpen3x3(image), raw);
    case("sobel", 3, || gradients::sobel_gradients(image), Image::into_raw);
    case("canny", 1, || edges::canny(image, 40.0, 100.0), raw);
    case("erode", 12, || morphology::erode(image, Norm::LInf, 3), raw);
    let rotate =
        || rotate_about_center(image, 0.3, Interpolation::Bilinear, Border::Constant(Luma([0])));
    case("rotate", 4, rotate, raw);
    let integral = || integral_image::integral_image::<_, u32>(image);
    case("integral", 50, integral, Image::into_raw);
    let (scene, template) = (picture(800, 600), picture(16, 16));
    let search = || match_template(&scene, &template, MatchTemplateMethod::SumOfSquaredErrors);
    case("template", 1, search, |scores| float_bits(scores.into_raw()));
}
