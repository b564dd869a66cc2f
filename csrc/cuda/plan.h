// The launch plan: a pure function of the shape and the card's shared memory. It never depends on
// the number of networks, because it decides the order of each sum.
#pragma once

#include <algorithm>

#include "layout.h"
#include "residence.h"

namespace relusieve::cuda {

struct Plan {
  Blueprint blueprint;
  Residence residence;
  int tile_rows, threads, shared_bytes;
};

inline Plan plan_with_slice(const Shape& shape, int most_rows, int shared_limit) {
  Plan plan{lay_out(shape, {4, most_rows, 0}), Residence::nothing, 0, 32, 0};
  const Layout& layout = plan.blueprint.layout;
  for (const Residence level : {Residence::scratch, Residence::weights, Residence::moments}) {
    const long long bytes = 4ll * resident_floats(layout, level);
    if (bytes <= shared_limit) plan.residence = level, plan.shared_bytes = int(bytes);
  }
  // Few rows leave threads spare, and then short tiles finish a layer sooner.
  const int widest = *std::max_element(shape.widths.begin(), shape.widths.end());
  plan.tile_rows = layout.slice < 4 ? 1 : 4;
  // A thread per forward tile of the widest layer, or per two tiles of the update.
  const long long wanted = std::max(1ll * layout.slice * widest / 16, layout.plane / 32ll);
  while (plan.threads < wanted && plan.threads < MOST_THREADS) plan.threads *= 2;
  return plan;
}

// Of the slices that put the most on chip, the longest. A penalty has no say, so that a network
// without one keeps its slice beside those with one.
inline Plan plan(const Shape& shape, int shared_limit) {
  Shape plain = shape;
  plain.penalised = false;
  Plan best = plan_with_slice(plain, 32, shared_limit);
  for (const int most_rows : {64, 128}) {
    const Plan longer = plan_with_slice(plain, most_rows, shared_limit);
    if (longer.residence >= best.residence && longer.residence > Residence::nothing) best = longer;
  }
  return plan_with_slice(shape, best.blueprint.layout.slice, shared_limit);
}

}  // namespace relusieve::cuda
