// The launch plan: a pure function of the shape and the card. It never depends on the number of
// networks, because it decides the order of each sum.
#pragma once

#include <algorithm>

#include "layout.h"
#include "tilings.h"

namespace relusieve::cuda {

struct Limits {
  int shared_bytes;   // of one block
  bool tensor_cores;  // with TF32, from compute capability 8.0 on
};

struct Plan {
  Blueprint blueprint;
  Program program;
  int shared_bytes;
  int blocks;  // that a multiprocessor holds at once
};

// Where a state lives, and how many rows pass at once.
struct Home {
  int slice;
  Residence residence;
  bool shared;  // whether two blocks fit on a multiprocessor
};

inline Blueprint lay_out(const Shape& shape, int slice, Residence residence) {
  const Stride inner = residence >= WEIGHTS ? Stride::odd : Stride::even;
  // With few rows, nothing reads down the first layer's columns, and they may be long.
  const bool tight = residence >= WEIGHTS && slice < STRIP;
  return lay_out(shape, Geometry{4, slice, 0, 4, tight ? Stride::least : inner, inner});
}

inline long long blocks_that_fit(const Blueprint& blueprint, int residence, const Limits& limits) {
  constexpr int RESERVED = 1024;  // by the driver, for each block
  const long long bytes = 4ll * resident_floats(blueprint.layout, residence);
  return (limits.shared_bytes + RESERVED) / (bytes + RESERVED);
}

// A step mostly waits, so a second block on a multiprocessor is nearly free. That is worth moments
// in global memory, where only the awake units' are touched, and with few rows weights there too.
// But no input ever sleeps, so few rows through what is mostly a first layer would wait for them.
inline Home home_for(const Shape& shape, int slice, const Limits& limits) {
  const bool few_rows = slice < STRIP;
  const bool mostly_first =
      2ll * shape.inputs * shape.widths[0] > lay_out(shape, slice, NOTHING).parameters;
  const auto fit = [&](int blocks, Residence residence) {
    return blocks_that_fit(lay_out(shape, slice, residence), residence, limits) >= blocks;
  };
  if (fit(2, MOMENTS)) return {slice, MOMENTS, true};
  if (few_rows && mostly_first && fit(1, MOMENTS)) return {slice, MOMENTS, false};
  if (fit(2, WEIGHTS)) return {slice, WEIGHTS, true};
  if (fit(1, MOMENTS)) return {slice, MOMENTS, false};
  if (few_rows && fit(2, SCRATCH)) return {slice, SCRATCH, true};
  if (fit(1, WEIGHTS)) return {slice, WEIGHTS, false};
  if (fit(1, SCRATCH)) return {slice, SCRATCH, fit(2, SCRATCH)};
  return {slice, NOTHING, true};
}

// A batch is cut into equal slices, each a power of two or a whole number of strips.
inline int slice_for(int batch_size, int most_rows) {
  if (batch_size == 0) return most_rows;
  const long long rows = pieces(batch_size, pieces(batch_size, most_rows));
  return rows < STRIP ? power_of_two(2 * rows - 1, STRIP) : int(pieces(rows, STRIP)) * STRIP;
}

// A longer slice has fewer barriers a row, and one that holds the batch needs no sums of gradients.
inline Home best_home(const Shape& shape, const Limits& limits) {
  Home best = home_for(shape, slice_for(shape.batch_size, 32), limits);
  if (best.residence == NOTHING) return best;
  for (const int most_rows : {64, 128}) {
    const Home longer = home_for(shape, slice_for(shape.batch_size, most_rows), limits);
    const bool as_good = longer.residence >= best.residence && longer.shared >= best.shared;
    const bool whole = longer.slice >= shape.batch_size && shape.batch_size > 0;
    if (as_good || (whole && longer.residence >= WEIGHTS)) best = longer;
  }
  return best;
}

inline Program training_program(const Shape& shape, const Home& home, const Limits& limits) {
  const auto& widths = shape.widths;
  const int widest = *std::max_element(widths.begin(), widths.end());
  // About 8 weights or 8 activations a thread. Few rows on chip cannot keep 16 warps busy.
  const long long work =
      std::max<long long>(lay_out(shape, home.slice, home.residence).layout.plane,
                          1ll * home.slice * std::max(widest, shape.inputs));
  const bool halved = home.shared || (home.slice < STRIP && home.residence == MOMENTS);
  const int threads =
      std::max(WARP, power_of_two(work / 6, halved ? MOST_THREADS / 2 : MOST_THREADS));
  const Block block{threads, home.slice, home.residence >= WEIGHTS, limits.tensor_cores};
  const bool deep = widths.size() > 1;
  const int inner_inputs = deep ? *std::max_element(widths.begin(), widths.end() - 1) : 1;
  const int inner_units = deep ? *std::max_element(widths.begin() + 1, widths.end()) : 1;
  const bool even =
      widths.size() <= 2 || std::equal(widths.begin() + 1, widths.end(), widths.begin());
  return {threads,
          home.slice,
          home.residence,
          even,
          {hidden_stages(block, shape.inputs, widths[0]),
           hidden_stages(block, inner_inputs, inner_units),
           output_stages(block, widths.back(), shape.outputs)}};
}

// The same for every shape. No sum is split, so none depends on which rows pass beside its own.
inline Program evaluation_program(const Home& home) {
  const Tiling tiling{MOST_TILE_ROWS, 1, 1, false};
  const Stages stages{{tiling, tiling, tiling}, 1};
  return {MOST_THREADS / 4, home.slice, home.residence, false, {stages, stages, stages}};
}

inline Plan plan(const Shape& shape, const Limits& limits) {
  // A penalty has no say in any sum, so that a network without one has the same beside those with.
  Shape plain = shape;
  plain.penalised = false;
  const Home home = best_home(plain, limits);
  Plan plan{lay_out(shape, home.slice, home.residence),
            shape.batch_size ? training_program(plain, home, limits) : evaluation_program(home), 0,
            0};
  int& residence = plan.program.residence;
  if (!blocks_that_fit(plan.blueprint, residence, limits)) residence = WEIGHTS;  // for its plane
  plan.shared_bytes = 4 * resident_floats(plan.blueprint.layout, residence);
  plan.blocks = int(std::min<long long>(blocks_that_fit(plan.blueprint, residence, limits),
                                        MOST_THREADS / plan.program.threads));
  return plan;
}

}  // namespace relusieve::cuda
