void visit(double);

void by_columns(int n, double table[n][n]) {
  for (int column = 0; column < n; column++)
    for (int row = 1; row < n; row++)
      table[row][column] += table[row - 1][column];
}

void with_call(int n, double table[n][n]) {
  for (int row = 0; row < n; row++)
    for (int column = 0; column < n; column++)
      visit(table[row][column]); // </pre><script>document.title = 'injected'</script>
}
