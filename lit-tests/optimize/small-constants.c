// A helper that one caller gives small constants is inlined as in the plain build, and only then looked at.
// RUN: %clang -O3 -march=haswell -fpass-plugin=%plugin -S -emit-llvm %s -o - | FileCheck %s
// CHECK: define {{.*}} @shrink(
// CHECK-NOT: {{@narrow[(.]}}

static inline void narrow(unsigned char *restrict out, const unsigned char *restrict in, int height, int width,
                          int channels, int factor) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      for (int c = 0; c < channels; c++) {
        int sum = factor / 2;
        for (int k = 0; k < factor; k++) sum += in[((y * width + x) * factor + k) * channels + c];
        out[(y * width + x) * channels + c] = sum / factor;
      }
}

void shrink(unsigned char *out, const unsigned char *in, int height, int width, int channels, int factor) {
  if (channels == 3 && factor == 2) return narrow(out, in, height, width, 3, 2);
  narrow(out, in, height, width, channels, factor);
}
