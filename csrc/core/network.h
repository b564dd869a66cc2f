// A network's state, and its passage from and to the user's flat parameters.
#pragma once

#include "core/known.h"

namespace relusieve {
namespace {

template <class T>
INLINE T* entry(const PerNetwork<T>& array, long long network) {
  return array.data + network * array.stride;
}

// Three pointers, because a GPU may keep the parts of a state in different memories.
struct Network {
  const Model& model;
  float* scratch;
  float* weights;
  float* moments;

  INLINE int members() const { return 1; }
  INLINE int depth() const { return model.layout.depth; }
  INLINE Layer layer(int l) const { return model.layers[l]; }
  INLINE int* integers(int offset) const { return reinterpret_cast<int*>(scratch + offset); }
  INLINE bool may_sleep() const {
    return activation_of(model) == Activation::relu && !model.layout.bundled;
  }
  INLINE int& awake(int l) const { return integers(model.layout.awake)[l]; }
  // Where nothing sleeps, it is a constant to a GPU's compiler.
  INLINE int awake_units(int l, const Layer& layer) const {
    return may_sleep() ? awake(l) : layer.units;
  }
  INLINE int awake_inputs(int l, const Layer& layer) const {
    return may_sleep() ? awake_inputs(l) : layer.inputs;
  }
  INLINE int awake_inputs(int l) const { return l ? awake(l - 1) : model.layers[0].inputs; }
  INLINE float* first_moments() const { return moments; }
  INLINE float* second_moments() const { return moments + model.layout.plane; }
  INLINE float* gradients() const { return moments + 2 * model.layout.plane; }
};

// Calls visit(place in a plane, place in the flat parameters) for every parameter.
template <class Visit>
INLINE void each_parameter(const Network& net, Visit visit) {
  for (int l = 0; l <= net.depth(); ++l) {
    const Layer layer = net.layer(l);
    const int* unit = net.integers(layer.identity);
    const int* input = net.integers(net.layer(l ? l - 1 : 0).identity);
    each(layer.inputs + 1, layer.units, [&](int row, int slot) {
      const int flat_row = l && row ? input[row - 1] + 1 : row;
      visit(layer.weights + (row - 1) * layer.stride + slot * layer.unit_stride,
            layer.parameters + flat_row * layer.units + unit[slot]);
    });
  }
}

// Calls visit(place in a plane) for grains that cover every weight, and no bias.
template <class Visit>
INLINE void each_weight_grain(const Network& net, Visit visit) {
  Rota rota;
  each_layer(net.model, [&](int, const Layer& layer, auto) {
    rota.each_grain(layer.inputs * layer.stride, [&](int i) { visit(layer.weights + i); });
  });
  const Layer last = net.layer(net.depth());
  for (int k = 0; k < last.units; ++k)
    rota.each_grain(last.inputs, [&](int i) { visit(last.weights + k * last.unit_stride + i); });
}

// Makes a fresh state, with every unit awake. Padding is 0, and every stage keeps it so.
STAGE void load(const Network& net, const float* parameters) {
  const Layout& layout = net.model.layout;
  clear(net.scratch, layout.scratch);
  clear(net.weights, layout.plane);
  clear(net.moments, (layout.planes - 1) * layout.plane);
  sync();
  for (int l = 0; l <= net.depth(); ++l) {
    const Layer layer = net.layer(l);
    each(layout.slice,
         [&](int row) { net.scratch[layer.input + row * layer.input_pitch - 1] = 1; });
    each(layer.units, [&](int slot) { net.integers(layer.identity)[slot] = slot; });
    if (leader()) net.awake(l) = layer.units;
  }
  sync();
  each_parameter(net, [&](int inside, int outside) { net.weights[inside] = parameters[outside]; });
  sync();
}

STAGE void store(const Network& net, float* parameters) {
  each_parameter(net, [&](int inside, int outside) { parameters[outside] = net.weights[inside]; });
}

}  // namespace
}  // namespace relusieve
