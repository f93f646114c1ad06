// Stands in for the OpenMP run-time, to tell how a plan would fare on more threads than the machine has.
//
// A team's loop runs on the caller alone. Its workers take iterations from a counter at the start of their
// record, so a second thread can watch that counter and time each iteration. The iterations are then dealt
// out in order to the least loaded of many imagined threads, and the busiest one gives the time to the barrier.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_THREADS = 64 };
static struct Machine {
  int threads;
  double load[MOST_THREADS], seconds;
} machines[] = {{.threads = 1}, {.threads = 16}, {.threads = MOST_THREADS}};
#define EACH_MACHINE(m) for (struct Machine *m = machines; m < (&machines)[1]; m++)

static long barriers;
static atomic_size_t *_Atomic counter;
static atomic_bool is_watching;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

static void deal(double seconds) {
  EACH_MACHINE(machine) {
    double *least = machine->load;
    for (int thread = 1; thread < machine->threads; thread++)
      if (machine->load[thread] < *least) least = &machine->load[thread];
    *least += seconds;
  }
}

static void wait_at_barrier(void) {
  barriers++;
  EACH_MACHINE(machine) {
    double busiest = 0;
    for (int thread = 0; thread < machine->threads; thread++) {
      if (machine->load[thread] > busiest) busiest = machine->load[thread];
      machine->load[thread] = 0;
    }
    machine->seconds += busiest;
  }
}

static void watch_team(atomic_size_t *taken) {
  size_t seen = 0;
  double since = now();
  is_watching = 1;
  for (int is_running = 1; is_running;) {
    is_running = counter != NULL;
    size_t count = *taken;
    if (count == seen) continue;
    // Iterations that went by between two looks share the time.
    double then = now(), each = (then - since) / (count - seen);
    for (; seen < count; seen++) deal(each);
    since = then;
  }
  wait_at_barrier();
  is_watching = 0;
}

static void *watch(void *unused) {
  for (;;) {
    atomic_size_t *taken = counter;
    if (taken) watch_team(taken);
  }
  return unused;
}

void GOMP_parallel(void (*worker)(void *), void *record, unsigned threads, unsigned flags) {
  // The plan itself asks for one thread where a loop is too short to share.
  if (threads == 1) return worker(record);
  counter = record;
  while (!is_watching) {}
  worker(record);
  counter = NULL;
  while (is_watching) {}
}

int omp_get_max_threads(void) { return 2; }
int omp_get_thread_num(void) { return 0; }

static void report(void) {
  fprintf(stderr, "barriers %ld\n", barriers);
  EACH_MACHINE(machine) fprintf(stderr, "teams on %d: %.9f\n", machine->threads, machine->seconds);
}

__attribute__((constructor)) static void start(void) {
  pthread_t watcher;
  if (pthread_create(&watcher, NULL, watch, NULL)) abort();
  atexit(report);
}
