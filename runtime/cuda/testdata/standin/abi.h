// What the stand-in driver and the modules that it builds know of each other.
#pragma once

struct Triple { unsigned x, y, z; };
struct Position { Triple thread, block, block_size, grid_size; };

enum class Factors { half, brain, bytes };

// A __global__ function.
struct Entry {
  void (*run)(unsigned long long* arguments);
  int arguments;
  const unsigned char* sizes;  // of each argument, or 0 for a pointer
  const char *image, *image_end;  // the module, with its static shared memory
};

extern "C" {
extern Position standin_position;
extern char* standin_shared;
bool standin_block_barrier(bool vote);  // returns whether any thread voted for
unsigned standin_ballot(unsigned mask, bool vote);
void standin_mma(Factors, const unsigned* words, void* sums);  // four words of A, two of B, and four sums
unsigned long long standin_warp_exchange(unsigned mask, unsigned long long value, int from_lane);
}
