// Who does the loops of csrc/core: on a GPU, a thread block, as its program says.
#pragma once

#include "block.h"

// The tests' shim compiles this source once, with `PROGRAM` a variable.
#ifdef PROGRAM_WORDS
#define PLANNED_IF if constexpr
#else
#define PLANNED_IF if
#endif

namespace relusieve {
namespace {

constexpr int GRAIN = 4;  // `each_pack` rounds its count up to whole quads
constexpr int INTERLEAVED = 1;
constexpr bool SLOW_ROOTS = false;
using cuda::HELD_WEIGHTS;

template <cuda::Kind KIND, cuda::Product PRODUCT>
constexpr cuda::Tiling tiling() {
  return PROGRAM.stages[KIND].products[PRODUCT];
}

template <cuda::Kind KIND, cuda::Product PRODUCT>
constexpr int unrolling() {
#ifdef PROGRAM_WORDS
  return tiling<KIND, PRODUCT>().unroll;
#else
  return 1;
#endif
}

// A short slice is filled up with copies of a row, whose slopes are 0. No stage then tests a row.
INLINE int passed_rows(int) { return PROGRAM.slice; }

// The rows of x that the next slice will gather. They are asked for at once.
struct Upcoming {
  INLINE Upcoming(const Model& model, const float* x, const int* rows, int count) {
    constexpr int LINE = 16;
    const int inputs = model.layers[0].inputs, lines = (inputs + LINE - 2) / LINE + 1;
    each(count, lines, [&](int row, int line) {  // a row may start mid-line
      prefetch(x + 1ll * rows[row] * inputs + (line * LINE < inputs ? line * LINE : inputs - 1));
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

  // Calls visit(unit, whether it is this crew's). A crew beyond the last unit is given that one.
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
