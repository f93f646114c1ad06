#include "data.h"
#include <float.h>
#include <math.h>
#include <string.h>

const struct kernel *kernel;
uint64_t record;

static uint64_t mixed(uint64_t bits) {
  bits *= 0x9e3779b97f4a7c15u;
  bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9u;
  return bits ^ bits >> 32;
}

static double real_value(char kind, uint64_t bits) {
  /* A prime denominator fills the mantissa, so fusing a product changes the last bits of a sum. */
  double ordinary = (int)(bits % 2001 - 1000) / 997.0, positive = 1 + ordinary / 2;
  double large = kernel->element == 4 ? LARGE_FLOAT : LARGE_DOUBLE;
  int rare = (bits >> 40) % 4 == 0;
  switch (kind) {
  case 'p': return positive;
  case 'z': return rare ? 0 : ordinary;
  case 'i': return rare ? INFINITY : positive;
  /* Huge values, so close together that their differences can be squared and summed. */
  case 'h': return large * (1 + ordinary / 4096);
  /* Tiny ones. */
  case 't': return positive / large;
  /* Spikes. */
  case 's': return rare ? large : ordinary;
  default: return ordinary;
  }
}

void sample(void *to, int array, long index) {
  uint64_t bits = mixed(index + 1);
  if (!kernel->is_float) memcpy(to, &bits, kernel->element);
  else if (kernel->element == 4) *(float *)to = real_value(kernel->data[array], bits);
  else *(double *)to = real_value(kernel->data[array], bits);
}

void poison(void *to, long index) {
  static const float floats[] = {__builtin_nansf(""), FLT_MAX, -INFINITY, 0};
  static const double doubles[] = {__builtin_nans(""), DBL_MAX, -INFINITY, 0};
  int which = mixed(index) % 4;
  memcpy(to, kernel->element == 4 ? (void *)&floats[which] : (void *)&doubles[which], kernel->element);
}

static uint64_t bits_of(const void *element) {
  uint32_t narrow = 0;
  uint64_t wide;
  if (kernel->element == 8) return memcpy(&wide, element, 8), wide;
  return memcpy(&narrow, element, kernel->element), narrow;
}

/* It compares integers, since a comparison of a signalling NaN would raise an exception. */
int is_nan(const void *element) {
  uint64_t bits = bits_of(element);
  return kernel->is_float && (kernel->element == 4 ? (uint32_t)(bits << 1) > 0xffu << 24 : bits << 1 > 0x7ffull << 53);
}

static void add(uint64_t bits) { record = mixed(record + 1) ^ mixed(bits); }

void note(long number) { add(number); }

void observe(const void *element) { add(is_nan(element) ? -1 : bits_of(element)); }
