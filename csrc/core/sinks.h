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

  template <class Gradient>
  INLINE void operator()(long long at, const Gradient& g) const {
    Gradient w = fetch<Gradient>(weights + at), m = fetch<Gradient>(first_moments + at),
             v = fetch<Gradient>(second_moments + at);
    each_part([&](auto&... parts) { nadam(parts..., step); }, w, m, v, g);
    put(weights + at, w), put(first_moments + at, m), put(second_moments + at, v);
  }
};

// Into a sum, for a batch that has several slices or a penalty.
struct Accumulate {
  float* sums;

  template <class Gradient>
  INLINE void operator()(long long at, const Gradient& g) const {
    Gradient sum = fetch<Gradient>(sums + at);
    each_part([](Pack& total, Pack term) { total += term; }, sum, g);
    put(sums + at, sum);
  }
};

// Adds the gradient of `size` times the weights' l1 norm to the sums.
INLINE void add_penalty(const Network& net, float size) {
  float *weights = net.weights, *sums = net.gradients();
  each_weight_pack(net, [&](int at) {
    const Pack weight = pack(weights + at);
    pack(sums + at) += weight != 0.f ? with_sign(splat(size), weight) : Pack{};
  });
  sync();
}

// Takes the step that `Accumulate` has summed, and empties the sums.
INLINE void descend_sums(const Network& net, const Step& step) {
  const Descend descend(net, step);
  const auto drain = [&](int at) {
    descend(at, pack(net.gradients() + at));
    pack(net.gradients() + at) = Pack{};
  };
  for (int l = 0; l < net.depth(); ++l) {
    const Layer layer = net.layer(l);
    each(net.awake_inputs(l) + 1, (net.awake(l) + LANES - 1) / LANES,
         [&](int row, int i) { drain(layer.weights + (row - 1) * layer.stride + i * LANES); });
  }
  const Layer last = net.layer(net.depth());
  for (int k = 0; k < last.units; ++k) {
    const int first = last.weights + k * last.unit_stride - GRAIN;
    each_pack(GRAIN + net.awake_inputs(net.depth()), [&](int i) { drain(first + i); });
  }
  const Layout& layout = net.model.layout;
  each_pack(layout.coefficient_count, [&](int j) { drain(layout.coefficients + j); });
  sync();
}

}  // namespace
}  // namespace relusieve
