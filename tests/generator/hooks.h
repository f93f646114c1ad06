/* Weak definitions for generated files. hooks.c overrides them, so nothing may be concluded from
 * these bodies. */
WEAK void weak_hook(void *element) {}

WEAK void weak_nest(void *start, long rows, long columns) {
  for (long j = 0; j < columns; j++)
    for (long i = 0; i < rows; i++) ((float *)start)[i * columns + j] *= 2;
}

WEAK int weak_value(void) { return 1; }

extern const int weak_constant;
WEAK const int weak_constant = 1;

/* Nothing defines it. */
WEAK void absent_hook(void);
