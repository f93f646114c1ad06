// Nests that register blocks would slow down.
// RUN: %clang -O3 -march=haswell -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile -c %s -o %t.o 2>&1 | FileCheck %s

// LLVM vectorises a loop that only hands values on.
void sliding(long n, long m, unsigned char in[n][m + 1], unsigned char out[n][m]) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++) {
    int last = 0, this = in[i][0];
    for (long j = 0; j < m; j++) {
      int next = in[i][j + 1] * 3;
      out[i][j] = (last + 2 * this + next + 8) >> 4;
      last = this, this = next;
    }
  }
}

// It also vectorises a chain of subtractions, and one of several terms a step.
void differences(long n, unsigned a[n][n], unsigned *x, unsigned *y) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++) {
    unsigned sum = 0;
    for (long j = 0; j < n; j++) sum -= a[i][j] ^ x[j];
    y[i] = sum;
  }
}

void two_terms(long n, unsigned a[n][n], unsigned *x, unsigned *y) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++) {
    unsigned sum = 0;
    for (long j = 0; j < n; j++) sum = sum + (a[i][j] ^ x[j]) - (a[i][j] >> 3);
    y[i] = sum;
  }
}

// A tile of 24 rows never fills a block of 32 lanes.
void through_scratch(long n, unsigned char a[n][1000], unsigned char c[n][1000]) {
  // CHECK-NOT: vectorised the loop at line [[@LINE+1]] as 1 x 32 lanes
  for (long i = 0; i < n; i++) {
    unsigned char column[1000];
    for (long j = 0; j < n; j++) column[j] = a[j][i];
    for (long j = 0; j < n; j++) c[i][j] += column[j];
  }
}

// Only the first three rows have any work.
void small_triangle(long n, long p, float a[n][p], float *b, float *c) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++)
    for (long j = i; j < 3; j++) {
      float sum = c[i];
      for (long k = 0; k < p; k++) sum += a[i][k] * b[j];
      c[i] = sum * 0.5f;
    }
}
