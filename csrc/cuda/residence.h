// What the launch plan and the kernels agree on.
#pragma once

#include "core/job.h"

namespace relusieve::cuda {

constexpr int MOST_THREADS = 512;  // leaves each 128 registers

// How much of a network's state is in shared memory. Each level includes those before it. The rest
// is in global memory, where the caches keep its awake part near.
enum class Residence : int { nothing, scratch, weights, moments };

inline int resident_floats(const Layout& layout, Residence residence) {
  if (residence == Residence::nothing) return 0;
  const int planes =
      residence == Residence::moments ? layout.planes : residence == Residence::weights;
  return layout.scratch + planes * layout.plane;
}

}  // namespace relusieve::cuda
