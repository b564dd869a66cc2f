// The widest vector of floats that this object file's instruction set has.
//
// The kernels are built once per instruction set. All of their code has internal linkage and calls
// no library template, so the linker cannot hand one set's function to another's caller.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif
#include <utility>

#define ALWAYS_INLINE __attribute__((always_inline))  // for a lambda
#define INLINE inline ALWAYS_INLINE
#define NOT_INLINE __attribute__((noinline, flatten))
// One copy of a stage serves networks and bundles. Two might fuse different multiply-adds.
#if defined(__clang__)
#define STAGE NOT_INLINE
#else
#define STAGE __attribute__((noinline, noclone, flatten))
#endif
#define UNROLLED_FOR _Pragma("GCC unroll 16") for

namespace relusieve {
namespace {

#if defined(__AVX512F__)
constexpr int LANES = 16, REGISTERS = 32;
#elif defined(__AVX2__)
constexpr int LANES = 8, REGISTERS = 16;
#elif defined(__x86_64__)
constexpr int LANES = 4, REGISTERS = 16;
#else
constexpr int LANES = 4, REGISTERS = 32;
#endif

typedef float Pack __attribute__((vector_size(4 * LANES)));
typedef unsigned Bits __attribute__((vector_size(4 * LANES)));
typedef int Mask __attribute__((vector_size(4 * LANES)));
using EachLane = std::make_integer_sequence<int, LANES>;

INLINE Pack splat(float value) { return value - Pack{}; }

// `multiply_add` rounds alike wherever it is inlined, which a * b + c need not.
// `at_least` and `at_most` return `a` where it is NaN. Left alone, GCC compares and then blends.
#if defined(__AVX512F__)
INLINE Pack multiply_add(Pack a, Pack b, Pack c) { return _mm512_fmadd_ps(a, b, c); }
INLINE Pack root(Pack a) { return _mm512_maskz_sqrt_ps(0xffff, a); }
INLINE Pack at_least(Pack a, Pack b) { return _mm512_maskz_max_ps(0xffff, b, a); }
INLINE Pack at_most(Pack a, Pack b) { return _mm512_maskz_min_ps(0xffff, b, a); }
INLINE Pack rough_inverse_root(Pack a) { return _mm512_maskz_rsqrt14_ps(0xffff, a); }
INLINE bool any(Mask a) { return _mm512_movepi32_mask(__m512i(a)); }
#elif defined(__AVX2__)
INLINE Pack multiply_add(Pack a, Pack b, Pack c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Pack root(Pack a) { return _mm256_sqrt_ps(a); }
INLINE Pack at_least(Pack a, Pack b) { return _mm256_max_ps(b, a); }
INLINE Pack at_most(Pack a, Pack b) { return _mm256_min_ps(b, a); }
INLINE Pack rough_inverse_root(Pack a) { return _mm256_rsqrt_ps(a); }
INLINE bool any(Mask a) { return _mm256_movemask_ps(__m256(a)); }
#elif defined(__x86_64__)
INLINE Pack multiply_add(Pack a, Pack b, Pack c) { return a * b + c; }
INLINE Pack root(Pack a) { return _mm_sqrt_ps(a); }
INLINE Pack at_least(Pack a, Pack b) { return _mm_max_ps(b, a); }
INLINE Pack at_most(Pack a, Pack b) { return _mm_min_ps(b, a); }
INLINE bool any(Mask a) { return _mm_movemask_ps(__m128(a)); }
#else
INLINE Pack multiply_add(Pack a, Pack b, Pack c) {
  return Pack(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
}
INLINE Pack root(Pack a) { return Pack(vsqrtq_f32(float32x4_t(a))); }
INLINE Pack at_least(Pack a, Pack b) { return b > a ? b : a; }
INLINE Pack at_most(Pack a, Pack b) { return b < a ? b : a; }
INLINE bool any(Mask a) { return vmaxvq_u32(uint32x4_t(a)); }
#endif

// 2 sqrt(a) + b within a few ulps. A step of Newton's method gives the 2 at no cost, and leaves the
// divider, the limit at small batches, to the quotient. Bare estimates, even of 14 bits, take
// training up to 9e-5 away from Keras's.
#if defined(__AVX2__)
INLINE Pack twice_root_plus(Pack a, Pack b) {
  const Pack inverse = rough_inverse_root(a + 2e-38f), rough = a * inverse;
  return multiply_add(rough, multiply_add(-rough, inverse, splat(3.f)), b);
}
#else
INLINE Pack twice_root_plus(Pack a, Pack b) { return 2.f * root(a) + b; }
#endif

INLINE Pack quotient(Pack a, Pack b) { return a / b; }
INLINE float first_lane(Pack a) { return a[0]; }
INLINE Bits to_bits(Pack a) { return Bits(a); }
INLINE Pack from_bits(Bits a) { return Pack(a); }
INLINE Pack to_floats(Bits a) { return __builtin_convertvector(Mask(a), Pack); }

// A pack that may be written is aligned. One that is only read need not be.
INLINE Pack& pack(float* at) { return *reinterpret_cast<Pack*>(at); }
INLINE Pack pack(const float* at) {
  typedef float Unaligned __attribute__((vector_size(4 * LANES), aligned(4)));
  return *reinterpret_cast<const Unaligned*>(at);
}
// Loads a pack once. Left alone, GCC loads it again in each instruction that uses it.
INLINE Pack held(const float* at) {
  Pack value = pack(at);
#if defined(__x86_64__)
  asm("" : "+v"(value));
#endif
  return value;
}
// Left alone, GCC computes a value only where it is first used.
INLINE Pack computed_here(Pack value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#endif
  return value;
}
// Left alone, GCC makes a short loop that stores zeros into a call of memset.
INLINE Pack held_zero() {
  const Pack zero = {};
  return held(reinterpret_cast<const float*>(&zero));
}
INLINE Bits& bits(int* at) { return *reinterpret_cast<Bits*>(at); }

template <int... LANE>
INLINE Bits numbered(std::integer_sequence<int, LANE...>) {
  return Bits{LANE...};
}
INLINE Bits lane_numbers() { return numbered(EachLane{}); }

INLINE void add_to_doubles(double* sums, Pack terms) {
  typedef double Doubles __attribute__((vector_size(8 * LANES), aligned(8)));
  *reinterpret_cast<Doubles*>(sums) += __builtin_convertvector(terms, Doubles);
}

// Which of the lanes of two packs goes to `lane` in one stage of a transposition. Within each four
// lanes it takes every second, and beyond them every second block: one instruction either way.
constexpr int source_lane(int block, bool odd, int lane) {
  if (block < 4) return lane / 4 * 4 + lane % 2 * 2 + odd + (lane & 2 ? LANES : 0);
  return lane + odd * block + (lane & block ? LANES - block : 0);
}

template <int BLOCK, bool ODD, int... LANE>
INLINE Pack interleave(Pack a, Pack b, std::integer_sequence<int, LANE...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, source_lane(BLOCK, ODD, LANE)...);
#else
  constexpr Mask SOURCES = {source_lane(BLOCK, ODD, LANE)...};
  return __builtin_shuffle(a, b, SOURCES);
#endif
}

template <int BLOCK = 1>
INLINE void transpose(Pack (&square)[LANES]) {
  UNROLLED_FOR (int i = 0; i < LANES; ++i) {
    if (i & BLOCK) continue;
    const Pack a = square[i], b = square[i + BLOCK];
    square[i] = interleave<BLOCK, false>(a, b, EachLane{});
    square[i + BLOCK] = interleave<BLOCK, true>(a, b, EachLane{});
  }
  if constexpr (2 * BLOCK < LANES) transpose<2 * BLOCK>(square);
}

// Lane i of the result is the sum of the lanes of packs[i % COUNT], whatever the other packs hold.
// It adds neighbours, then neighbouring pairs, and so on.
template <int COUNT, int BLOCK = 1>
INLINE Pack sum_each(const Pack* packs) {
  constexpr int HALF = (COUNT + 1) / 2;
  Pack sums[HALF];
  UNROLLED_FOR (int i = 0; i < HALF; ++i) {
    const Pack a = packs[2 * i], b = packs[COUNT > 1 ? 2 * i + 1 : 0];
    sums[i] =
        interleave<BLOCK, false>(a, b, EachLane{}) + interleave<BLOCK, true>(a, b, EachLane{});
  }
  if constexpr (2 * BLOCK < LANES) return sum_each<HALF, 2 * BLOCK>(sums);
  return sums[0];
}

}  // namespace
}  // namespace relusieve
