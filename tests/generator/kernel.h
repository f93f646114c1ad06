/* What generated kernels and driver.c share. Kernels are built twice: as the subject, and as the
 * reference, which also reports every address that it touches. */
#include <stdint.h>
#include <string.h>

enum { ARRAYS = 4 };

struct call {
  long n, m, p, ld;
  void *array[ARRAYS];
  /* Pointers to the rows of the last array. */
  void *rows;
  /* Scalars that outlive the loops. */
  void *results;
};

struct kernel {
  void (*run)(const struct call *);
  int element, is_float, rank, limit, may_overlap;
};

void *touch(void *start, long bytes);

#ifdef REFERENCE
#define NAME(name) reference_##name
#define AT(place) (*(T *)touch(&(place), sizeof(T)))
#define SPAN(place, count) touch(&(place), (count) * sizeof(T))
#else
#define NAME(name) name
#define AT(place) (place)
#define SPAN(place, count) (&(place))
#endif

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define LEAST(a, b) MIN((size_t)(a), (size_t)(b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
