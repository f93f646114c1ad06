// Nests that register blocks would slow down.
// RUN: %clang -O3 -march=haswell -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile -c %s -o %t.o 2>&1 | FileCheck %s

// The row that is read is another than the one that is written.
void from_above(long n, long m, unsigned char a[n + 1][m + 1]) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++) {
    unsigned char last = a[i][0];
    for (long j = 0; j < m; j++) {
      unsigned char above = a[i][j + 1];
      a[i + 1][j + 1] += 9 * last + above;
      last = above;
    }
  }
}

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

// LLVM unrolls the taps of a filter of fixed size, and then vectorises along the row.
void filter(long n, long ld, unsigned char *in, unsigned char *taps, unsigned char *out) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++) {
      int sum = 0;
      for (int i = 0; i < 7; i++)
        for (int j = 0; j < 7; j++) sum += in[(y + i) * ld + x + j] * taps[i * 7 + j];
      out[y * ld + x] = sum >> 8;
    }
}

// One instruction sums the differences of a whole row of a block.
void block_match(long n, long ld, unsigned char *frame, unsigned char *block, int *out) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long x = 0; x < n; x++) {
    int sum = 0;
    for (int i = 0; i < 16; i++)
      for (int j = 0; j < 16; j++) sum += __builtin_abs(frame[i * ld + x + j] - block[i * 16 + j]);
    out[x] = sum;
  }
}

// LLVM vectorises a search for the last match too.
void last_match(int n, int a[n][n], int *wanted, int *out) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (int i = 0; i < n; i++) {
    int found = -1;
    for (int j = 0; j < n; j++)
      if (a[i][j] == wanted[j]) found = j;
    out[i] = found;
  }
}

// A running sum of bytes takes one cycle a step, which no gather beats.
void running_sum(long n, unsigned char a[n][n], unsigned char out[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} left as it is
  for (long i = 0; i < n; i++) {
    unsigned char sum = 0;
    for (long j = 0; j < n; j++) out[i][j] = sum += a[i][j];
  }
}

// A bound with a remainder does not hide that the window is short and the row long.
void odd_window(int n, int r, long ld, unsigned char *in, unsigned char *out) {
  // CHECK: :[[@LINE+1]]:{{.*}} with the loop at line [[@LINE+2]] innermost
  for (long y = 0; y < n; y++)
    for (long x = 0; x < n; x++) {
      unsigned char least = 255;
      for (long i = 0; i < (r & 1) + 5; i++)
        for (long j = 0; j < (r & 1) + 5; j++) {
          unsigned char each = in[(y + i) * ld + x + j];
          least = each < least ? each : least;
        }
      out[y * ld + x] = least;
    }
}
