/* The forward pass of a Viterbi decoder: a maximum with its position for each state, and a subscript
 * that comes from the data. */
#include "harness.h"

KERNEL void decode(int steps, int states, const int *seen, const float *move, const float *emit,
                   float *score, int *back) {
  for (int t = 1; t < steps; t++)
    for (int s = 0; s < states; s++) {
      float best = -1e30f;
      int from = 0;
      for (int p = 0; p < states; p++) {
        float value = score[(t - 1) * states + p] + move[p * states + s];
        if (value > best) {
          best = value;
          from = p;
        }
      }
      score[t * states + s] = best + emit[seen[t] * states + s];
      back[t * states + s] = from;
    }
}

int main(void) {
  int steps = bench_size(21, 1200), states = bench_size(83, 500), symbols = 12;
  int *seen = bench_alloc(4 * steps), *back = bench_alloc(4 * steps * states);
  float *move = bench_alloc(4 * states * states), *emit = bench_alloc(4 * symbols * states);
  float *score = bench_alloc(4 * steps * states);
  bench_fill_i32(seen, steps, 1, symbols);
  bench_fill_f32(move, states * states, 2);
  bench_fill_f32(emit, symbols * states, 3);
  bench_start();
  decode(steps, states, seen, move, emit, score, back);
  bench_stop();
  bench_hash_f32(score, steps * states);
  bench_hash(back, 4 * steps * states);
}
