/* driver K SEED: runs kernel K and its reference on several sizes and layouts, and compares memory
 * and errno.
 *
 * The reference goes first. The subject's arrays are then placed so that the first or the last
 * byte which the reference touched lies beside an unreadable page. */
#include "kernel.h"
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CASES = 7, RESULTS = 3, MARGIN = 512, REFERENCE_FAILED = 3 };

extern const struct kernel kernels[], reference_kernels[];

static struct arena {
  char *start, *low, *high, *moved, *mapping;
  long mapped;
} arenas[ARRAYS];
static char *memory;
static int arena_bits;
static const struct kernel *kernel;

void *touch(void *start, long bytes) {
  char *first = start;
  if (!bytes) return start;
  if (first < memory || first + bytes > memory + ((long)ARRAYS << arena_bits)) _exit(REFERENCE_FAILED);
  struct arena *arena = &arenas[(first - memory) >> arena_bits];
  if (!arena->low || first < arena->low) arena->low = first;
  if (first + bytes > arena->high) arena->high = first + bytes;
  return start;
}

/* Values depend only on their place in the reference's memory. */
static void fill(char *to, const char *from, long bytes) {
  int size = kernel->element;
  uint64_t index = (from - memory) / size;
  for (long at = 0; at < bytes; at += size) {
    uint64_t bits = ++index * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9u;
    bits ^= bits >> 32;
    double real = (int)(bits % 2001 - 1000) / 997.0;
    if (!kernel->is_float) memcpy(to + at, &bits, size);
    else if (size == 4) *(float *)(to + at) = real;
    else *(double *)(to + at) = real;
  }
}

static int is_nan(const char *at) {
  return kernel->is_float && (kernel->element == 4 ? isnan(*(float *)at) : isnan(*(double *)at));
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
  if (number == 0) return kernel->limit - rand() % 4;
  return number % 2 ? edges[rand() % 15] % (most + 1) : 1 + rand() % most;
}

static void set_rows(struct call *call, char **rows, long count, int shared) {
  for (long row = 0; row < count; row++)
    rows[row] = (char *)call->array[ARRAYS - 1] + (shared ? row % 5 : row) * call->ld * kernel->element;
  call->rows = rows;
}

static int agrees(int which, int number) {
  struct call call = {pick_size(number), pick_size(number), pick_size(number)};
  long largest = MAX(call.n, MAX(call.m, call.p)), side = 2 * kernel->limit + 8, size = kernel->element;
  /* Rows are roomy, tight, or so short that they run into each other. */
  call.ld = number == 3 ? 1 + largest / 2 : number % 2 ? largest + 4 : side;
  long bytes = (side * side * (kernel->rank == 3 ? side : 1) + 2 * MARGIN) * size;
  for (arena_bits = 12; 1L << arena_bits < bytes;) arena_bits++;
  memory = malloc((long)ARRAYS << arena_bits);
  int home[ARRAYS], overlaps = kernel->may_overlap && number >= CASES - 2;
  for (int k = 0; k < ARRAYS; k++) {
    arenas[k] = (struct arena){memory + ((long)k << arena_bits)};
    fill(arenas[k].start, arenas[k].start, bytes);
    home[k] = overlaps ? rand() % (k + 1) : k;
    call.array[k] = arenas[home[k]].start + (MARGIN / 2 + (overlaps ? rand() % 3 * (rand() % 40) : 0)) * size;
  }
  char *rows[side];
  uint64_t expected[RESULTS] = {0}, actual[RESULTS] = {0};
  int shared = overlaps && rand() % 2;
  set_rows(&call, rows, side, shared);
  call.results = expected;
  errno = 0;
  reference_kernels[which].run(&call);
  int expected_errno = errno;

  for (int k = 0; k < ARRAYS; k++) {
    if (!arenas[k].low) arenas[k].low = arenas[k].high = arenas[k].start;
    fence(&arenas[k], rand() % 3);
  }
  for (int k = 0; k < ARRAYS; k++)
    call.array[k] = arenas[home[k]].moved + ((char *)call.array[k] - arenas[home[k]].low);
  set_rows(&call, rows, side, shared);
  call.results = actual;
  printf("n=%ld m=%ld p=%ld ld=%ld overlaps=%d\n", call.n, call.m, call.p, call.ld, overlaps);
  fflush(stdout);
  errno = 0;
  kernels[which].run(&call);

  int good = errno == expected_errno && same((char *)expected, (char *)actual, sizeof expected);
  for (int k = 0; k < ARRAYS; k++) {
    good &= same(arenas[k].low, arenas[k].moved, arenas[k].high - arenas[k].low);
    munmap(arenas[k].mapping, arenas[k].mapped);
  }
  free(memory);
  return good;
}

int main(int count, char **words) {
  int which = atoi(words[1]);
  kernel = &reference_kernels[which];
  srand(atoi(words[2]));
  for (int number = 0; number < CASES; number++)
    if (!agrees(which, number)) return 1;
}
