// A variable-length array gets its dimensions back.
// RUN: %ir %s | %opt -passes='print<scops>' -disable-output 2>&1 | FileCheck %s

// CHECK: MemRef_A[*][%m][%k]
// CHECK: Arrays (Bounds as pw_affs)
// CHECK-NEXT: MemRef_A[*][ [m] -> { [] -> [(m)] } ][ [k] -> { [] -> [(k)] } ]
// CHECK: MemRef_A[i0, i1, i2]

void f(int n, int m, int k, float A[n][m][k]) {
  for (int a = 0; a < n; a++)
    for (int b = 0; b < m; b++)
      for (int c = 0; c < k; c++)
        A[a][b][c] = 0;
}
