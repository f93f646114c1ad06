// The block that a `break` leads to runs only after that `break`, however many cases lead there.
// RUN: SCOPTILE_OPTIONS='force;trace;only=kernel' %same %s -O3 -Rpass-missed=scoptile 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not='[Bug]'
// CHECK: fast {{[1-9]}}
#include <stdio.h>

int g[12][2], h[8];
unsigned least;
unsigned short level;
short found;
long wanted[12];

static short remainder_of(short a, short b) { return b == 0 || (a == -32768 && b == -1) ? a : a % b; }

__attribute__((noinline)) void kernel(void) {
  for (int i = 0; i <= 6; i++)
    for (int j = 0; j <= 11; j++) {
      found = (h[i] ^= 77 + i) == wanted[i + 4];
      if (remainder_of(level >= least, g[3][1])) {
        g[0][0] = h[i];
        break;
      }
    }
}

int main(void) {
  for (least = 0; least < 2; least++)
    for (int divisor = -2; divisor < 3; divisor++) {
      g[3][1] = divisor, g[0][0] = -1;
      kernel();
      printf("%d %d %d %d\n", g[0][0], h[0], h[6], found);
    }
}
