// A small nest is left alone where too many loops lie around it.
// RUN: %clang -O2 -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile -c %s -o %t.o 2>&1 | FileCheck %s
void between(void);

#define LOOP(i) for (long i = 0; i < m; i++)
#define TEN LOOP(a) LOOP(b) LOOP(c) LOOP(d) LOOP(e) LOOP(f) LOOP(g) LOOP(h) LOOP(k) LOOP(l)

void twelve(long m, long n, double (*A)[256], double (*B)[256]) {
  TEN {
    between();
    // CHECK: :[[@LINE+1]]:{{.*}} loop nest transformed
    for (long j = 0; j < n; j++)
      for (long i = 0; i < n; i++)
        A[i][j] += B[i][j];
  }
}

void thirteen(long m, long n, double (*A)[256], double (*B)[256]) {
  LOOP(o) TEN {
    between();
    // CHECK: :[[@LINE+1]]:{{.*}} more than 12 levels of loops, with those around it [Limit]
    for (long j = 0; j < n; j++)
      for (long i = 0; i < n; i++)
        A[i][j] += B[i][j];
  }
}
