// What the replaced `operator new` of allocator.cpp shares with a test.
#include <new>

// The allocation that brings this to 0 throws.
extern int allocations_left;
extern int live_blocks;
// How many blocks were freed with their last byte as it was handed out.
extern int untouched_ends;
