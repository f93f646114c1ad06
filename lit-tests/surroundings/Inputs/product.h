/* The nest that most tests in this folder hold, and ways to fill and compare its arrays. */
#define NOINLINE __attribute__((noinline))

#define PRODUCT(n, c, a, b)       \
  for (int i = 0; i < n; i++)     \
    for (int k = 0; k < n; k++)   \
      for (int j = 0; j < n; j++) c[i * n + j] += a[i * n + k] * b[k * n + j];

/* Values with long fractions, so that another order or another rounding gives other bits. */
static inline void fill(double *values, long count, int seed) {
  for (long i = 0; i < count; i++) values[i] = 1.0 / ((i + seed) % 97 + 3);
}

static inline unsigned long long hash(const double *values, long count) {
  unsigned long long result = 0, bits;
  for (long i = 0; i < count; i++) {
    __builtin_memcpy(&bits, values + i, sizeof bits);
    result = (result ^ result >> 29) * 1000003 + bits;
  }
  return result;
}
