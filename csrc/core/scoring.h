// From a slice's outputs to its losses and slopes.
#pragma once

#include "core/network.h"
#include "interpreter.h"

namespace relusieve {
namespace {

INLINE double* loss_sums(const Network& net) {
  return reinterpret_cast<double*>(net.scratch + net.model.layout.loss_sums);
}

// Lays out the loss's data as the outputs are. A barrier must come before `score_rows`.
INLINE void gather_columns(const Network& net, const float* data, const int* chosen, int rows) {
  const Layout& layout = net.model.layout;
  if (layout.column_count == 0) return;
  const int pitch = net.layer(net.depth()).pitch;
  each(rows, layout.column_count, [&](int row, int j) {
    net.scratch[layout.columns + j * pitch + row] =
        data[1ll * chosen[row] * layout.column_count + j];
  });
}

// Adds up the losses of the window's rows from `first` on, and leaves their slopes, times `scale`,
// as the outputs' deltas.
STAGE void score_rows(const Training& job, const Network& net, int first, int rows, float scale) {
  const Layout& layout = net.model.layout;
  const Layer last = net.layer(net.depth());
  float* const scratch = net.scratch;
  const Row start{scratch + last.output,
                  scratch + layout.targets + first,
                  scratch + layout.columns,
                  net.weights + layout.coefficients,
                  scratch + last.delta,
                  scratch + layout.spills,
                  loss_sums(net),
                  last.pitch,
                  Pack{},
                  scale};
  const float* weights = scratch + layout.row_weights + first;
  run_on_slice(job.tape, job.tape_length, rows, [&](int row) {
    Row at = start;
    at.outputs += row, at.target += row, at.columns += row;
    at.slopes += row, at.spills += row, at.loss_sum += row;
    at.weight = lane_numbers() + unsigned(row) < unsigned(rows) ? pack(weights + row) : Pack{};
    return at;
  });
  sync();
}

}  // namespace
}  // namespace relusieve
