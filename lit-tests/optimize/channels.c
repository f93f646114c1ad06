// Many channels repay a block of several statements, and three do not.
// REQUIRES: avx2
// RUN: SCOPTILE_OPTIONS='trace;only=kernel' %same %s -march=haswell 2>&1 | FileCheck %s
// CHECK: kernel{{.*}} fast 1, original 1
#include "Inputs/check.h"

NOINLINE void kernel(long count, long length, float **channels, const float *k) {
  for (long c = 0; c < count; c++) {
    float z1 = 0, z2 = 0;
    for (long t = 0; t < length; t++) {
      float in = channels[c][t], out = k[0] * in + z1;
      z1 = k[1] * in - k[3] * out + z2;
      z2 = k[2] * in - k[4] * out;
      channels[c][t] = out;
    }
  }
}

int main(void) {
  long length = opaque(3000);
  float *samples = (float *)doubles(24 * length), *channels[48], k[] = {0.5, 0.2, 0.1, -0.3, 0.1};
  for (long at = 0; at < 48 * length; at++) samples[at] = at % 17;
  for (long c = 0; c < 48; c++) channels[c] = samples + c * length;
  kernel(opaque(3), length, channels, k);
  kernel(opaque(48), length, channels, k);
  digest(samples, 192 * length);
}
