// Changes the tempo and the rate of stereo sound, and looks for its beat, with SoundTouch.

#include "cases.h"
#include <BPMDetect.h>
#include <SoundTouch.h>
#include <cmath>
#include <vector>

constexpr int RATE = 44100, CHANNELS = 2, BLOCK = RATE / 10;

// A tone and some noise, which swell twice a second.
static std::vector<float> one_second() {
  std::vector<float> samples(RATE * CHANNELS);
  for (size_t i = 0; i < samples.size(); i++)
    samples[i] = (0.5 * std::sin(0.03 * i) + 0.2 * noise()) * (i % RATE) / RATE;
  return samples;
}

static void change(double tempo, double rate, int seconds) {
  soundtouch::SoundTouch processor;
  processor.setSampleRate(RATE);
  processor.setChannels(CHANNELS);
  processor.setTempo(tempo);
  processor.setRate(rate);
  std::vector<float> input = one_second(), output(RATE * CHANNELS);
  for (int frame = 0; frame < seconds * RATE; frame += BLOCK) {
    unsigned frames;
    TIMED(processor.putSamples(&input[frame % RATE * CHANNELS], BLOCK);
          frames = processor.receiveSamples(output.data(), RATE));
    hash(output.data(), frames * CHANNELS * sizeof(float));
  }
}

int main(int argc, char **argv) {
  CASE("tempo") change(1.25, 1, 40);
  CASE("rate") change(1, 1.1, 20);
  CASE("beat") {
    soundtouch::BPMDetect detector(CHANNELS, RATE);
    std::vector<float> input = one_second();
    for (int frame = 0; frame < 60 * RATE; frame += BLOCK)
      TIMED(detector.inputSamples(&input[frame % RATE * CHANNELS], BLOCK));
    float beats_a_minute = detector.getBpm();
    hash(&beats_a_minute, sizeof beats_a_minute);
    std::vector<float> times(detector.getBeats(nullptr, nullptr, 0)), strengths(times.size());
    detector.getBeats(times.data(), strengths.data(), times.size());
    hash(times.data(), times.size() * sizeof(float));
    hash(strengths.data(), strengths.size() * sizeof(float));
  }
}
