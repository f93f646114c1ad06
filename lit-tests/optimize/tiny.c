// A nest whose constant size can never pay is left before any isl work: even the least budget is enough.
// RUN: SCOPTILE_OPTIONS=budget=1 %clang -O2 -fpass-plugin=%plugin -Rpass-missed=scoptile -c %s -o %t.o 2>&1 | FileCheck %s
void tiny(float (*a)[256], float (*b)[256]) {
  // CHECK: :[[@LINE+1]]:{{.*}} it is too small to gain
  for (int j = 0; j < 40; j++)
    for (int i = 0; i < 40; i++)
      a[i][j] += b[i][j];
}

void large(float (*a)[256], float (*b)[256]) {
  // CHECK: :[[@LINE+1]]:{{.*}} [Budget]
  for (int j = 0; j < 64; j++)
    for (int i = 0; i < 64; i++)
      a[i][j] += b[i][j];
}
