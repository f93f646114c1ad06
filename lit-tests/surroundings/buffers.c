// Large buffers come from mmap, and only a bounded amount is kept. This catches a buffer that two
// threads, a signal handler or a forked child share, one that leaks, and a failed mmap that is used.
// RUN: SCOPTILE_OPTIONS='trace;only=^product$;sample=%S/Inputs/packed-product.json' \
// RUN:   %clang -O2 -fPIC -fpass-plugin=%plugin -c %S/Inputs/nests.c -o %t.o
// RUN: %clang -O2 -pthread %s %t.o -o %t
// RUN: %t threads 2>&1 | FileCheck %s
// RUN: %t signal 2>&1 | FileCheck %s
// RUN: %t fork 2>&1 | FileCheck %s
// RUN: %t limit 2>&1 | FileCheck %s --check-prefix=LIMIT
// CHECK: scoptile: product{{.*}}: fast {{[1-9][0-9]*}}, original 0
// LIMIT: scoptile: product{{.*}}: fast 1, original 1
#include "Inputs/product.h"
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 320, CASES = 4, THREADS = 24 };
void product(int n, double *c, double *a, double *b);

// The pages of the address space. Buffers come by the system call itself, which no wrapper sees.
static long pages(void) {
  char text[64] = {0};
  int file = open("/proc/self/statm", O_RDONLY);
  assert(read(file, text, sizeof text - 1) > 0);
  close(file);
  return atol(text);
}

static double inputs[CASES][N * N], outputs[THREADS][N * N] __attribute__((aligned(65536)));
static unsigned long long expected[CASES];

static void check(long slot) {
  memset(outputs[slot], 0, sizeof outputs[slot]);
  product(N, outputs[slot], inputs[slot % CASES], inputs[slot % CASES]);
  assert(hash(outputs[slot], N * N) == expected[slot % CASES]);
}

static pthread_barrier_t start;
static void *worker(void *slot) {
  pthread_barrier_wait(&start);
  check((long)slot);
  return 0;
}

static void threads(void) {
  static char stacks[THREADS][1 << 18] __attribute__((aligned(65536)));
  free(malloc(1));
  long before = pages();
  check(0);
  long one = pages() - before;
  assert(one > 0);
  pthread_barrier_init(&start, 0, THREADS);
  for (int round = 0; round < 3; round++) {
    pthread_t all[THREADS];
    for (long i = 0; i < THREADS; i++) {
      pthread_attr_t settings;
      pthread_attr_init(&settings);
      pthread_attr_setstack(&settings, stacks[i], sizeof stacks[i]);
      pthread_create(all + i, &settings, worker, (void *)i);
    }
    for (long i = 0; i < THREADS; i++) pthread_join(all[i], 0);
    assert(pages() - before < THREADS * one / 2);
  }
}

// A product stops half way through its output, at a page that it may not write. The handler runs
// another, which stops likewise.
static int depth;
static void *middle(int slot) { return (void *)((long)(outputs[slot] + N * N / 2) & -65536); }
static void interrupted(int slot) {
  memset(outputs[slot], 0, sizeof outputs[slot]);
  if (slot < CASES - 1) mprotect(middle(slot), 65536, PROT_READ);
  product(N, outputs[slot], inputs[slot], inputs[slot]);
  assert(hash(outputs[slot], N * N) == expected[slot]);
}
static void handler(int signal) {
  assert(depth < CASES - 1);
  mprotect(middle(depth), 65536, PROT_READ | PROT_WRITE);
  interrupted(++depth);
}

static void signals(void) {
  check(0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_NODEFER}, 0);
  interrupted(0);
  assert(depth == CASES - 1);
}

static void forks(void) {
  check(0);
  pid_t child = fork();
  for (int round = 0; round < 8; round++) check(child ? 1 : 2);
  if (!child) _exit(0);
  int status;
  assert(waitpid(child, &status, 0) == child && status == 0);
}

static void limit(void) {
  struct rlimit before;
  getrlimit(RLIMIT_AS, &before);
  setrlimit(RLIMIT_AS, &(struct rlimit){0, before.rlim_max});
  errno = EDOM;
  check(0);
  assert(errno == EDOM);
  setrlimit(RLIMIT_AS, &before);
  check(1);
}

int main(int count, char **words) {
  for (int which = 0; which < CASES; which++) {
    fill(inputs[which], N * N, which);
    PRODUCT(N, outputs[which], inputs[which], inputs[which])
    expected[which] = hash(outputs[which], N * N);
  }
  if (!strcmp(words[1], "threads")) threads();
  if (!strcmp(words[1], "signal")) signals();
  if (!strcmp(words[1], "fork")) forks();
  if (!strcmp(words[1], "limit")) limit();
}
