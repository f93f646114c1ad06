// Resamples sound, cancels its echo and removes its noise with SpeexDSP.

#include "cases.h"
#include <math.h>
#include <speex/speex_echo.h>
#include <speex/speex_preprocess.h>
#include <speex/speex_resampler.h>

enum { RATE = 16000, FRAME = 256 };

static void speak(spx_int16_t *frame, int index) {
  for (int i = 0; i < FRAME; i++)
    frame[i] = 4000 * sin(0.1 * (index * FRAME + i)) * (index % 64 < 40) + 1000 * noise();
}

int main(int argc, char **argv) {
  spx_int16_t played[FRAME], heard[FRAME], cleaned[FRAME];
  CASE("resample") {
    SpeexResamplerState *resampler = speex_resampler_init(1, 44100, 48000, 8, NULL);
    float *input = noisy_floats(44100), *output = noisy_floats(48000);
    for (int second = 0; second < 30; second++) {
      spx_uint32_t taken = 44100, made = 48000;
      TIMED(require(!speex_resampler_process_float(resampler, 0, input, &taken, output, &made)));
      hash(output, made * sizeof *output);
    }
  }
  CASE("echo") {
    SpeexEchoState *canceller = speex_echo_state_init(FRAME, 16 * FRAME);
    speex_echo_ctl(canceller, SPEEX_ECHO_SET_SAMPLING_RATE, &(int){RATE});
    for (int index = 0; index < 6000; index++) {
      speak(played, index);
      for (int i = 0; i < FRAME; i++)
        heard[i] = (i < 20 ? 0 : played[i - 20] / 2) + 100 * noise();
      TIMED(speex_echo_cancellation(canceller, heard, played, cleaned));
      hash(cleaned, sizeof cleaned);
    }
  }
  CASE("denoise") {
    SpeexPreprocessState *denoiser = speex_preprocess_state_init(FRAME, RATE);
    for (int index = 0; index < 15000; index++) {
      speak(heard, index);
      TIMED(speex_preprocess_run(denoiser, heard));
      hash(heard, sizeof heard);
    }
  }
}
