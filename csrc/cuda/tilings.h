// How each of a layer's products is cut into tiles. A step is a chain of short stages, so the aim
// is the shortest stage: tall tiles where there are enough of them for the threads, and else short
// ones.
#pragma once

#include <algorithm>

#include "program.h"

namespace relusieve::cuda {

// What a tiling must suit.
struct Block {
  int threads, slice;
  bool weights_on_chip, tensor_cores;
};

constexpr int MOST_SPLITS = 8;  // beyond this, the lanes' loads meet in one bank
// A tensor core rounds its sums towards 0, so its error grows in step with their length.
constexpr int MOST_TENSOR_TERMS = 1024;

inline long long pieces(long long count, long long size) { return (count + size - 1) / size; }

// The largest power of two within 1, ..., most that does not exceed `wanted`.
inline int power_of_two(long long wanted, int most) {
  int power = 1;
  while (2 * power <= std::min<long long>(wanted, most)) power *= 2;
  return power;
}

// Forward or backward: each row of the slice gets `columns` sums of `terms` terms.
inline Tiling product_tiling(const Block& block, int columns, int terms) {
  if (block.tensor_cores && block.slice >= STRIP && terms >= 8 && terms <= MOST_TENSOR_TERMS) {
    const long long tiles = block.slice / STRIP * pieces(columns, STRIP);
    const bool tall = block.slice % (2 * STRIP) == 0 && tiles > block.threads / WARP;
    return {tall ? 4 : 2, 1, block.weights_on_chip && terms > 32 ? 1 : 2, true};
  }
  const int most_splits = power_of_two(pieces(terms, 4) / 3, MOST_SPLITS);
  const auto tiles = [&](int rows) { return pieces(columns, 4) * (block.slice / rows); };
  int rows = std::min(block.slice, MOST_TILE_ROWS);
  // Each tile loads its weights for itself, which is dear from global memory.
  while (block.weights_on_chip && rows > 1 && 4 * tiles(rows) * most_splits <= block.threads)
    rows /= 2;
  const int unroll = rows == 1 ? 4 : block.weights_on_chip ? 1 : 2;
  return {rows, power_of_two(block.threads / tiles(rows), most_splits), unroll, false};
}

// `lines` by `columns` sums over the slice. All layers' gradients share the threads.
inline Tiling plain_gradient_tiling(const Block& block, int rows, int lines, int columns) {
  const long long tiles = pieces(lines, rows) * pieces(columns, 4);
  const int most_splits = power_of_two(block.slice / 4, MOST_SPLITS);
  return {rows, power_of_two((rows == 1 ? 4 : 1) * WARP / tiles, most_splits), 8, false};
}

inline Tiling gradient_tiling(const Block& block, int inputs, int units) {
  if (block.tensor_cores && block.slice >= STRIP && inputs >= 8)
    return {inputs + 4 > 2 * STRIP ? 4 : 2, 1, 4, true};
  const bool tall = inputs >= 4 && 1ll * inputs * units >= 4 * block.threads;
  return plain_gradient_tiling(block, tall ? 4 : 1, inputs + 1, units);
}

// So that each member has about `each` weights.
inline int crew(int inputs, int each, int most) {
  return power_of_two(2 * pieces(inputs + 1, each) - 1, most);
}

inline Stages hidden_stages(const Block& block, int inputs, int units) {
  return {{product_tiling(block, units, inputs), product_tiling(block, inputs, units),
           gradient_tiling(block, inputs, units)},
          crew(inputs, units > STRIP ? HELD_WEIGHTS : HELD_WEIGHTS / 2 + 1, MOST_SPLITS)};
}

// Its products are short loops of their own, and only the splits of its forward one are planned.
inline Stages output_stages(const Block& block, int inputs, int outputs) {
  const long long spare = block.threads / (1ll * block.slice * outputs);
  const Tiling forward{1, power_of_two(std::min(spare, pieces(inputs, 8)), MOST_SPLITS), 1, false};
  return {{forward, {}, plain_gradient_tiling(block, 1, outputs, inputs + 4)},
          crew(inputs, 3, WARP)};
}

}  // namespace relusieve::cuda
