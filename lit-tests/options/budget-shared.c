// A nest that would spend the whole budget leaves enough for the next.
// RUN: SCOPTILE_OPTIONS=budget=1500000 %clang -O2 -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile -c %s -o %t.o 2>&1 | FileCheck %s
void between(void);

#define ONE(k) if (i + 2 * j != n + k && (i > j + k || i + k < n - j)) a[i][j + (k) % 3] += b[j][i + k];
#define FOUR(k) ONE(k) ONE(k + 1) ONE(k + 2) ONE(k + 3)

void kernel(long n, double (*a)[256], double (*b)[256]) {
  // CHECK: :[[@LINE+1]]:{{.*}} [Budget]
  for (long j = 1; j < n; j++)
    for (long i = 1; i < n; i++) {
      FOUR(0) FOUR(4) FOUR(8)
    }
  between();
  // CHECK: :[[@LINE+1]]:{{.*}} loop nest transformed
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] += b[i][j];
}
