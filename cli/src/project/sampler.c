/* Preloaded into the user's program by `scoptile try`. It notes where the program is at each tick of its CPU time,
 * and at exit appends a line "TICKS OFFSET OBJECT" for each sample to the file that SCOPTILE_SAMPLES names.
 *
 * Unlike perf it needs no privilege. The signal is one that is ignored by default, and the timer one that `exec`
 * deletes, so neither can end a child that lacks this library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { CAPACITY = 1 << 20, TICK_NANOSECONDS = 1000000 };

static struct {
  void *address;
  int ticks;
} samples[CAPACITY];
static atomic_uint count;
static char file[PATH_MAX];

static void take_sample(int signal, siginfo_t *info, void *context) {
  (void)signal;
  mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
  unsigned index = info->si_code == SI_TIMER ? count++ : CAPACITY;
  if (index >= CAPACITY) return;
#if defined(__x86_64__)
  samples[index].address = (void *)machine->gregs[REG_RIP];
#else
  samples[index].address = (void *)machine->pc;
#endif
  /* The kernel looks at CPU timers only at its own, slower tick. */
  samples[index].ticks = 1 + info->si_overrun;
}

static void start_timer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
  struct itimerspec period = {{0, TICK_NANOSECONDS}, {0, TICK_NANOSECONDS}};
  timer_t timer;
  count = 0;
  if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) == 0) timer_settime(timer, 0, &period, NULL);
}

__attribute__((constructor)) static void start(void) {
  const char *given = getenv("SCOPTILE_SAMPLES");
  if (!given) return;
  snprintf(file, sizeof file, "%s", given);
  sigaction(SIGURG, &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
  pthread_atfork(NULL, NULL, start_timer);
  start_timer();
}

__attribute__((destructor)) static void write_samples(void) {
  unsigned taken = count < CAPACITY ? count : CAPACITY;
  char program[PATH_MAX] = "";
  FILE *output = taken && readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? fopen(file, "a") : NULL;
  if (!output) return;
  /* Whole lines keep those of several processes apart. */
  setlinebuf(output);
  for (unsigned index = 0; index < taken; index++) {
    Dl_info symbol;
    struct link_map *object;
    if (dladdr1(samples[index].address, &symbol, (void **)&object, RTLD_DL_LINKMAP))
      fprintf(output, "%d %zu %s\n", samples[index].ticks, (size_t)samples[index].address - object->l_addr,
              object->l_name[0] ? object->l_name : program);
    else
      fprintf(output, "%d 0 unknown code\n", samples[index].ticks);
  }
  fclose(output);
}
