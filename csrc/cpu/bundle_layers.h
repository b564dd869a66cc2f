// A bundle's products. Each sum takes its terms in the order that it would in a network alone.
#pragma once

#include "bundle.h"
#include "layers.h"

namespace relusieve {
namespace {

// As `Factors`, but a's entries are packs too. So either can be read in any direction.
struct BundleFactors {
  const float* a;
  Index a_row, a_k;
  const float* b;
  Index b_k, b_column;  // the last is 1 where b's packs lie side by side
  int depth;

  INLINE Pack left(Index row, Index k) const { return held(a + row * a_row + k * a_k); }
  INLINE Pack right(Index k, Index column) const { return held(b + k * b_k + column * b_column); }
};

template <class Finish>
NOT_INLINE void multiply(const BundleFactors& operands, int rows, int columns,
                         const Finish& finishing) {
  const BundleFactors factors = operands;
  const Finish finish = finishing;
  each_share<4>(rows, [&](int row, auto count) ALWAYS_INLINE {
    each_panel<REGISTERS / 8>(columns, [&](int column, auto packs) ALWAYS_INLINE {
      multiply_tile<count.value, packs.value>(factors, row, column, finish);
    });
  });
}

// The sum of a[i] b[i], as a network alone gets it: LANES running sums, added up by `sum_each`.
template <int WIDTH = LANES>
INLINE Pack dot(const float* a, const float* b, Index b_stride, int count, Index first = 0) {
  if constexpr (WIDTH == 1) {
    Pack sum = {};
    Index i = first;
    do sum = multiply_add(pack(a + i * LANES), pack(b + i * b_stride), sum);
    while ((i += LANES) < count);
    return sum;
  } else {
    const Pack low = dot<WIDTH / 2>(a, b, b_stride, count, first);
    if (first + WIDTH / 2 >= count) return low;
    return low + dot<WIDTH / 2>(a, b, b_stride, count, first + WIDTH / 2);
  }
}

INLINE void forward(const Bundle& bundle, int rows, bool) {
  for (int l = 0; l < bundle.depth(); ++l) {
    const Layer layer = bundle.layer(l);
    const BundleFactors factors{bundle.scratch + layer.input,
                                layer.input_pitch,
                                LANES,
                                bundle.weights + layer.weights,
                                layer.stride,
                                1,
                                layer.inputs};
    const Activate activate(bundle, layer);
    multiply(factors, rows, layer.units, activate);
    activate.complete(bundle.model, rows, layer.units);
  }
  const Layer last = bundle.layer(bundle.depth());
  const float* weights = bundle.weights + last.weights;
  each(rows, [&](Index row) ALWAYS_INLINE {
    const float* inputs = bundle.scratch + last.input + row * last.input_pitch;
    pack(bundle.scratch + last.output + row * LANES) =
        dot(inputs, weights, LANES, last.inputs / LANES) + pack(weights - LANES);
  });
}

NOT_INLINE void backward_layer(const Bundle& bundle, int l, int rows) {
  const Layer layer = bundle.layer(l);
  const float *deltas = bundle.scratch + layer.delta, *weights = bundle.weights + layer.weights;
  const int units = layer.units / LANES;
  const PassBack pass_back(bundle, l);
  if (rows > FEW_ROWS) {
    const BundleFactors factors{deltas, layer.pitch, LANES, weights, LANES, units, units};
    return multiply(factors, rows, layer.inputs * LANES, pass_back);
  }
  each(rows, layer.inputs, [&](Index row, Index input) ALWAYS_INLINE {  // as a sweep does
    const Pack sum = dot(deltas + row * layer.pitch, weights + input * layer.stride, LANES, units);
    Tile<1, 1> tile{row, input * LANES, {{sum}}};
    pass_back(tile);
  });
}

template <class Sink>
INLINE void backward_layers(const Bundle& bundle, int rows, const Sink& sink, Upcoming&) {
  const Layer last = bundle.layer(bundle.depth());
  const float* slopes = bundle.scratch + last.delta;
  const float* ones = bundle.scratch + last.input - LANES;
  pass_back_from_output(bundle, rows, last.inputs, sink,
                        [&](Index row) { return pack(slopes + row * LANES); });
  sink(last.weights - LANES, dot(slopes, ones, 0, rows));
  for (int l = bundle.depth() - 1; l >= 0; --l) {
    const Layer layer = bundle.layer(l);
    if (l) backward_layer(bundle, l, rows);
    const BundleFactors factors{bundle.scratch + layer.input - LANES,
                                LANES,
                                layer.input_pitch,
                                bundle.scratch + layer.delta,
                                layer.pitch,
                                1,
                                rows};
    multiply(factors, layer.inputs + 1, layer.units,
             IntoSink(sink, layer.weights - layer.stride, layer.stride));
  }
}

}  // namespace
}  // namespace relusieve
