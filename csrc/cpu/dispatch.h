// Which CPU kernels this processor can run, and how they lay out a network.
#pragma once

#include <vector>

#include "kernels.h"
#include "layout.h"

namespace relusieve::cpu {

// The widest first.
inline std::vector<const Kernels*> supported() {
#if defined(__x86_64__)
  std::vector<const Kernels*> sets;
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (v3 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
    sets.push_back(&x86_64_v4);
  if (v3) sets.push_back(&x86_64_v3);
  if (__builtin_cpu_supports("sse4.2")) sets.push_back(&x86_64_v2);
  return sets;
#else
  return {&neon};
#endif
}

inline Blueprint plan(const Shape& shape) { return lay_out(shape, {ALIGNMENT, SLICE, PANEL}); }

}  // namespace relusieve::cpu
