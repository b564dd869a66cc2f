// A layer's forward or backward product: a slice of rows times its weights.
#pragma once

#include "tensor.h"

namespace relusieve {
namespace {

// A row for each row of the slice.
struct Rows {
  const float* data;
  int pitch, count;
};

// A count that may be known only at run time, and a constant that it never exceeds.
struct Count {
  int now, most;
};

// A matrix with a row for each input. Forward, the inputs are the terms of each sum.
template <cuda::Product PRODUCT>
struct Weights {
  static constexpr bool BACKWARD = PRODUCT == cuda::BACKWARD;
  const float* data;
  int stride;
  int terms;  // of a quad; those beyond are padding

  INLINE Quad bias(int quad) const {
    return BACKWARD ? Quad{} : fetch<Quad>(data - stride + 4 * quad);
  }
  INLINE int column_step() const { return BACKWARD ? 4 * stride : 4; }
  INLINE int term_step() const { return BACKWARD ? 4 : 4 * stride; }
  INLINE void add(Quad& sum, const Quad& values, const Quad& weights, int input) const {
    if constexpr (BACKWARD) {
      UNROLLED_FOR (int i = 0; i < 4; ++i) sum.part[input] += values.part[i] * weights.part[i];
    } else {
      add_multiple(sum, values.part[input], weights);
    }
  }
};

// Neighbouring lanes share a row, and the next but one a column, which halves the cost of both
// loads. Lanes that split a sum lie where their loads of the weights meet in no bank.
template <cuda::Kind KIND, cuda::Product PRODUCT, class Finish>
INLINE void plain_product(const Rows& left, const Weights<PRODUCT>& right, Count columns, int depth,
                          Finish finish) {
  const int height = tiling<KIND, PRODUCT>().rows, splits = tiling<KIND, PRODUCT>().splits;
  const unsigned groups = left.count / height;
  unsigned spacing = WARP / splits;
  if (right.BACKWARD && spacing % (2 * groups) == 0) spacing = 2 * groups;
  const int sharing = splits < height ? splits : height, kept = height / sharing;
  const auto lanes = [&](int quads) { return ((quads + 1) & -2) * groups * splits; };

  each_in_warps(lanes(columns.now), lanes(columns.most), [&](unsigned i) {
    const int split = i / spacing % splits;
    const unsigned tile = i / (spacing * splits) * spacing + i % spacing;
    const int group = tile / 2 % groups, column = tile / (2 * groups) * 2 + tile % 2;
    const int quad = column < columns.most ? column : columns.most - 1;
    // Each lane that shares a tile starts from other rows: those that it will finish.
    const auto row = [&](int r) { return group + (r ^ split % sharing * kept) * int(groups); };

    Quad sums[cuda::MOST_TILE_ROWS] = {};
    const float* values[cuda::MOST_TILE_ROWS];
    const float* weights = right.data + quad * right.column_step() + split * right.term_step();
    const Quad bias = right.bias(quad);
    UNROLLED_FOR (int r = 0; r < height; ++r) {
      values[r] = left.data + row(r) * left.pitch + 4 * split;
    }
    const int rounds = unsigned(depth - split + splits - 1) / splits;
#pragma unroll(unrolling<KIND, PRODUCT>())
    for (int round = 0; round < rounds; ++round) {
      Quad lines[4];
      UNROLLED_FOR (int j = 0; j < 4; ++j)
        if (j < right.terms) lines[j] = fetch<Quad>(weights + j * right.stride);
      weights += splits * right.term_step();
      UNROLLED_FOR (int r = 0; r < height; ++r) {
        const Quad value = fetch<Quad>(values[r]);
        values[r] += 4 * splits;
        UNROLLED_FOR (int j = 0; j < 4; ++j)
          if (j < right.terms) right.add(sums[r], value, lines[j], j);
      }
    }

    UNROLLED_FOR (int half = height / 2; half >= kept; half /= 2) {
      UNROLLED_FOR (int r = 0; r < cuda::MOST_TILE_ROWS / 2; ++r)
        if (r < half) add_from_lane(sums[r], sums[r + half], half / kept * spacing);
    }
    UNROLLED_FOR (int step = sharing; step < splits; step *= 2)
      add_from_lane(sums[0], sums[0], step * spacing);
    if (column >= columns.now || split >= sharing) return;
    UNROLLED_FOR (int r = 0; r < (right.BACKWARD ? 0 : kept); ++r) add_multiple(sums[r], 1.f, bias);
    finish(quad, [&](auto visit) {
      UNROLLED_FOR (int r = 0; r < kept; ++r) visit(row(r), sums[r]);
    });
  });
}

template <cuda::Kind KIND, cuda::Product PRODUCT, class Finish>
INLINE void tensor_product(const Rows& left, const Weights<PRODUCT>& right, Count columns,
                           int depth, Finish finish) {
  const int strips = tiling<KIND, PRODUCT>().rows / 2;
  const unsigned groups = left.count / (strips * STRIP);
  const auto lanes = [&](int count) { return quads(count) * groups * WARP; };
  each_in_warps(lanes(columns.now), lanes(columns.most), [&](unsigned i) {
    TensorTile<KIND, PRODUCT> tile{int(i / WARP % groups) * strips * STRIP,
                                   int(i / WARP / groups) * 4};
    // A lane beyond the last quad has that one's sums, and stores them again in place of a branch.
    const int quad = tile.quad() < columns.now ? tile.quad() : columns.now - 1;
    tile.multiply(Strip<true>{left.data, left.pitch}, left.count,
                  Strip<PRODUCT == cuda::BACKWARD>{right.data, right.stride}, columns.now, depth,
                  right.bias(quad));
    finish(quad, [&](auto visit) {
      UNROLLED_FOR (int r = 0; r < 2 * strips; ++r) visit(tile.row(r), tile.sums[r]);
    });
  });
}

// Sums `depth` quads of terms, for each of `columns` quads. Each thread then calls
// finish(quad, each_row), where each_row(visit) calls visit(row, sum) for the rows that it holds.
template <cuda::Kind KIND, cuda::Product PRODUCT, class Finish>
INLINE void product(const Rows& left, const Weights<PRODUCT>& right, Count columns, int depth,
                    Finish finish) {
  PLANNED_IF(tiling<KIND, PRODUCT>().tensor) {
    tensor_product<KIND>(left, right, columns, depth, finish);
  }
  else {
    plain_product<KIND>(left, right, columns, depth, finish);
  }
}

}  // namespace
}  // namespace relusieve
