// What the launch plan decides, and the kernels are compiled for.
#pragma once

#include "core/job.h"

namespace relusieve::cuda {

constexpr int WARP = 32;
constexpr int MOST_THREADS = 512;  // on a multiprocessor, which leaves each 128 registers
constexpr int MOST_TILE_ROWS = 4;
constexpr int HELD_WEIGHTS = 17;  // by a thread in registers, through a projection
constexpr int STRIP = 16;         // rows or columns of a product, which a tensor core takes at once

// How much of a network's state is in shared memory. Each level includes those before it. The rest
// is in global memory, where the caches keep its awake part near.
enum Residence : int { NOTHING, SCRATCH, WEIGHTS, MOMENTS };

// Each kind of layer has code of its own. The inner layers share theirs, in a loop.
enum Kind : int { FIRST, INNER, OUTPUT };

enum Product : int { FORWARD, BACKWARD, GRADIENT };

// A thread holds `rows` rows by four columns of a product. `splits` lanes share its sums, and each
// takes `unroll` rounds of terms at a time.
struct Tiling {
  int rows, splits, unroll;
  int tensor;  // whether on tensor cores
};

struct Stages {
  Tiling products[3];
  int crew;  // the lanes that project one unit
};

// Only ints, so that it can be written out as a list of them.
struct Program {
  int threads, slice, residence;
  int even;  // whether the inner layers all have one shape
  Stages stages[3];
};

inline int resident_floats(const Layout& layout, int residence) {
  if (residence == NOTHING) return 0;
  return layout.scratch +
         (residence == MOMENTS ? layout.planes : residence == WEIGHTS) * layout.plane;
}

}  // namespace relusieve::cuda
