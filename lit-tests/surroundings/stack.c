// A small instance takes at most 16 KiB more stack than the source's loops. This catches buffers in
// the frame that would overflow a coroutine or a small thread.
// RUN: %clang -O2 -c %S/Inputs/nests.c -o %t.o
// RUN: %clang -O2 %s %t.o -Wl,-z,now -o %t && %t > %t.plain
// DEFINE: %{build} = env SCOPTILE_OPTIONS=trace %clang -O2 -fpass-plugin=%plugin -c %S/Inputs/nests.c -o %t.o
// DEFINE: %{run} = %clang -O2 %s %t.o -Wl,-z,now -o %t && %t $(cat %t.plain) 2>&1 | FileCheck %s
// RUN: %{build} && %{run}
// RUN: %if avx2 %{ %{build} -march=haswell && %{run} %}
// CHECK-DAG: scoptile: product{{.*}}: fast {{[1-9]}}
// CHECK-DAG: scoptile: by_rows{{.*}}: fast {{[1-9]}}
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

void product(int n, double *c, double *a, double *b), by_rows(int n, double **c, double **a, double **b);

enum { N = 64, PAINT = 0xa5 };
double a[N * N], c[N * N], *a_rows[N], *c_rows[N];
unsigned char stack[1 << 20];

static void run(void) {
  for (int n = 1; n <= N; n++) product(n, c, a, a), by_rows(n, c_rows, a_rows, a_rows);
}

int main(int count, char **words) {
  for (int i = 0; i < N; i++) a_rows[i] = a + i * N, c_rows[i] = c + i * N;
  memset(stack, PAINT, sizeof stack);
  ucontext_t caller, callee;
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, callee.uc_link = &caller;
  makecontext(&callee, run, 0);
  swapcontext(&caller, &callee);

  long used = sizeof stack;
  while (stack[sizeof stack - used] == PAINT) used--;
  printf("%ld\n", used);
  return count > 1 && used > atol(words[1]) + 16384;
}
