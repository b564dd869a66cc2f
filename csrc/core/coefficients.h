// The loss's own coefficients. They lie at the end of each plane, and take the steps that weights
// do, with no bound, decay or penalty.
#pragma once

#include "core/network.h"

namespace relusieve {
namespace {

INLINE void load_coefficients(const Network& net, const float* from) {
  const Layout& layout = net.model.layout;
  each(layout.coefficient_count, [&](int j) { net.weights[layout.coefficients + j] = from[j]; });
  sync();
}

INLINE void store_coefficients(const Network& net, float* to) {
  const Layout& layout = net.model.layout;
  each(layout.coefficient_count, [&](int j) { to[j] = net.weights[layout.coefficients + j]; });
}

// Sums the rows' slopes, which follow the outputs' deltas, and hands the sums to `sink`.
template <class Sink>
INLINE void backward_coefficients(const Network& net, int rows, const Sink& sink) {
  const Layout& layout = net.model.layout;
  if (layout.coefficient_count == 0) return;
  const Layer last = net.layer(net.depth());
  float* sums = net.scratch + layout.coefficient_sums;
  each(layout.coefficient_count, [&](int j) {
    const float* slopes = net.scratch + last.delta + (last.units + j) * last.pitch;
    Pack sum = {};
    for (int row = 0; row < rows; row += LANES) sum += pack(slopes + row);
    sums[j] = sum_of_lanes(sum);
  });
  sync();
  each_pack(layout.coefficient_count,
            [&](int j) { sink(layout.coefficients + j, pack(sums + j)); });
  sync();
}

}  // namespace
}  // namespace relusieve
