// Which CPU kernels this processor can run.
#pragma once

#include <vector>

#include "kernels.h"

namespace relusieve::cpu {

#if defined(__x86_64__)
// By hand: under clang-cl, __builtin_cpu_supports does not link and <cpuid.h> clashes with
// <intrin.h>.
struct Cpuid {
  unsigned eax, ebx, ecx, edx;
  explicit Cpuid(unsigned leaf) {
    asm("cpuid" : "=a"(eax), "=b"(ebx), "=c"(ecx), "=d"(edx) : "a"(leaf), "c"(0));
  }
};

// The widest first.
inline std::vector<const Kernels*> supported() {
  constexpr unsigned FMA = 1 << 12, SSE42 = 1 << 20, OSXSAVE = 1 << 27, AVX = 1 << 28;
  constexpr unsigned AVX2 = 1 << 5, AVX512_F_DQ_BW_VL = 1 << 16 | 1 << 17 | 1 << 30 | 1u << 31;
  constexpr unsigned YMM = 0x6, ZMM = 0xe0;  // of use only if the operating system saves them
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  const unsigned basic = Cpuid(1).ecx, extended = Cpuid(0).eax >= 7 ? Cpuid(7).ebx : 0;
  unsigned saved = 0;
  if (has(basic, OSXSAVE)) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");

  std::vector<const Kernels*> sets;
  const bool v3 = has(saved, YMM) && has(basic, AVX | FMA) && has(extended, AVX2);
  if (v3 && has(saved, ZMM) && has(extended, AVX512_F_DQ_BW_VL)) sets.push_back(&x86_64_v4);
  if (v3) sets.push_back(&x86_64_v3);
  if (has(basic, SSE42)) sets.push_back(&x86_64_v2);
  return sets;
}
#else
inline std::vector<const Kernels*> supported() { return {&neon}; }
#endif

}  // namespace relusieve::cpu
