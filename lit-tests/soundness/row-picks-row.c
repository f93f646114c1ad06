// The index steps by the length of the row that it picks, so each is defined by the other.
// RUN: SCOPTILE_OPTIONS=force %clang -O2 -g -fpass-plugin=%plugin -Rpass=scoptile -c %s -o %t.o 2>&1 | FileCheck %s
typedef struct { char *begin, *end; } Row;

void hop(long n, long m, unsigned *restrict sums, const Row *rows) {
  for (long step = 0, i = 0; step < n; step++) {
    const char *row = rows[i].begin;
    i += rows[i].end - row;
    // CHECK: :[[@LINE+1]]:{{.*}} loop nest transformed
    for (long k = 0; k < m; k++) sums[k] += row[k];
  }
}
