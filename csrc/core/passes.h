// A slice of rows through the whole network. The device supplies each layer's products.
#pragma once

#include "core/sleep.h"
#include "layers.h"

namespace relusieve {
namespace {

template <class RowOf>
INLINE void gather_inputs(const Network& net, const float* x, int rows, RowOf row_of) {
  const Layer first = net.layer(0);
  const auto from = [&](int row, int i) -> const float& {
    return x[1ll * row_of(row < rows ? row : 0) * first.inputs + i];
  };
  copy_matrix(passed_rows(rows), first.inputs, from, net.scratch + first.input, first.input_pitch);
  sync();
}

// Leaves each row's outputs in the last layer. A pass that is not `learning` reads every unit and
// wakes none, so that validation has no effect on training.
INLINE void forward(const Network& net, int rows, bool learning) {
  int inputs = net.layer(0).inputs;
  each_layer(net.model, [&](int l, const Layer& layer, auto kind) {
    if (forward_layer(net, l, layer, kind, rows, inputs, learning)) regroup(net, l);
    inputs = learning ? net.awake_units(l, layer) : layer.units;
  });
  forward_output(net, rows, inputs);
}

}  // namespace
}  // namespace relusieve
