/* Arrays with repeatable contents, and a digest of their bits on standard output. */
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

NOINLINE static long opaque(long value) {
  volatile long hidden = value;
  return hidden;
}

NOINLINE static void *doubles(long count) {
  static unsigned state = 1;
  double *data = (double *)malloc(count * sizeof *data);
  for (long i = 0; i < count; i++) data[i] = 0.5 + (state = state * 69069 + 1) / 4294967311.0;
  return data;
}

NOINLINE static void digest(const void *data, long bytes) {
  unsigned long long hash = 0;
  for (const volatile unsigned char *at = (const unsigned char *)data; bytes--; at++) hash = hash * 1099511628211u + *at;
  printf("%llx\n", hash);
}
