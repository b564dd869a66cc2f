// Who does the loops of csrc/core: on a GPU, a thread block, a float per thread.
#pragma once

#include "program.h"

#define INLINE __forceinline__
#define UNROLLED_FOR _Pragma("unroll") for

// The tests' shim compiles this source once, with `PROGRAM` a variable.
#ifdef PROGRAM_WORDS
#define PLANNED_IF if constexpr
#else
#define PLANNED_IF if
#endif

namespace relusieve {
namespace {

using Pack = float;
using Bits = unsigned;
constexpr int LANES = 1;
constexpr int GRAIN = 4;         // `each_pack` rounds its count up to whole quads
constexpr int STEPS_AHEAD = 32;  // whose constants are worked out together
constexpr bool SLOW_ROOTS = false;
using cuda::WARP;

template <cuda::Kind KIND, cuda::Product PRODUCT>
constexpr cuda::Tiling tiling() {
  return PROGRAM.stages[KIND].products[PRODUCT];
}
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

INLINE int threads() { return PROGRAM.threads; }  // a power of two, and at least a warp
INLINE int thread() {
  __builtin_assume(threadIdx.x < threads());
  return threadIdx.x;
}
// A short slice is filled up with copies of a row, whose slopes are 0. No stage then tests a row.
INLINE int passed_rows(int) { return PROGRAM.slice; }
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

// The first i of begin, ..., end - 1 for which holds(i), or else end. Each warp looks for itself.
template <class Holds>
INLINE int find_first(int begin, int end, Holds holds) {
  for (; begin < end; begin += WARP) {
    const int i = begin + thread() % WARP;
    if (const unsigned found = __ballot_sync(WHOLE_WARP, i < end && holds(i)))
      return begin + __ffs(found) - 1;
  }
  return end;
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

INLINE void clear(float* at, int count) {
  each(count / 4, [&](int i) { put(at + 4 * i, Quad{}); });
}

// The sum over `count` lanes that are `spacing` apart, the same in all of them.
INLINE float sum_across(float a, int spacing, int count) {
  UNROLLED_FOR (int step = 1; step < count; step *= 2)
    a += __shfl_xor_sync(WHOLE_WARP, a, step * spacing);
  return a;
}

INLINE void add_multiple(Quad& sum, float factor, const Quad& term) {
  each_part([&](float& total, float part) { total += factor * part; }, sum, term);
}

// Adds `term` of the lane that is `distance` away.
INLINE void add_from_lane(Quad& sum, const Quad term, int distance) {
  each_part([&](float& total, float part) { total += __shfl_xor_sync(WHOLE_WARP, part, distance); },
            sum, term);
}

// A warp takes its turn whole, so `visit` may get up to 31 indices beyond the count. Where `most`
// shows that one turn is enough, what follows from the index is worked out once for all steps.
template <class Visit>
INLINE void each_in_warps(int count, int most, Visit visit) {
#pragma unroll 1
  for (int i = thread(); (i & -WARP) < count; i += threads()) {
    visit(i);
    if (most <= threads()) break;
  }
}

// Deals out loops that no barrier separates, each to the warps after the last one's.
class Rota {
  int first = 0;

 public:
  // A warp takes its turn whole, so `visit` may get up to 31 indices beyond the count.
  template <class Visit>
  INLINE void each_in_warps(int count, Visit visit) {
    const int whole = (count + WARP - 1) & -WARP;
#pragma unroll 1
    for (int i = (thread() - first) & (threads() - 1); i < whole; i += threads()) visit(i);
    first += whole;
  }

  template <class Visit>
  INLINE void each_grain(int count, Visit visit) {
    each_in_warps(quads(count), [&](int i) {
      if (i < quads(count)) visit(4 * i);
    });
  }
};

// The lanes that project one unit. The crews of a warp take their branches together.
template <cuda::Kind KIND>
struct Crew {
  static INLINE int size() { return PROGRAM.stages[KIND].crew; }
  static INLINE int per_warp() { return WARP / size(); }
  static INLINE int member() { return unsigned(thread()) % WARP / per_warp(); }
  static INLINE void sync() { __syncwarp(); }
  static INLINE bool any(bool holds) { return __any_sync(WHOLE_WARP, holds); }
  static INLINE float sum(float a) { return sum_across(a, per_warp(), size()); }
  static INLINE float largest(float a) {
    UNROLLED_FOR (int step = per_warp(); step < WARP; step *= 2)
      a = fmaxf(a, __shfl_xor_sync(WHOLE_WARP, a, step));
    return a;
  }

  // A crew beyond the last unit repeats that one's work, to keep its warp company.
  template <class Visit>
  static INLINE void each_unit(Rota& rota, int count, Visit visit) {
    rota.each_in_warps(count * size(), [&](unsigned i) {
      const int unit = i / WARP * per_warp() + i % per_warp();
      visit(unit < count ? unit : count - 1, unit < count);
    });
  }
};
using OutputCrew = Crew<cuda::OUTPUT>;

template <cuda::Kind VALUE>
struct KindOf {
  static constexpr cuda::Kind KIND = VALUE;
  using Crew = relusieve::Crew<VALUE>;
};

// Where inner layers are even, each field is linear in l. Their sizes and strides are then
// constants to the compiler, though it does not know l.
INLINE Layer inner_layer(const Layer* layers, int l) {
  if (!PROGRAM.even) return layers[l];
  Layer layer = layers[1];
  const auto advance = [&](int Layer::* field) {
    layer.*field += (l - 1) * (layers[2].*field - layers[1].*field);
  };
  advance(&Layer::weights), advance(&Layer::credit), advance(&Layer::slack);
  advance(&Layer::input), advance(&Layer::input_delta);
  advance(&Layer::output), advance(&Layer::delta);
  return layer;
}

// Calls visit(l, layer, its kind) for each hidden layer in turn.
template <class Visit>
INLINE void each_layer(const Model& model, Visit visit) {
  visit(0, model.layers[0], KindOf<cuda::FIRST>{});
#pragma unroll 1
  for (int l = 1; l < model.layout.depth; ++l)
    visit(l, inner_layer(model.layers, l), KindOf<cuda::INNER>{});
}

}  // namespace
}  // namespace relusieve
