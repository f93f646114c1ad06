/* The values that go into a kernel, and the record of those that come out. */
#include "kernel.h"

/* The kernel that is being run. */
extern const struct kernel *kernel;
/* A hash of all that was observed, in order. Every NaN counts as the same. */
extern uint64_t record;

/* Writes a value that raises an exception in nearly any operation. */
void poison(void *to, long index);
int is_nan(const void *element);
