// What the C and C++ drivers share. Each case prints its name, its seconds and a hash of its bits.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char *case_name;
static double case_start, case_seconds;
static uint64_t case_hash, random_state;

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// Says whether to run the case. Its data does not depend on which cases ran before it.
static inline int begin_case(const char *name, const char *only) {
  case_name = name;
  case_seconds = 0;
  case_hash = 0xcbf29ce484222325;
  random_state = 1;
  return !only || !strcmp(name, only);
}

static inline int end_case(void) {
  printf("%s %.6f %016llx\n", case_name, case_seconds, (unsigned long long)case_hash);
  fflush(stdout);
  return 0;
}

// For `main`: runs the statement that follows, unless the program's argument names another case.
#define CASE(name) for (int go = begin_case(name, argv[1]); go; go = end_case())

// Adds the time of a statement to the case.
#define TIMED(...)                                                                                 \
  do {                                                                                             \
    case_start = now();                                                                            \
    __VA_ARGS__;                                                                                   \
    case_seconds += now() - case_start;                                                            \
  } while (0)

// A call that fails would be fast and give the same bits in both builds, so it must end the run.
static inline void require(int success) {
  if (!success) {
    fprintf(stderr, "%s: the library reports an error\n", case_name);
    exit(1);
  }
}

static inline void hash(const void *result, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    case_hash = (case_hash ^ ((const unsigned char *)result)[i]) * 0x100000001b3;
}

// The next number of a fixed sequence, between -1 and 1.
static inline double noise(void) {
  random_state = random_state * 6364136223846793005 + 1442695040888963407;
  return (random_state >> 11) * 0x1p-52 - 1;
}

static inline double *noisy_doubles(size_t count) {
  double *values = (double *)malloc(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = noise();
  return values;
}

static inline float *noisy_floats(size_t count) {
  float *values = (float *)malloc(count * sizeof *values);
  for (size_t i = 0; i < count; i++)
    values[i] = noise();
  return values;
}

// A symmetric matrix, which its heavy diagonal makes positive definite.
static inline double *positive_definite(int n) {
  double *a = noisy_doubles(n * n);
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++)
      a[i * n + j] = a[j * n + i];
    a[i * n + i] += n;
  }
  return a;
}
