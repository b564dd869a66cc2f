// Where a gradient goes as soon as it is computed, given its place in a plane.
#pragma once

#include "core/nadam.h"
#include "core/network.h"

namespace relusieve {
namespace {

// Straight into the update, so that it never reaches memory.
struct Descend {
  float *weights, *first_moments, *second_moments;
  Step step;

  INLINE Descend(const Network& net, const Step& taken)
      : weights(net.weights),
        first_moments(net.first_moments()),
        second_moments(net.second_moments()),
        step(taken) {}

  INLINE Descend from(int at) const {
    Descend moved = *this;
    moved.weights += at, moved.first_moments += at, moved.second_moments += at;
    return moved;
  }

  template <class Gradient>
  struct Held {
    Gradient w, m, v;
  };

  template <class Gradient>
  INLINE Held<Gradient> read(long long at) const {
    return {fetch<Gradient>(weights + at), fetch<Gradient>(first_moments + at),
            fetch<Gradient>(second_moments + at)};
  }

  template <class Gradient>
  INLINE void write(long long at, Held<Gradient> held, const Gradient& g) const {
    each_part([&](auto&... parts) { nadam(parts..., step); }, held.w, held.m, held.v, g);
    put(weights + at, held.w), put(first_moments + at, held.m), put(second_moments + at, held.v);
  }
  INLINE void operator()(long long at, Pack g) const { write(at, read<Pack>(at), g); }
};

// Into a sum, for a batch that has several slices or a penalty.
struct Accumulate {
  float* sums;

  INLINE Accumulate from(int at) const { return {sums + at}; }

  template <class Gradient>
  INLINE Gradient read(long long at) const {
    return fetch<Gradient>(sums + at);
  }

  template <class Gradient>
  INLINE void write(long long at, Gradient sum, const Gradient& g) const {
    each_part([](Pack& total, Pack term) { total += term; }, sum, g);
    put(sums + at, sum);
  }
  INLINE void operator()(long long at, Pack g) const { write(at, read<Pack>(at), g); }
};

// Adds the gradient of `size` times the weights' l1 norm to the sums.
STAGE void add_penalty(const Network& net, float size) {
  float *weights = net.weights, *sums = net.gradients();
  each_weight_grain(net, [&](int at) {
    Grain grain = fetch<Grain>(sums + at);
    const auto add = [&](Pack& sum, Pack weight) {
      sum += weight != 0.f ? with_sign(splat(size), weight) : Pack{};
    };
    each_part(add, grain, fetch<Grain>(weights + at));
    put(sums + at, grain);
  });
  sync();
}

// Takes the step that `Accumulate` has summed, and empties the sums.
STAGE void descend_sums(const Network& net, const Step& step) {
  const Descend descend(net, step);
  const auto drain = [&](int at) {
    descend.write(at, descend.read<Grain>(at), fetch<Grain>(net.gradients() + at));
    put(net.gradients() + at, Grain{});
  };
  each_layer(net.model, [&](int l, const Layer& layer, auto) {
    const int units = net.awake_units(l, layer);
    each(net.awake_inputs(l, layer) + 1, (units + GRAIN - 1) / GRAIN,
         [&](int row, int i) { drain(layer.weights + (row - 1) * layer.stride + i * GRAIN); });
  });
  const Layer last = net.layer(net.depth());
  each(last.units, (net.awake_inputs(net.depth(), last) + GRAIN - 1) / GRAIN + 1,
       [&](int k, int i) { drain(last.weights + k * last.unit_stride + (i - 1) * GRAIN); });
  const Layout& layout = net.model.layout;
  Rota().each_grain(layout.coefficient_count, [&](int j) { drain(layout.coefficients + j); });
  sync();
}

}  // namespace
}  // namespace relusieve
