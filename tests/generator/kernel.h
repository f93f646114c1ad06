/* What generated kernels and the driver share. Kernels in C are built twice: as the subject, and as
 * the reference, which also reports every address that it touches.
 *
 * Nothing here declares a function of libc, since a generated file may give their names away. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define BEGIN_C extern "C" {
#define END_C }
/* Only C++ puts a function into a comdat. */
#define SHARED_INLINE inline
#else
#define BEGIN_C
#define END_C
#define SHARED_INLINE extern inline
#endif

BEGIN_C

enum { ARRAYS = 4 };

/* fortran_source.py repeats this structure. */
struct call {
  long n, m, p, ld;
  void *array[ARRAYS];
  /* Pointers to the rows of the last array. */
  void *rows;
  /* Scalars that outlive the loops. */
  void *results;
  /* Factors that no compiler knows. The last is 0. */
  double alpha, beta, nought;
};

struct kernel {
  void (*run)(const struct call *);
  int element, is_float, rank, limit, may_overlap;
  /* The kind of values in each array: see data.c. */
  const char *data;
};

extern const struct kernel kernels[];
/* Fortran has none. */
extern const struct kernel reference_kernels[] __attribute__((weak));

void *touch(void *start, long bytes);
/* Lets the reference touch an array of the program's own. */
void allow(void *start, long bytes);
/* Writes one element, of the kind that the array has. */
void sample(void *to, int array, long index);
/* These add an element or a number to the record that two builds must agree on. */
void observe(const void *element);
void note(long number);

END_C

#ifdef REFERENCE
#define NAME(name) reference_##name
#define AT(place) (*(T *)touch(&(place), sizeof(T)))
#define SPAN(place, count) touch(&(place), (count) * sizeof(T))
#define ALLOW(table) allow(table, sizeof table)
#else
#define NAME(name) name
#define AT(place) (place)
#define SPAN(place, count) (&(place))
#define ALLOW(table)
#endif

/* These pass copies. If a table's address escaped, LLVM would assume nothing about it. */
#define OBSERVE(value) { T copy = value; observe(&copy); }
#define SHOW(table, count) for (long cell = 0; cell < count; cell++) OBSERVE(table[cell])
#define FILL(table, count, array) \
  ALLOW(table); \
  for (long cell = 0; cell < count; cell++) { T copy; sample(&copy, array, cell); table[cell] = copy; }

#define QUOTED(name) #name
#define ALIAS(name) __attribute__((alias(QUOTED(name))))
#define HIDDEN __attribute__((visibility("hidden")))
#define NOINLINE __attribute__((noinline))
#define WEAK __attribute__((weak))

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define LEAST(a, b) MIN((size_t)(a), (size_t)(b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Its square overflows. */
#define LARGE_FLOAT 0x1p66f
#define LARGE_DOUBLE 0x1p514
#define LARGE (sizeof(T) == 4 ? (T)LARGE_FLOAT : (T)LARGE_DOUBLE)

/* Arithmetic whose operands arrive by inlining. */
static inline float times_float(float x, float y) { return x * y; }
static inline double times_double(double x, double y) { return x * y; }
static inline float multiply_add_float(float x, float y, float z) { return x * y + z; }
static inline double multiply_add_double(double x, double y, double z) { return x * y + z; }
#define JOINED(first, second) first##second
#define FOR_TYPE(stem, type) JOINED(stem, type)
#define TIMES FOR_TYPE(times_, T)
#define MULTIPLY_ADD FOR_TYPE(multiply_add_, T)
