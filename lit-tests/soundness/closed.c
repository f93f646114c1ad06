// Strict floating point and `optnone` keep the plugin off, even under `force`.
// DEFINE: %{compile} = SCOPTILE_OPTIONS=force %clang -O2 -c %s
// DEFINE: %{both} = %{compile} $flags -o %t.plain && %{compile} $flags -fpass-plugin=%plugin -o %t.plugin
// RUN: flags=; %{both} && not cmp %t.plain %t.plugin
// RUN: for flags in -ffp-model=strict -frounding-math -ffp-exception-behavior=maytrap -DFENV -DOPTNONE; do \
// RUN:   %{both} && cmp %t.plain %t.plugin || exit 1; \
// RUN: done
#ifdef FENV
#pragma STDC FENV_ACCESS ON
#endif
#ifdef OPTNONE
__attribute__((optnone))
#endif
void kernel(long n, double a[n][n], double b[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; i < n; i++)
      a[i][j] /= b[i][j];
}
