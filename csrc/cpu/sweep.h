// The backward pass of a few rows on a CPU. One sweep over a layer's weights gives its inputs'
// deltas and its gradient, because reading the weights twice would cost more than the arithmetic.
#pragma once

#include "core/activations.h"
#include "core/sinks.h"
#include "product.h"

namespace relusieve {
namespace {

// The rows of a slice. Their deltas in a panel of units stay in registers, as far as they fit.
template <int ROWS, int PACKS>
struct FewRows {
  static constexpr int COUNT = ROWS;
  const float* values;
  Index pitch;
  Pack deltas[ROWS][PACKS];

  INLINE FewRows(const Network& net, int l, int slot, int)
      : values(net.scratch + net.layer(l).input), pitch(net.layer(l).input_pitch) {
    const Layer layer = net.layer(l);
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      UNROLLED_FOR (int j = 0; j < PACKS; ++j)
        deltas[r][j] = pack(net.scratch + layer.delta + r * layer.pitch + slot + j * LANES);
    }
  }

  INLINE float value(int row, Index input) const { return values[row * pitch + input]; }
  INLINE Pack delta(int row, Index, int j) const { return deltas[row][j]; }
};

template <int PACKS>
INLINE void hand_over(const Accumulate& sink, Index at, const Pack (&gradients)[PACKS]) {
  UNROLLED_FOR (int j = 0; j < PACKS; ++j) sink(at + j * LANES, gradients[j]);
}

// All the metrics are under way before the first is needed.
template <int PACKS>
INLINE void hand_over(const Descend& sink, Index at, const Pack (&gradients)[PACKS]) {
  float *w = sink.weights + at, *m = sink.first_moments + at, *v = sink.second_moments + at;
  Pack metrics[PACKS];
  UNROLLED_FOR (int j = 0; j < PACKS; ++j)
    metrics[j] = computed_here(advance_metric(pack(v + j * LANES), gradients[j], sink.step));
  UNROLLED_FOR (int j = 0; j < PACKS; ++j)
    advance_weight(pack(w + j * LANES), pack(m + j * LANES), gradients[j], metrics[j], sink.step);
}

template <class Rows, int PACKS, bool PROPAGATES, class Sink>
NOT_INLINE void sweep_panel(const Network& net, int l, int slot, int slice, const Sink& whole) {
  constexpr int ROWS = Rows::COUNT;
  const Rows rows(net, l, slot, slice);
  const Layer layer = net.layer(l);
  const Index inputs = net.awake_inputs(l), pitch = layer.input_pitch, stride = layer.stride;
  const float* weights = net.weights + layer.weights + slot;
  const Sink sink = whole.from(layer.weights + slot);
  float* input_deltas = net.scratch + layer.input_delta;
  Pack partial[ROWS][LANES];
  const auto sweep_input = [&](Index input, int lane, bool propagates) ALWAYS_INLINE {
    Pack row_of_weights[PACKS], gradients[PACKS] = {};
    UNROLLED_FOR (int j = 0; j < PACKS; ++j)
      row_of_weights[j] = pack(weights + input * stride + j * LANES);
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      const Pack value = splat(rows.value(r, input));
      Pack sum = {};
      UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
        const Pack delta = rows.delta(r, input, j);
        gradients[j] = multiply_add(value, delta, gradients[j]);
        sum = multiply_add(row_of_weights[j], delta, sum);
      }
      if (propagates) partial[r][lane] = sum;
    }
    hand_over(sink, input * stride, gradients);
  };
  if constexpr (!PROPAGATES) {
    for (Index input = -1; input < inputs; ++input) sweep_input(input, 0, false);
    return;
  }
  sweep_input(-1, 0, false);
  for (Index first = 0; first < inputs; first += LANES) {
    const int count = inputs - first < LANES ? inputs - first : LANES;
    for (int lane = 0; lane < count; ++lane) sweep_input(first + lane, lane, true);
    for (int lane = count; lane < LANES; ++lane) {
      UNROLLED_FOR (int r = 0; r < ROWS; ++r) partial[r][lane] = held_zero();
    }
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      Pack& delta = pack(input_deltas + r * pitch + first);
      delta = slot ? delta + sum_each<LANES>(partial[r]) : sum_each<LANES>(partial[r]);
    }
  }
}

template <int ROWS, class Sink>
INLINE void sweep_layer(const Network& net, int l, const Sink& sink) {
  each_panel<cpu::SWEPT_PACKS>(net.awake(l), [&](int slot, auto packs) {
    using Rows = FewRows<ROWS, packs.value>;
    l ? sweep_panel<Rows, packs.value, true>(net, l, slot, ROWS, sink)
      : sweep_panel<Rows, packs.value, false>(net, l, slot, ROWS, sink);
  });
  if (l == 0) return;
  const Layer layer = net.layer(l);
  const bool swept = net.awake(l) > 0;
  with_activation(net.model, [&](auto activation) ALWAYS_INLINE {
    each_pack(net.awake_inputs(l), [&](int slot) ALWAYS_INLINE {
      UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
        const Index at = slot + r * layer.input_pitch;
        Pack& delta = pack(net.scratch + layer.input_delta + at);
        delta = swept ? activation.back(delta, pack(net.scratch + layer.input + at)) : Pack{};
      }
    });
  });
}

}  // namespace
}  // namespace relusieve
