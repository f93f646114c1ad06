/* timer LIBRARY...: for each line "N M K RATE" of its input, times `kernel` of each library in turn,
 * several times over, and prints the least nanoseconds of one call for each. -DT= gives the elements' type. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef __SSE__
#include <xmmintrin.h>
#endif

enum { ELEMENTS = 1 << 23, ROUNDS = 4, MOST_LIBRARIES = 16 };
typedef void Kernel(long n, long m, long k, T *a, T *b, T *c, T *d, T limit);

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
  int libraries = count - 1;
  Kernel *kernels[MOST_LIBRARIES];
  if (libraries > MOST_LIBRARIES) return 2;
  for (int which = 0; which < libraries; which++) {
    void *library = dlopen(words[which + 1], RTLD_NOW);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 2;
    kernels[which] = (Kernel *)dlsym(library, "kernel");
  }
#ifdef __SSE__
  /* A kernel runs again and again on its own output, which may decay to slow denormals. */
  _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
  /* Values from 1 to 101. The arrays start in different sets of the caches. */
  T *arrays[4];
  unsigned state = 1;
  for (int which = 0; which < 4; which++) {
    arrays[which] = (T *)malloc((ELEMENTS + 1024) * sizeof(T)) + 168 * which;
    for (long at = 0; at < ELEMENTS; at++)
      arrays[which][at] = (T)(1 + (state = state * 1664525 + 1013904223) * (100 / 4294967296.0));
  }

  long n, m, k;
  double rate;
  while (scanf("%ld %ld %ld %lf", &n, &m, &k, &rate) == 4) {
    double least[MOST_LIBRARIES];
    for (int round = 0; round < ROUNDS; round++)
      for (int which = 0; which < libraries; which++) {
        /* Doubles the calls until the clock's own time no longer counts. The earlier ones warm the caches. */
        double took = 0;
        long calls = 1;
        for (; took < 2e5; calls *= 2) {
          double start = now();
          for (long call = 0; call < calls; call++)
            kernels[which](n, m, k, arrays[0], arrays[1], arrays[2], arrays[3], (T)(1 + 100.5 * rate));
          took = now() - start;
        }
        took /= calls / 2;
        if (round == 0 || took < least[which]) least[which] = took;
      }
    for (int which = 0; which < libraries; which++) printf("%.4g ", least[which]);
    printf("\n");
  }
}
