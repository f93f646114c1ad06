// Transforms and smooths signals with GSL, which itself aborts on an error.

#include "cases.h"
#include <gsl/gsl_fft_complex.h>
#include <gsl/gsl_filter.h>
#include <gsl/gsl_wavelet2d.h>

int main(int argc, char **argv) {
  CASE("fft") {
    int n = 44100;
    double *signal = noisy_doubles(2 * n);
    gsl_fft_complex_wavetable *table = gsl_fft_complex_wavetable_alloc(n);
    gsl_fft_complex_workspace *work = gsl_fft_complex_workspace_alloc(n);
    for (int i = 0; i < 150; i++) {
      TIMED(gsl_fft_complex_forward(signal, 1, n, table, work));
      TIMED(gsl_fft_complex_inverse(signal, 1, n, table, work));
    }
    hash(signal, 2 * n * sizeof *signal);
  }
  CASE("wavelet") {
    int n = 1024;
    double *image = noisy_doubles(n * n);
    gsl_wavelet *wavelet = gsl_wavelet_alloc(gsl_wavelet_daubechies, 8);
    gsl_wavelet_workspace *work = gsl_wavelet_workspace_alloc(n);
    for (int i = 0; i < 4; i++)
      TIMED(gsl_wavelet2d_transform_forward(wavelet, image, n, n, n, work));
    hash(image, n * n * sizeof *image);
  }
  CASE("gaussian") {
    int n = 2000000;
    gsl_vector_view signal = gsl_vector_view_array(noisy_doubles(n), n);
    gsl_vector *smooth = gsl_vector_calloc(n);
    gsl_filter_gaussian_workspace *work = gsl_filter_gaussian_alloc(51);
    TIMED(gsl_filter_gaussian(GSL_FILTER_END_PADVALUE, 3, 0, &signal.vector, smooth, work));
    hash(smooth->data, n * sizeof *smooth->data);
  }
}
