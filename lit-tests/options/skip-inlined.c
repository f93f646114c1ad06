// A skipped function's loops stay as they are where they are inlined.
// RUN: SCOPTILE_OPTIONS=skip=kernel %clang -O2 -fpass-plugin=%plugin -S -emit-llvm %s -o - | not grep scoptile.fast
// RUN: %clang -O2 -fpass-plugin=%plugin -S -emit-llvm %s -o - | grep scoptile.fast
void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++) a[i][j] += b[i][j];
}

void caller(long n, void *a, void *b) { kernel(n, a, b); }
