// Who does the loops of csrc/core: on a GPU, a thread block, a float per thread.
#pragma once

#define INLINE __forceinline__
#define UNROLLED_FOR _Pragma("unroll") for

namespace relusieve {
namespace {

using Pack = float;
using Bits = unsigned;
constexpr int LANES = 1;
constexpr int GRAIN = 4;  // `each_pack` rounds its count up to whole quads
constexpr bool SLOW_ROOTS = false;
constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

INLINE Pack root(Pack a) { return sqrtf(a); }
INLINE Pack quotient(Pack a, Pack b) { return __fdividef(a, b); }
INLINE Pack splat(float value) { return value; }
INLINE float first_lane(Pack a) { return a; }
INLINE float sum_of_lanes(Pack a) { return a; }
INLINE bool any(bool holds) { return holds; }
INLINE Bits to_bits(Pack a) { return __float_as_uint(a); }
INLINE Pack from_bits(Bits a) { return __uint_as_float(a); }
INLINE Bits lane_numbers() { return 0; }
INLINE Pack& pack(float* at) { return *at; }
INLINE Pack pack(const float* at) { return *at; }
INLINE Bits& bits(int* at) { return *reinterpret_cast<Bits*>(at); }
INLINE void add_to_doubles(double* sums, Pack term) { *sums += term; }

INLINE int thread() { return threadIdx.x; }
INLINE int threads() { return blockDim.x; }  // a power of two, and at least a warp
INLINE bool leader() { return thread() == 0; }
INLINE void sync() { __syncthreads(); }
INLINE bool sync_any(bool holds) { return __syncthreads_or(holds); }

INLINE void prefetch([[maybe_unused]] const float* at) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L1 [%0];" : : "l"(__cvta_generic_to_global(at)));
#endif
}

template <class Visit>
INLINE void each(int count, Visit visit) {
#pragma unroll 1
  for (int i = thread(); i < count; i += threads()) visit(i);
}

template <class Visit>
INLINE void each(int rows, int columns, Visit visit) {
  each(rows * columns,
       [&](unsigned i) { visit(int(i / unsigned(columns)), int(i % unsigned(columns))); });
}

INLINE int quads(int count) { return (count + 3) >> 2; }

template <class Visit>
INLINE void each_pack(int count, Visit visit) {
  each(4 * quads(count), visit);
}

// Four neighbouring floats, moved by one instruction.
struct alignas(16) Quad {
  float part[4];
};

// A sink takes a gradient of one float or of a quad.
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
INLINE void each_part(Visit visit, Quad& first, Rest&... rest) {
  UNROLLED_FOR (int i = 0; i < 4; ++i) visit(first.part[i], rest.part[i]...);
}

INLINE void clear(float* at, int count) {
  each(count / 4, [&](int i) { put(at + 4 * i, Quad{}); });
}

// The sum over the lanes of a warp that are a multiple of `spacing` apart, the same in all of them.
INLINE float sum_across(float a, int spacing) {
  for (int step = spacing; step < WARP; step *= 2) a += __shfl_xor_sync(WHOLE_WARP, a, step);
  return a;
}

// A crew projects a unit. A warp holds UNITS crews, which take their branches together.
template <int UNITS>
struct WarpCrew {
  static constexpr int SIZE = WARP / UNITS;
  static INLINE bool on_duty() { return thread() >= threads() - WARP; }  // the least busy warp
  static INLINE int member() { return thread() % WARP / UNITS; }
  static INLINE void sync() { __syncwarp(); }
  static INLINE bool any(bool holds) { return __any_sync(WHOLE_WARP, holds); }
  static INLINE float sum(float a) { return sum_across(a, UNITS); }
  static INLINE float largest(float a) {
    for (int step = UNITS; step < WARP; step *= 2)
      a = fmaxf(a, __shfl_xor_sync(WHOLE_WARP, a, step));
    return a;
  }
};
using HiddenCrew = WarpCrew<4>;
using OutputCrew = WarpCrew<1>;

template <class Visit>
INLINE void each_hidden_unit(int count, Visit visit) {
  each(quads(count) * WARP, [&](int i) { visit(i / WARP * 4 + i % 4); });
}

}  // namespace
}  // namespace relusieve
