// Two swaps in one iteration are not one, though each reaches the pair through a pointer of its own.
// RUN: SCOPTILE_OPTIONS='force;only=run' %same %s
#include <stdio.h>
#include <stdlib.h>
struct Grid { unsigned char *cur, *next; };
struct Sim { struct Grid *grid; };
static inline void step(struct Sim *s) {
  struct Grid *g = s->grid;
  unsigned char *a = g->cur, *b = g->next;
  for (int i = 1; i < 799; i++) b[i] = a[i - 1] + a[i] + a[i + 1];
  g->cur = b, g->next = a;
}
__attribute__((noinline)) void run(struct Sim *s, int steps) {
  for (int t = 0; t < steps; t++) { step(s); step(s); }
}
int main(void) {
  volatile int n = 800, steps = 40;
  struct Grid g = {calloc(n, 1), calloc(n, 1)};
  struct Sim s = {&g};
  for (int i = 0; i < n; i++) g.cur[i] = i * 7 % 251;
  run(&s, steps);
  printf("%d %d %d\n", g.cur[100], g.cur[101], g.cur[102]);
}
