// Each kind of work line gets private copies, so that the loop over columns can go innermost.
// RUN: SCOPTILE_OPTIONS='trace;trial=off;dispatch=off' %same %s -g -Rpass=scoptile -fno-caret-diagnostics 2>%t
// RUN: FileCheck %s <%t
// RUN: FileCheck %s --check-prefix=RAN <%t
// RUN: %ir %s -g | %opt -passes='print<scop-private-arrays>' -disable-output 2>&1 | FileCheck %s --check-prefix=PRINTED
// RAN-COUNT-8: fast 1, original 0
#include "Inputs/check.h"

enum { SIDE = 256 };
typedef double Row[SIDE];
#define EACH(k, first) for (int k = first; k < n; k++)

NOINLINE void zeroed(int n, Row *restrict g) {
  Row line;
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    EACH(k, 0) line[k] = 0;
    EACH(k, 1) if (g[k][col] > g[k - 1][col]) line[k] = g[k][col] / g[k - 1][col];
    EACH(k, 1) g[k][col] -= line[k] - line[k - 1];
  }
}

NOINLINE void zeroed_and_kept(int n, Row *restrict g, double *restrict line) {
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    EACH(k, 0) line[k] = 0;
    EACH(k, 1) if (g[k][col] > g[k - 1][col]) line[k] = g[k][col];
    EACH(k, 1) g[k][col] -= line[k] - line[k - 1];
  }
}

NOINLINE void both_branches(int n, Row *restrict g, double *restrict line) {
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    EACH(k, 0)
      if (g[k][col] > 1) line[k] = g[k][col], g[k][col] = 0;
      else line[k] = -g[k][col];
    EACH(k, 1) g[k][col] -= line[k] - line[k - 1];
  }
}

NOINLINE void masked(int n, Row *restrict g, Row *restrict depth) {
  Row line;
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    EACH(k, 0) if (depth[k][col] > 0.7) line[k] = g[k][col] + g[n - 1 - k][col];
    EACH(k, 0) if (depth[k][col] > 0.7 && line[k] > 1) g[k][col] = line[k];
  }
}

NOINLINE void masked_and_kept(int n, Row *restrict g, Row *restrict depth, double *restrict line) {
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    EACH(k, 0) if (depth[k][col] > 0.7) line[k] = g[k][col] + g[n - 1 - k][col];
    EACH(k, 0) if (depth[k][col] > 0.7) g[k][col] = line[k];
  }
}

NOINLINE void sized_inside(int n, Row *restrict g) {
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    double line[n];
    EACH(k, 0) line[k] = g[k][col];
    EACH(k, 1) g[k][col] -= line[k] - line[k - 1];
  }
}

NOINLINE void declared_inside(int n, Row *restrict g) {
  // CHECK: work-lines.c:[[#@LINE+2]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+1]]): line is private
  EACH(col, 0) {
    Row line;
    EACH(k, 0) line[k] = g[k][col];
    EACH(k, 1) g[k][col] -= line[k] - line[k - 1];
  }
}

struct Work {
  Row tally, line;
};

NOINLINE void member(int n, Row *restrict g, struct Work *restrict work) {
  // CHECK: work-lines.c:[[#@LINE+4]]:{{.*}}loop `col` innermost
  // PRINTED: (col, line [[#@LINE+3]]): work.line is private
  // PRINTED-NEXT: def: work.line[{{.*}}0:1:n]
  // PRINTED: (col, line [[#@LINE+1]]): work.tally is not private
  EACH(col, 0) {
    EACH(k, 0) work->line[k] = g[k][col];
    EACH(k, 1) {
      g[k][col] -= work->line[k] - work->line[k - 1];
      work->tally[k] += work->line[k];
    }
  }
}

int main(void) {
  int n = opaque(SIDE - 3);
  Row *g = doubles(8 * SIDE * SIDE), *depth = doubles(SIDE * SIDE), *lines = doubles(5 * SIDE);
  zeroed(n, g);
  zeroed_and_kept(n, g + SIDE, lines[0]);
  both_branches(n, g + 2 * SIDE, lines[1]);
  masked(n, g + 3 * SIDE, depth);
  masked_and_kept(n, g + 4 * SIDE, depth, lines[2]);
  sized_inside(n, g + 5 * SIDE);
  declared_inside(n, g + 6 * SIDE);
  member(n, g + 7 * SIDE, (struct Work *)lines[3]);
  digest(g, 8 * SIDE * sizeof *g);
  digest(lines, 5 * sizeof *lines);
}
