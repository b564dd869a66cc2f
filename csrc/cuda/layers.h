// Each layer's products on a GPU. They take every row of a slice: see `passed_rows`.
#pragma once

#include "core/activations.h"
#include "core/sleep.h"
#include "gradient.h"

namespace relusieve {
namespace {

using First = KindOf<cuda::FIRST>;
using Inner = KindOf<cuda::INNER>;
using Output = KindOf<cuda::OUTPUT>;

INLINE Rows rows_at(const Network& net, int offset, int pitch) {
  return {net.scratch + offset, pitch, PROGRAM.slice};
}

// Where nothing sleeps, it is a constant to the compiler.
template <class Kind>
INLINE int awake_inputs(const Network& net, int l, const Layer& layer, Kind) {
  return Kind::KIND != cuda::FIRST && net.may_sleep() ? net.awake(l - 1) : layer.inputs;
}

// Evaluates every unit from the first `inputs` inputs. Returns whether a sleeper has fired.
template <class Kind>
INLINE bool forward_layer(const Network& net, int l, const Layer& layer, Kind, int, int inputs,
                          bool learning) {
  const int awake = net.awake_units(l, layer);
  const int terms = Kind::KIND == cuda::FIRST && layer.inputs < 4 ? layer.inputs : 4;
  int last_fired = -1;
  const auto finish = [&](int quad, auto each_row) {
    Bits fired[4] = {};
    each_row([&](int row, Quad sum) {
      with_activation(net.model, [&](auto activation) {
        UNROLLED_FOR (int j = 0; j < 4; ++j) {
          const bool padding = !activation.SLEEPS && layer.units % 4 && 4 * quad + j >= layer.units;
          sum.part[j] = padding ? 0.f : activation.value(sum.part[j]);
          fired[j] |= to_bits(sum.part[j]);
        }
      });
      put(net.scratch + layer.output + row * layer.pitch + 4 * quad, sum);
    });
    if (!net.may_sleep() || !learning) return;
    UNROLLED_FOR (int j = 0; j < 4; ++j) {
      if (from_bits(fired[j]) == 0.f) continue;
      net.scratch[layer.credit + 4 * quad + j] = PATIENCE;  // other tiles may store the same value
      last_fired = 4 * quad + j;
    }
  };
  product<Kind::KIND>(rows_at(net, layer.input, layer.input_pitch),
                      Weights<cuda::FORWARD>{net.weights + layer.weights, layer.stride, terms},
                      {quads(layer.units), quads(layer.units)},
                      quads(net.may_sleep() ? inputs : layer.inputs), finish);
  if (net.may_sleep()) return sync_any(last_fired >= awake);
  sync();
  return false;
}

INLINE void forward_output(const Network& net, int, int) {
  const Layer layer = net.layer(net.depth());
  const int splits = tiling<cuda::OUTPUT, cuda::FORWARD>().splits, spacing = WARP / splits;
  const int sums_wanted = layer.units * PROGRAM.slice, depth = quads(layer.inputs);
  each_in_warps(sums_wanted * splits, sums_wanted * splits, [&](unsigned i) {
    const int split = i / spacing % splits, wanted = i / WARP * spacing + i % spacing;
    const bool inside = sums_wanted % spacing == 0 || wanted < sums_wanted;
    const unsigned index = inside ? wanted : 0;
    const int row = index % PROGRAM.slice, k = layer.units > 1 ? index / PROGRAM.slice : 0;
    const float* values = net.scratch + layer.input + row * layer.input_pitch + 4 * split;
    const float* weights = net.weights + layer.weights + k * layer.unit_stride + 4 * split;
    const float bias = weights[-1 - 4 * split];
    Quad sums = {};
    const auto add = [&](int round) {
      each_part([](float& sum, float a, float b) { sum += a * b; }, sums,
                fetch<Quad>(values + 4 * splits * round),
                fetch<Quad>(weights + 4 * splits * round));
    };
#pragma unroll 4
    for (int round = 0; round < depth / splits; ++round) add(round);
    if (split < depth % splits) add(depth / splits);
    const float own = sums.part[0] + sums.part[1] + (sums.part[2] + sums.part[3]);
    const float sum = sum_across(own, spacing, splits);
    if (split == 0 && inside) net.scratch[layer.output + k * layer.pitch + row] = sum + bias;
  });
  sync();
}

// Takes a quad of a layer's input deltas back through the activation.
INLINE void pass_back(const Network& net, const Layer& layer, int row, int quad, Quad& delta) {
  const Quad input = fetch<Quad>(net.scratch + layer.input + row * layer.input_pitch + 4 * quad);
  with_activation(net.model, [&](auto activation) {
    each_part([&](float& part, float value) { part = activation.back(part, value); }, delta, input);
  });
}

INLINE void put_delta(const Network& net, const Layer& layer, int row, int quad,
                      const Quad& delta) {
  put(net.scratch + layer.input_delta + row * layer.input_pitch + 4 * quad, delta);
}

// From the output's deltas to its inputs'.
INLINE void backward_output(const Network& net) {
  const Layer layer = net.layer(net.depth());
  const int inputs = awake_inputs(net, net.depth(), layer, Output{});
  each(quads(inputs), PROGRAM.slice, [&](int quad, int row) {
    Quad sum = {};
    const float* slopes = net.scratch + layer.delta + row;
    const float* weights = net.weights + layer.weights + 4 * quad;
#pragma unroll 4
    for (int k = 0; k < layer.units; ++k)
      add_multiple(sum, slopes[k * layer.pitch], fetch<Quad>(weights + k * layer.unit_stride));
    pass_back(net, layer, row, quad, sum);
    put_delta(net, layer, row, quad, sum);
  });
  sync();
}

// From a hidden layer's deltas to its inputs'.
template <class Kind>
INLINE void backward_layer(const Network& net, int l, const Layer& layer, Kind kind) {
  const auto finish = [&](int quad, auto each_row) {
    if (Kind::KIND == cuda::INNER)
      each_row([&](int row, Quad& sum) { pass_back(net, layer, row, quad, sum); });
    each_row([&](int row, const Quad& sum) { put_delta(net, layer, row, quad, sum); });
  };
  product<Kind::KIND>(rows_at(net, layer.delta, layer.pitch),
                      Weights<cuda::BACKWARD>{net.weights + layer.weights, layer.stride, 4},
                      {quads(awake_inputs(net, l, layer, kind)), quads(layer.inputs)},
                      quads(net.awake_units(l, layer)), finish);
  sync();
}

// From the output's deltas down to the first hidden layer's.
INLINE void backward_to_first(const Network& net) {
  backward_output(net);
#pragma unroll 1
  for (int l = net.depth() - 1; l > 0; --l)
    backward_layer(net, l, inner_layer(net.model.layers, l), Inner{});
}

INLINE void backward_to_inputs(const Network& net, int) {
  backward_to_first(net);
  backward_layer(net, 0, net.layer(0), First{});
}

// Its first line is that of the biases, or for tall tiles the whole quad that ends in it.
template <class Kind>
INLINE Gradient hidden_gradient(const Network& net, int l, const Layer& layer, Kind kind) {
  const int lead = tiling<Kind::KIND, cuda::GRADIENT>().rows == 1 ? 1 : 4;
  Gradient of{};
  of.left = net.scratch + layer.input - lead, of.left_pitch = layer.input_pitch, of.left_step = 1;
  of.right = rows_at(net, layer.delta, layer.pitch);
  of.lines = lead + awake_inputs(net, l, layer, kind);
  of.columns = quads(net.awake_units(l, layer));
  of.at = layer.weights - lead * layer.stride, of.stride = layer.stride;
  of.plane = net.model.layout.plane;
  return of;
}

// A line for each output, whose first quad ends in its bias.
INLINE Gradient output_gradient(const Network& net) {
  const Layer layer = net.layer(net.depth());
  Gradient of{};
  of.left = net.scratch + layer.delta, of.left_pitch = 1, of.left_step = layer.pitch;
  of.right = rows_at(net, layer.input - 4, layer.input_pitch);
  of.lines = layer.units;
  of.columns = 1 + quads(awake_inputs(net, net.depth(), layer, Output{}));
  of.at = layer.weights - 4, of.stride = layer.unit_stride;
  of.plane = net.model.layout.plane;
  return of;
}

// From the outputs' deltas down, with every gradient into `sink`. The updates come last, all
// together, with no barrier between them.
template <class Sink>
INLINE void backward_layers(const Network& net, int, const Sink& sink, Upcoming&) {
  backward_to_first(net);
  Rota rota;
  each_layer(net.model, [&](int l, const Layer& layer, auto kind) {
    sink_gradient<decltype(kind)::KIND>(rota, hidden_gradient(net, l, layer, kind), sink);
  });
  plain_gradient<cuda::OUTPUT>(rota, output_gradient(net), sink);
  sync();
}

}  // namespace
}  // namespace relusieve
