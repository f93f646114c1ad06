// LLVM's own profile data gives the optimiser sizes, and shows it which nests are cold.
// RUN: rm -rf %t && split-file %s %t && cd %t
// The hash of a function's control flow differs between versions of clang.
// RUN: hash=$(%clang -fprofile-instr-generate -S -emit-llvm -o - app.c | sed -nE 's/^@__profd_.*\{ i64 [-0-9]+, i64 ([0-9]+),.*/\1/p')
// RUN: sed -i "s/HASH/$hash/" counts.proftext && llvm-profdata merge counts.proftext -o counts.profdata
// RUN: %clang -O2 -fprofile-instr-use=counts.profdata -Werror=profile-instr-out-of-date -fpass-plugin=%plugin -c app.c \
// RUN:   -Rpass=scoptile -Rpass-missed=scoptile -Rpass-analysis=scoptile 2>&1 | FileCheck %s
// CHECK-DAG: app.c:2:{{.*}} predicted speed-ups (the loop at line 2: {{2[7-9]..|3000}}, the loop at line 3: {{(39|40).}})
// CHECK-DAG: app.c:2:{{.*}} transformed
// CHECK-DAG: app.c:5:{{.*}} the profile shows that it takes next to no time

//--- app.c
void columns(int n, int m, int k, double *restrict sum, double (*restrict a)[512]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < m; i++) sum[j] += a[i][j];
  sum[0] = 0;
  for (int j = 0; j < k; j++)
    for (int i = 0; i < k; i++) sum[j] *= a[i][j];
}

//--- counts.proftext
columns
HASH
5
10
30000
12000000
0
0

another_function
1
1
12000000
