/* driver K SEED [WORD...]: runs kernel K on several sizes and layouts. For each it prints the case,
 * and then a hash of the results and the exceptions that were raised, for comparing two builds.
 *
 * The reference goes first. The subject's arrays are then placed so that the first or the last
 * byte which the reference touched lies beside an unreadable page. The words are:
 *
 *   compare   Fail unless memory, errno and what was observed are as the reference left them.
 *   poison    Put dangerous values wherever the reference touched nothing.
 *   rounding  Change the rounding mode from case to case. */
#include "data.h"
#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CASES = 7, RESULTS = 3, MARGIN = 512, TABLES = 16, REFERENCE_FAILED = 3 };

static struct arena {
  char *start, *low, *high, *moved, *mapping;
  long mapped;
} arenas[ARRAYS];
static struct table {
  char *start, *end;
} tables[TABLES];
/* `touched` has a byte for each of `memory`, if there is poison. */
static char *memory, *touched;
static int arena_bits, table_count, compares, poisons, rounds;

static int is_allowed(char *first, long bytes) {
  for (int k = 0; k < table_count; k++)
    if (first >= tables[k].start && first + bytes <= tables[k].end) return 1;
  return 0;
}

void allow(void *start, long bytes) {
  if (is_allowed(start, bytes)) return;
  if (table_count == TABLES) _exit(REFERENCE_FAILED);
  tables[table_count++] = (struct table){start, (char *)start + bytes};
}

void *touch(void *start, long bytes) {
  char *first = start;
  if (!bytes || is_allowed(first, bytes)) return start;
  if (first < memory || first + bytes > memory + ((long)ARRAYS << arena_bits)) _exit(REFERENCE_FAILED);
  struct arena *arena = &arenas[(first - memory) >> arena_bits];
  if (!arena->low || first < arena->low) arena->low = first;
  if (first + bytes > arena->high) arena->high = first + bytes;
  if (touched) memset(touched + (first - memory), 1, bytes);
  return start;
}

/* Values depend only on their place in the reference's memory. */
static void fill(char *to, const char *from, long bytes) {
  long offset = from - memory, index = offset / kernel->element;
  for (long at = 0; at < bytes; at += kernel->element, index++)
    if (touched && to != from && !touched[offset + at]) poison(to + at, index);
    else sample(to + at, offset >> arena_bits, index);
}

static int same(const char *expected, const char *actual, long bytes) {
  if (!memcmp(expected, actual, bytes)) return 1;
  for (long at = 0; at < bytes; at += kernel->element)
    if (memcmp(expected + at, actual + at, kernel->element) && !(is_nan(expected + at) && is_nan(actual + at)))
      return 0;
  return 1;
}

static void fence(struct arena *arena, int at_end) {
  long page = getpagesize(), bytes = arena->high - arena->low, room = (bytes / page + 1) * page;
  arena->mapped = room + 2 * page;
  arena->mapping = mmap(0, arena->mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mprotect(arena->mapping + page, room, PROT_READ | PROT_WRITE)) _exit(REFERENCE_FAILED);
  arena->moved = arena->mapping + page + (at_end ? room - bytes : 0);
  fill(arena->moved, arena->low, bytes);
}

static long pick_size(int number) {
  static const int edges[] = {0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33};
  int most = MIN(kernel->limit, 40);
  /* Threads start only for large sizes. */
  if (number == 0 || (rounds && number < 3)) return kernel->limit - rand() % 4;
  return number % 2 ? edges[rand() % 15] % (most + 1) : 1 + rand() % most;
}

static void set_rows(struct call *call, char **rows, long count, int shared) {
  for (long row = 0; row < count; row++)
    rows[row] = (char *)call->array[ARRAYS - 1] + (shared ? row % 5 : row) * call->ld * kernel->element;
  call->rows = rows;
}

struct outcome {
  uint64_t results[RESULTS], record;
  int error, raised;
};

static struct outcome run(const struct kernel *version, struct call *call, int number) {
  /* The first case starts the threads, and later ones find them in another mode. */
  static const int modes[CASES] = {FE_TONEAREST, FE_UPWARD, FE_TOWARDZERO, FE_DOWNWARD, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD};
  struct outcome outcome = {0};
  call->results = outcome.results;
  record = errno = 0;
  if (rounds) fesetround(modes[number]);
  feclearexcept(FE_ALL_EXCEPT);
  version->run(call);
  outcome.raised = !!fetestexcept(FE_INVALID) | !!fetestexcept(FE_DIVBYZERO) << 1 | !!fetestexcept(FE_OVERFLOW) << 2;
  fesetround(FE_TONEAREST);
  outcome.error = errno;
  outcome.record = record;
  return outcome;
}

static void observe_all(const char *start, long bytes) {
  for (long at = 0; at < bytes; at += kernel->element) observe(start + at);
}

static int agrees(int which, int number) {
  struct call call = {pick_size(number), pick_size(number), pick_size(number)};
  call.alpha = (601 + 37 * number) / 997.0, call.beta = (53 * number - 409) / 991.0;
  long largest = MAX(call.n, MAX(call.m, call.p)), side = 2 * kernel->limit + 8, size = kernel->element;
  /* Rows are roomy, tight, or so short that they run into each other. */
  call.ld = number == 3 ? 1 + largest / 2 : number % 2 ? largest + 4 : side;
  long bytes = (side * side * (kernel->rank == 3 ? side : 1) + 2 * MARGIN) * size;
  for (arena_bits = 12; 1L << arena_bits < bytes;) arena_bits++;
  memory = malloc((long)ARRAYS << arena_bits);
  touched = poisons && reference_kernels ? calloc(ARRAYS, 1L << arena_bits) : 0;
  table_count = 0;
  int home[ARRAYS], overlaps = kernel->may_overlap && number >= CASES - 2;
  for (int k = 0; k < ARRAYS; k++) {
    arenas[k] = (struct arena){memory + ((long)k << arena_bits)};
    if (reference_kernels) fill(arenas[k].start, arenas[k].start, bytes);
    else touch(arenas[k].start, bytes);
    home[k] = overlaps ? rand() % (k + 1) : k;
    call.array[k] = arenas[home[k]].start + (MARGIN / 2 + (overlaps ? rand() % 3 * (rand() % 40) : 0)) * size;
  }
  char *rows[side];
  int shared = overlaps && rand() % 2;
  set_rows(&call, rows, side, shared);
  struct outcome expected = reference_kernels ? run(&reference_kernels[which], &call, number) : (struct outcome){0};

  for (int k = 0; k < ARRAYS; k++) {
    if (!arenas[k].low) arenas[k].low = arenas[k].high = arenas[k].start;
    fence(&arenas[k], rand() % 3);
  }
  for (int k = 0; k < ARRAYS; k++)
    call.array[k] = arenas[home[k]].moved + ((char *)call.array[k] - arenas[home[k]].low);
  set_rows(&call, rows, side, shared);
  printf("n=%ld m=%ld p=%ld ld=%ld overlaps=%d\n", call.n, call.m, call.p, call.ld, overlaps);
  fflush(stdout);
  struct outcome actual = run(&kernels[which], &call, number);

  int good = actual.error == expected.error && actual.record == expected.record &&
             same((char *)expected.results, (char *)actual.results, sizeof actual.results);
  note(actual.error);
  observe_all((char *)actual.results, sizeof actual.results);
  for (int k = 0; k < ARRAYS; k++) {
    if (compares) good &= same(arenas[k].low, arenas[k].moved, arenas[k].high - arenas[k].low);
    else observe_all(arenas[k].moved, arenas[k].high - arenas[k].low);
    munmap(arenas[k].mapping, arenas[k].mapped);
  }
  printf("= %016llx %d %d\n", (unsigned long long)record, actual.raised, expected.raised);
  free(memory);
  free(touched);
  return good || !compares;
}

int main(int count, char **words) {
  int which = atoi(words[1]);
  kernel = &kernels[which];
  srand(atoi(words[2]));
  for (int k = 3; k < count; k++) {
    compares |= !strcmp(words[k], "compare");
    poisons |= !strcmp(words[k], "poison");
    rounds |= !strcmp(words[k], "rounding");
  }
  for (int number = 0; number < CASES; number++)
    if (!agrees(which, number)) return 1;
}
