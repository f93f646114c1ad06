// With a budget for one fast version, the product gets it, though the walk by columns comes first.
// RUN: SCOPTILE_OPTIONS=budget=470000 %clang -O2 -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile -c %s -o %t.o 2>&1 | FileCheck %s
void between(void);

void kernel(long n, double (*a)[256], double (*b)[256], double (*c)[256]) {
  // CHECK: :[[@LINE+1]]:{{.*}} [Budget]
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] += b[i][j];
  between();
  // CHECK: :[[@LINE+1]]:{{.*}} loop nest transformed
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i][j] += a[i][k] * b[k][j];
}
