// A view with a stride for each axis gets a version for a last stride of 1, and one for any other.
// RUN: SCOPTILE_OPTIONS='force;trace' %same %s -Rpass=scoptile 2>&1 | FileCheck %s
// CHECK: specialised on a step of 1
// CHECK: scoptile: scale at {{.*}}: fast 2, original 1
#include "../optimize/Inputs/check.h"

struct view {
  double *data;
  long rows, columns, row_stride, column_stride;
};

#define AT(view, i, j) view->data[(i) * view->row_stride + (j) * view->column_stride]

NOINLINE void scale(const struct view *to, const struct view *from) {
  for (long j = 0; j < to->columns; j++)
    for (long i = 0; i < to->rows; i++) AT(to, i, j) = 0.5 * AT(to, i, j) + AT(from, i, j);
}

int main(void) {
  long n = opaque(53);
  double *a = doubles(n * n), *b = doubles(n * n);
  scale(&(struct view){a, n, n, n, 1}, &(struct view){b, n, n, n, 1});
  scale(&(struct view){a, n, n, 1, n}, &(struct view){b, n, n, n, 1});
  // These rows overlap each other.
  scale(&(struct view){a, n, n, n - 1, 1}, &(struct view){b, n, n, n, 1});
  digest(a, 8 * n * n);
}
