// Which CPU kernels this processor can run, and how they lay out a network.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>
#endif
#include <vector>

#include "kernels.h"
#include "layout.h"

namespace relusieve::cpu {

// The widest first. This reads CPUID itself, since __builtin_cpu_supports needs a run-time library
// that clang-cl does not link.
inline std::vector<const Kernels*> supported() {
#if defined(__x86_64__)
  unsigned a, b, c, d, basic = 0, extended = 0, saved = 0;
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  __get_cpuid(1, &a, &b, &basic, &d);
  __get_cpuid_count(7, 0, &a, &extended, &c, &d);
  // A register is of use only if the operating system saves it.
  constexpr unsigned YMM = 0x6, ZMM = 0xe0;
  if (has(basic, bit_OSXSAVE)) asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));

  std::vector<const Kernels*> sets;
  const bool v3 = has(saved, YMM) && has(basic, bit_AVX | bit_FMA) && has(extended, bit_AVX2);
  if (v3 && has(saved, ZMM) &&
      has(extended, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL))
    sets.push_back(&x86_64_v4);
  if (v3) sets.push_back(&x86_64_v3);
  if (has(basic, bit_SSE4_2)) sets.push_back(&x86_64_v2);
  return sets;
#else
  return {&neon};
#endif
}

inline Blueprint plan(const Shape& shape) { return lay_out(shape, {ALIGNMENT, SLICE, PANEL}); }

}  // namespace relusieve::cpu
