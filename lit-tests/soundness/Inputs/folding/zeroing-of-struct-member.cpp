// The zeroing of `*s` must not move into the fallback for the sake of `a`: the fast version reads the zeros of `b`.
#include <cstdio>
struct S { float a[300][300], b[300][300]; };
float in[300][300], out[300][300];
__attribute__((noinline)) void f(int w, int h) {
  S *s = new S();
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) s->a[y][x] = in[y][x] / 3;
  for (int y = 1; y < h - 1; y++)
    for (int x = 0; x < w; x++) out[y][x] = s->a[y - 1][x] + s->a[y + 1][x] + s->b[y][x];
  delete s;
}
int main() { volatile int n = 300; f(n, n); printf("%g\n", out[5][5]); }
