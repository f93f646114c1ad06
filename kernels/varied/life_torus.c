/* The game of life on a torus. Neighbours wrap by a remainder with a run-time size. */
#include "harness.h"

KERNEL void generation(int w, int h, const unsigned char *now, unsigned char *next) {
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      int alive = 0;
      for (int dy = -1; dy <= 1; dy++)
        for (int dx = -1; dx <= 1; dx++)
          if (dx || dy) alive += now[(y + dy + h) % h * w + (x + dx + w) % w];
      next[y * w + x] = alive == 3 || (alive == 2 && now[y * w + x]);
    }
}

int main(void) {
  int w = bench_size(157, 2000), h = bench_size(61, 1500), rounds = bench_size(3, 12);
  unsigned char *a = bench_alloc(w * h), *b = bench_alloc(w * h);
  bench_fill_u8(a, w * h, 1);
  for (int i = 0; i < w * h; i++) a[i] &= 1;
  bench_start();
  for (int r = 0; r < rounds; r++) {
    generation(w, h, a, b);
    generation(w, h, b, a);
  }
  bench_stop();
  bench_hash(a, w * h);
}
