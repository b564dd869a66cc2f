// What one thread of a GPU works on: a float, or a quad of them. See also cpu/pack.h.
#pragma once

#include "program.h"

#define INLINE __forceinline__
#define STAGE INLINE
#define UNROLLED_FOR _Pragma("unroll") for

namespace relusieve {
namespace {

using Pack = float;
using Bits = unsigned;
constexpr int LANES = 1;
using cuda::WARP;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

INLINE Pack root(Pack a) { return sqrtf(a); }
INLINE Pack at_least(Pack a, Pack b) { return b > a ? b : a; }  // both keep a NaN in `a`
INLINE Pack at_most(Pack a, Pack b) { return b < a ? b : a; }
INLINE Pack multiply_add(Pack a, Pack b, Pack c) { return a * b + c; }
INLINE Pack twice_root_plus(Pack a, Pack b) { return 2.f * root(a) + b; }
INLINE Pack quotient(Pack a, Pack b) { return __fdividef(a, b); }
INLINE Pack splat(float value) { return value; }
INLINE float first_lane(Pack a) { return a; }
INLINE float sum_of_lanes(Pack a) { return a; }
INLINE bool any(bool holds) { return holds; }
INLINE Bits to_bits(Pack a) { return __float_as_uint(a); }
INLINE Pack from_bits(Bits a) { return __uint_as_float(a); }
INLINE Pack to_floats(Bits a) { return float(a); }
INLINE Bits lane_numbers() { return 0; }
INLINE Pack& pack(float* at) { return *at; }
INLINE Pack pack(const float* at) { return *at; }
INLINE Bits& bits(int* at) { return *reinterpret_cast<Bits*>(at); }
INLINE void add_to_doubles(double* sums, Pack term) { *sums += term; }

// Four neighbouring floats, moved by one instruction.
struct alignas(16) Quad {
  float part[4];
};
INLINE int quads(unsigned count) { return (count + 3) / 4; }

// A sink takes a gradient of one float or of a quad.
using Grain = Quad;
template <class Gradient>
INLINE Gradient fetch(const float* at) {
  return *reinterpret_cast<const Gradient*>(at);
}

template <class Gradient>
INLINE void put(float* at, const Gradient& value) {
  *reinterpret_cast<Gradient*>(at) = value;
}

template <class Visit, class... Rest>
INLINE void each_part(Visit visit, float& first, Rest&... rest) {
  visit(first, rest...);
}

template <class Visit, class... Rest>
INLINE void each_part(Visit visit, Quad& first, Rest&&... rest) {
  UNROLLED_FOR (int i = 0; i < 4; ++i) visit(first.part[i], rest.part[i]...);
}

INLINE void add_multiple(Quad& sum, float factor, const Quad& term) {
  each_part([&](float& total, float part) { total += factor * part; }, sum, term);
}

// The sum over `count` lanes that are `spacing` apart, the same in all of them.
INLINE float sum_across(float a, int spacing, int count) {
  UNROLLED_FOR (int step = 1; step < count; step *= 2)
    a += __shfl_xor_sync(WHOLE_WARP, a, step * spacing);
  return a;
}

// Adds `term` of the lane that is `distance` away.
INLINE void add_from_lane(Quad& sum, const Quad term, int distance) {
  each_part([&](float& total, float part) { total += __shfl_xor_sync(WHOLE_WARP, part, distance); },
            sum, term);
}

}  // namespace
}  // namespace relusieve
