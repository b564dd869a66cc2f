// A layer's gradient: a sum over the slice's rows, which goes from registers into a sink.
#pragma once

#include "product.h"

namespace relusieve {
namespace {

// For i < lines and each of `columns` quads, the sum over the rows of left(row, i) times that quad
// of right(row). Its place in a plane is `at` + i `stride` + 4 quad.
struct Gradient {
  const float* left;
  int left_pitch, left_step;  // from one row to the next, and from one line
  Rows right;
  int lines, columns;
  int at, stride;
  int plane;  // its size

  // Tiles are numbered along their lines. Floats divide sooner, and are exact for small numbers,
  // where the half keeps a quotient away from whole ones.
  INLINE int line_of(int tile, int across) const {
    return plane < 1 << 20 ? int(quotient(float(tile) + 0.5f, float(across))) : tile / across;
  }
};

template <cuda::Kind KIND, class Sink>
INLINE void plain_gradient(Rota& rota, const Gradient& of, const Sink& sink) {
  const int height = tiling<KIND, cuda::GRADIENT>().rows,
            splits = tiling<KIND, cuda::GRADIENT>().splits, spacing = WARP / splits;
  const int tiles = (of.lines + height - 1) / unsigned(height) * of.columns;
  rota.each_in_warps(tiles * splits, [&](unsigned i) {
    const int split = i / spacing % splits, wanted = i / WARP * spacing + i % spacing;
    const bool owned = wanted < tiles && split == 0;
    if (splits == 1 && !owned) return;
    const int tile = wanted < tiles ? wanted : tiles - 1;
    const int group = of.line_of(tile, of.columns), quad = tile - group * of.columns;
    const Sink own = sink.from(of.at + group * height * of.stride + 4 * quad);

    decltype(sink.template read<Quad>(0)) held[4];
    const auto read = [&] {
      UNROLLED_FOR (int r = 0; r < height; ++r) held[r] = own.template read<Quad>(r * of.stride);
    };
    // A short sum leaves registers for what the sink needs, which can then be on its way.
    const bool early = of.right.count <= 8 && splits == 1;
    if (early) read();
    Quad sums[4] = {};
    const float* factors = of.left + split * of.left_pitch + group * height * of.left_step;
    const float* terms = of.right.data + split * of.right.pitch + 4 * quad;
#pragma unroll(unrolling<KIND, cuda::GRADIENT>())
    for (int round = 0; round < of.right.count / splits; ++round) {
      const Quad factor = height == 4 ? fetch<Quad>(factors) : Quad{{*factors}};
      const Quad term = fetch<Quad>(terms);
      UNROLLED_FOR (int r = 0; r < height; ++r) add_multiple(sums[r], factor.part[r], term);
      factors += splits * of.left_pitch, terms += splits * of.right.pitch;
    }
    UNROLLED_FOR (int step = spacing; step < WARP; step *= 2) {
      UNROLLED_FOR (int r = 0; r < height; ++r) add_from_lane(sums[r], sums[r], step);
    }
    if (!owned) return;
    if (!early) read();
    UNROLLED_FOR (int r = 0; r < height; ++r) own.write(r * of.stride, held[r], sums[r]);
  });
}

template <cuda::Kind KIND, class Sink>
INLINE void tensor_gradient(Rota& rota, const Gradient& of, const Sink& sink) {
  const int strips = tiling<KIND, cuda::GRADIENT>().rows / 2, lines = 4 * quads(of.lines),
            across = quads(of.columns);
  const int tiles = (lines + strips * STRIP - 1) / unsigned(strips * STRIP) * across;
  rota.each_in_warps(tiles * WARP, [&](unsigned i) {
    const int group = of.line_of(i / WARP, across);
    TensorTile<KIND, cuda::GRADIENT> tile{group * strips * STRIP,
                                          (int(i / WARP) - group * across) * 4};
    tile.multiply(Strip<false>{of.left, of.left_pitch}, lines,
                  Strip<false>{of.right.data, of.right.pitch}, of.columns, of.right.count / 4,
                  Quad{});
    UNROLLED_FOR (int r = 0; r < 2 * strips; r += 2) {
      if (tile.quad() >= of.columns || tile.row(r) >= lines) return;
      const Sink own = sink.from(of.at + tile.row(r) * of.stride + 4 * tile.quad());
      const auto upper = own.template read<Quad>(0), lower = own.template read<Quad>(of.stride);
      own.write(0, upper, tile.sums[r]);
      own.write(of.stride, lower, tile.sums[r + 1]);
    }
  });
}

template <cuda::Kind KIND, class Sink>
INLINE void sink_gradient(Rota& rota, const Gradient& of, const Sink& sink) {
  PLANNED_IF(tiling<KIND, cuda::GRADIENT>().tensor) { tensor_gradient<KIND>(rota, of, sink); }
  else {
    plain_gradient<KIND>(rota, of, sink);
  }
}

}  // namespace
}  // namespace relusieve
