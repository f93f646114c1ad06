/* Overrides the weak definitions of hooks.h with ones that tell when they are called. */
#include "data.h"

void weak_hook(void *element) {
  observe(element);
  sample(element, 2, record % 1000);
}

void weak_nest(void *start, long rows, long columns) { observe(start); }

int weak_value(void) {
  note(5);
  return record % 3;
}

const int weak_constant = 2;
