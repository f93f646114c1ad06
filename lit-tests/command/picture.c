// The record holds a corner of the iteration space, with its direct dependences.
// RUN: SCOPTILE_OPTIONS=force %scoptile explain --json %s | tr -d ' \n' | FileCheck %s

// CHECK: "picture":{"axes":["{{row|column}}","{{row|column}}"],
// CHECK-SAME{LITERAL}: "points":[[0,0],[0,1],
// CHECK-SAME{LITERAL}: "dependences":[[0,1],[1,0]]
void paths(int n, double count[][512]) {
  for (int row = 1; row < n; row++)
    for (int column = 1; column < n; column++)
      count[row][column] = count[row - 1][column] + count[row][column - 1];
}
