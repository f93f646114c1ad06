// A thread-local array or bound is the calling thread's. This catches an address that is taken once
// for all callers, or taken again in a worker thread.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -pthread 2>&1 | FileCheck %s
// RUN: SCOPTILE_OPTIONS=trace %same %s -pthread -fPIC -ftls-model=global-dynamic 2>&1 | FileCheck %s
// RUN: OMP_NUM_THREADS=3 SCOPTILE_OPTIONS='force;parallel;trace' %same %s -fopenmp 2>&1 | FileCheck %s
// CHECK: scoptile: product{{.*}}: fast 3, original 0
#include "Inputs/product.h"
#include <pthread.h>
#include <stdio.h>

enum { N = 120 };
_Thread_local double a[N * N], b[N * N], c[N * N];
_Thread_local int side;

NOINLINE void product(void) { PRODUCT(side, c, a, b) }

static void *run(void *number) {
  side = N - (long)number;
  fill(a, N * N, side), fill(b, N * N, 1);
  product();
  printf("%llx\n", hash(c, N * N));
  return 0;
}

int main(void) {
  run(0);
  for (long number = 1; number < 3; number++) {
    pthread_t thread;
    pthread_create(&thread, 0, run, (void *)number);
    pthread_join(thread, 0);
  }
}
