// How a CPU lays out a network, and whether it trains it in a bundle or as a spline.
#pragma once

#include <algorithm>
#include <climits>
#include <cmath>

#include "kernels.h"
#include "layout.h"

namespace relusieve::cpu {

// How many times as fast a full bundle is as its networks are alone. The constants are cycles of a
// step, fitted to 64 shapes and batches on a Zen 3, with an error of about a tenth.
inline double gain_of_bundle(const Blueprint& blueprint, int batch, int lanes) {
  const double layers = double(blueprint.layers.size()), rows = batch;
  double packs = 0;  // of the hidden layers' weights, with their padding
  for (int l = 0; l < blueprint.layout.depth; ++l) {
    const Layer& layer = blueprint.layers[l];
    packs += (layer.inputs + 1) * std::ceil(double(layer.units) / lanes);
  }
  const double slices = std::ceil(rows / blueprint.layout.slice);
  const double alone = layers * (177 * slices + 10 * rows) + packs * (5.3 + 1.5 * rows);
  const double shared = 100 * layers * slices + blueprint.parameters * (10 + 2.3 * rows);
  return alone / (shared / lanes + rows * (17 + 2 * blueprint.layers[0].inputs));
}

// The fewest networks for which a bundle pays, or 0. It must depend on nothing but the shape and
// the loss, because a network that may be bundled adds up in a bundle's order, and never sleeps.
inline int fewest_bundled(const Shape& shape, const Blueprint& blueprint, int lanes) {
  constexpr int WIDEST = 16;          // of a deep network: beyond, sleeping saves more
  constexpr int MOST_FIELDS = 32;     // of a row, as the window is to stay in the cache
  constexpr int MOST_WEIGHTS = 2000;  // likewise
  constexpr double LEAST_GAIN = 1.2;
  static_assert(WIDEST <= SWEPT_PACKS * 4, "a bundle adds up as one panel of a sweep does");
  const int widest = *std::max_element(shape.widths.begin(), shape.widths.end());
  if (lanes < 4 || !shape.batch_size || shape.outputs > 1 || shape.coefficients ||
      (shape.widths.size() > 1 && widest > WIDEST) || shape.columns > MOST_FIELDS - shape.inputs ||
      blueprint.parameters > MOST_WEIGHTS)
    return 0;
  const double gain = gain_of_bundle(blueprint, shape.batch_size, lanes);
  return gain < LEAST_GAIN ? 0 : std::max(2, int(std::ceil(lanes / gain)));
}

// Makes room for `Spline`. Sorting a slice pays from about so many rows on (timed on a Zen 3).
inline void add_spline(Blueprint& blueprint) {
  Layout& layout = blueprint.layout;
  const Layer& first = blueprint.layers[0];
  const int rows = 5 + 18 * blueprint.lanes / first.units;
  if (rows > layout.slice || blueprint.floats() > INT_MAX / 2) return;
  layout.spline_rows = rows, layout.spline = layout.scratch;
  layout.scratch += 2 * SLICE + ALIGNMENT + 2 * first.stride;
}

inline Blueprint plan(const Shape& shape, int lanes) {
  const int slice = shape.batch_size ? std::min(shape.batch_size, SLICE) : SLICE;
  // Training never reads down the first layer's columns, and its rows may be many.
  Blueprint blueprint = lay_out(shape, {ALIGNMENT, slice, PANEL, 1, Stride::least, Stride::odd});
  blueprint.lanes = lanes, blueprint.fewest = fewest_bundled(shape, blueprint, lanes);
  blueprint.layout.bundled = blueprint.fewest > 0;
  if (blueprint.fewest) {
    blueprint.bundle = lay_out_bundle(blueprint, lanes);
  } else if (shape.batch_size && shape.inputs == 1 && shape.widths.size() > 1) {
    add_spline(blueprint);
  }
  return blueprint;
}

}  // namespace relusieve::cpu
