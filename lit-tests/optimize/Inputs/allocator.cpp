// Hands out dirty memory, so that a missing zero shows. It has a file of its own, since the optimiser assumes nothing
// about an `operator new` that is defined beside its caller.
#include "allocator.h"
#include <cstdlib>
#include <cstring>

int allocations_left, live_blocks, untouched_ends;

constexpr unsigned char DIRT = 0x41;

struct alignas(16) Header {
  size_t size;
};

void *operator new(size_t size) {
  if (--allocations_left == 0) throw std::bad_alloc();
  live_blocks++;
  return memset(new (malloc(sizeof(Header) + size)) Header{size} + 1, DIRT, size);
}

void operator delete(void *memory) noexcept {
  if (!memory) return;
  Header *header = static_cast<Header *>(memory) - 1;
  live_blocks--;
  untouched_ends += header->size && static_cast<unsigned char *>(memory)[header->size - 1] == DIRT;
  free(header);
}

void operator delete(void *memory, size_t) noexcept { operator delete(memory); }
