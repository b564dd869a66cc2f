// The backward pass on a CPU, as matrix products.
#pragma once

#include "core/activations.h"
#include "core/network.h"
#include "product.h"

namespace relusieve {
namespace {

// Takes the sums back through the activation that made a layer's inputs, to those inputs' deltas.
struct PassBack : FromZero {
  const Model* model;  // null for the first layer, whose inputs had no activation
  const float* inputs;
  float* deltas;
  Index pitch;

  INLINE PassBack(const Network& net, int l)
      : model(l ? &net.model : nullptr),
        inputs(net.scratch + net.layer(l).input),
        deltas(net.scratch + net.layer(l).input_delta),
        pitch(net.layer(l).input_pitch) {}

  template <class Sums>
  INLINE void operator()(Sums& tile) const {
    const auto store = [&](auto back) ALWAYS_INLINE {
      tile.each_sum([&](Index row, Index column, Pack sum) ALWAYS_INLINE {
        pack(deltas + row * pitch + column) = back(sum, pack(inputs + row * pitch + column));
      });
    };
    if (!model) return store([](Pack sum, Pack) { return sum; });
    with_activation(*model, [&](auto activation) ALWAYS_INLINE {
      store([&](Pack sum, Pack input) ALWAYS_INLINE { return activation.back(sum, input); });
    });
  }
};

// The sums are gradients, in rows that are `stride` apart in the sink's planes.
template <class Sink>
struct IntoSink : FromZero {
  Sink sink;
  Index stride;
  Upcoming* upcoming;  // or null

  INLINE IntoSink(const Sink& whole, int first, Index apart, Upcoming* next = nullptr)
      : sink(whole.from(first)), stride(apart), upcoming(next) {}

  template <class Sums>
  INLINE void operator()(Sums& tile) const {
    tile.each_sum([&](Index row, Index column, Pack gradient)
                      ALWAYS_INLINE { sink(row * stride + column, gradient); });
    if (upcoming) upcoming->prefetch_some();
  }
};

// From a hidden layer's deltas to its inputs'. Transposing a panel of the weights costs about as
// much as four rows do, and makes this the same product as the forward one.
NOT_INLINE void backward_layer(const Network& net, int l, int rows) {
  const Layer layer = net.layer(l);
  const int units = net.awake(l);
  float* transposed = net.scratch + net.model.layout.spare;
  const PassBack pass_back(net, l);
  each_panel(net.awake_inputs(l), [&](int input, auto packs) {
    constexpr int WIDTH = packs.value * LANES;
    transpose_matrix(net.weights + layer.weights + Index(input) * layer.stride, layer.stride, WIDTH,
                     units, transposed, WIDTH);
    multiply_panel<packs.value>(
        Factors<false>{net.scratch + layer.delta, layer.pitch, transposed - input, WIDTH, units},
        rows, input, pass_back);
  });
}

template <class Sink>
INLINE void update_layer(const Network& net, int l, int rows, const Sink& sink,
                         Upcoming* upcoming) {
  const Layer layer = net.layer(l);
  const Factors<true> factors{net.scratch + layer.input - 1, layer.input_pitch,
                              net.scratch + layer.delta, layer.pitch, rows};
  multiply(factors, net.awake_inputs(l) + 1, net.awake(l),
           IntoSink(sink, layer.weights - layer.stride, layer.stride, upcoming));
}

// From the deltas of several outputs to the last hidden layer's. It leaves the outputs' deltas in
// the spare area, transposed like a hidden layer's, and returns their pitch there.
NOT_INLINE Index backward_outputs(const Network& net, int rows) {
  const Layer layer = net.layer(net.depth());
  float* deltas = net.scratch + net.model.layout.spare;
  const Index pitch = (layer.units + LANES - 1) / LANES * LANES;
  transpose_matrix(net.scratch + layer.delta, layer.pitch, layer.units, rows, deltas, pitch);
  multiply(
      Factors<false>{deltas, pitch, net.weights + layer.weights, layer.unit_stride, layer.units},
      rows, net.awake_inputs(net.depth()), PassBack(net, net.depth()));
  return pitch;
}

template <class Sink>
INLINE void update_outputs(const Network& net, int rows, Index pitch, const Sink& sink) {
  const Layer layer = net.layer(net.depth());
  const Factors<true> factors{net.scratch + net.model.layout.spare, pitch,
                              net.scratch + layer.input - GRAIN, layer.input_pitch, rows};
  multiply(factors, layer.units, GRAIN + net.awake_inputs(net.depth()),  // the lead holds the bias
           IntoSink(sink, layer.weights - GRAIN, layer.unit_stride));
}

// For a single output, whose slope in a row is slope_at(row): the deltas of its first `count`
// inputs, and the gradient of their weights.
template <class Sink, class SlopeAt>
INLINE void pass_back_from_output(const Network& net, int rows, int count, const Sink& sink,
                                  SlopeAt slope_at) {
  const Layer layer = net.layer(net.depth());
  const Index pitch = layer.input_pitch;
  with_activation(net.model, [&](auto activation) ALWAYS_INLINE {
    each_panel<3>(count, [&](int first, auto packs) ALWAYS_INLINE {
      constexpr int PACKS = packs.value;
      const float* inputs = net.scratch + layer.input + first;
      float* deltas = net.scratch + layer.input_delta + first;
      Pack weights[PACKS], even[PACKS] = {}, odd[PACKS] = {};  // neither sum waits on the other
      UNROLLED_FOR (int j = 0; j < PACKS; ++j)
        weights[j] = pack(net.weights + layer.weights + first + j * LANES);
      const auto pass_row = [&](Index row, Pack* gradients) ALWAYS_INLINE {
        const Pack slope = slope_at(row);
        UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
          const Pack input = held(inputs + row * pitch + j * LANES);
          gradients[j] = multiply_add(slope, input, gradients[j]);
          pack(deltas + row * pitch + j * LANES) = activation.back(slope * weights[j], input);
        }
      };
      for (int row = 1; row < rows; row += 2) pass_row(row - 1, even), pass_row(row, odd);
      if (rows % 2) pass_row(rows - 1, even);
      UNROLLED_FOR (int j = 0; j < PACKS; ++j)
        sink(layer.weights + first + j * LANES, even[j] + odd[j]);
    });
  });
}

template <class Sink>
INLINE void backward_one_output(const Network& net, int rows, const Sink& sink) {
  const Layer layer = net.layer(net.depth());
  const float* slopes = net.scratch + layer.delta;
  pass_back_from_output(net, rows, net.awake_inputs(net.depth()), sink,
                        [&](Index row) { return splat(slopes[row]); });
  Pack total = {};  // slopes beyond the last row are 0
  each_pack(rows, [&](int row) { total += pack(slopes + row); });
  sink(layer.weights - GRAIN, lane_numbers() == LANES - 1 ? sum_each<1>(&total) : Pack{});
}

}  // namespace
}  // namespace relusieve
