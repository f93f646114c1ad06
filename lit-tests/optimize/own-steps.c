// Each nest of a region shows its own steps, and a remark says when an array has got private copies.
// RUN: %clang -O2 -g -march=haswell -c %s -o /dev/null -fpass-plugin=%plugin -Rpass=scoptile -Rpass-missed=scoptile 2>&1 | FileCheck %s

void beside(int n, double *restrict flat, double *restrict sum, double (*restrict a)[n]) {
  // CHECK: own-steps.c:[[@LINE+1]]:{{.*}} left as it is: it keeps its order, within the fast version of its neighbours
  for (int i = 0; i < n; i++) flat[i] = 1;
  // CHECK: own-steps.c:[[@LINE+1]]:{{.*}} transformed: {{.*}}loop `column`
  for (int column = 0; column < n; column++)
    for (int row = 0; row < n; row++) sum[column] += a[row][column];
}

void scratch(int n, double *restrict t, double (*restrict out)[n], double (*restrict a)[n]) {
  // CHECK: own-steps.c:[[@LINE+1]]:{{.*}} transformed: {{.*}}gave `t` private copies
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      t[0] = a[i][j] / 3, t[1] = a[i][j] / 5;
      for (int k = 0; k < n; k++) t[0] += a[k][j] * t[1];
      out[i][j] = t[0];
    }
}
