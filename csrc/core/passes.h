// A slice of rows through the whole network, and back. The device supplies each layer's products.
#pragma once

#include "core/sleep.h"
#include "layers.h"

namespace relusieve {
namespace {

template <class RowOf>
INLINE void gather_inputs(const Network& net, const float* x, int rows, RowOf row_of) {
  const Layer first = net.layer(0);
  each(rows, first.inputs, [&](int row, int i) {
    net.scratch[first.input + row * first.input_pitch + i] =
        x[1ll * row_of(row) * first.inputs + i];
  });
  sync();
}

// Leaves each row's outputs in the last layer. A pass that is not `learning` reads every unit and
// wakes none, so that validation has no effect on training.
INLINE void forward(const Network& net, int rows, bool learning) {
  int inputs = net.layer(0).inputs;
  for (int l = 0; l < net.depth(); ++l) {
    if (forward_layer(net, l, rows, inputs, learning)) regroup(net, l);
    inputs = learning ? net.awake(l) : net.layer(l).units;
  }
  forward_output(net, rows, inputs);
}

// From the outputs' deltas to the last hidden layer's, and the output layer's gradient into `sink`.
template <class Sink>
INLINE void backward_output(const Network& net, int rows, const Sink& sink) {
  const Layer layer = net.layer(net.depth());
  if (layer.units > 1) return backward_outputs(net, rows, sink);
  const float* slopes = net.scratch + layer.delta;
  with_activation(net.model, [&](auto activation) {
    each_pack(GRAIN + net.awake_inputs(net.depth()), [&](int i) {
      const int slot = i - GRAIN;  // the lead holds the bias
      const float* inputs = net.scratch + layer.input + slot;
      float* deltas = net.scratch + layer.input_delta + slot;
      const Pack weight = pack(net.weights + layer.weights + slot);
      const auto pass_row = [&](int row, Pack& gradient) {
        const Pack input = pack(inputs + row * layer.input_pitch), slope = splat(slopes[row]);
        gradient += slope * input;
        pack(deltas + row * layer.input_pitch) = activation.back(slope * weight, input);
      };
      Pack even = {}, odd = {};  // two sums, so that neither waits on the other
      for (int row = 1; row < rows; row += 2) pass_row(row - 1, even), pass_row(row, odd);
      if (rows % 2) pass_row(rows - 1, even);
      sink(layer.weights + slot, even + odd);
    });
  });
  sync();
}

}  // namespace
}  // namespace relusieve
