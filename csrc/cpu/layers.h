// Each layer's products on a CPU, vectorised over units.
#pragma once

#include "core/activations.h"
#include "core/sleep.h"
#include "product.h"

namespace relusieve {
namespace {

constexpr int FEW_ROWS = 4;  // up to here the limit is the weights' traffic; beyond, arithmetic

struct Store {
  float* to;
  Index pitch;
  INLINE void operator()(Index row, Index column, Pack value) const {
    pack(to + row * pitch + column) = value;
  }
};

// Evaluates every unit from the first `inputs` inputs. Returns whether a sleeper has fired.
INLINE bool forward_layer(const Network& net, int l, const Layer& layer, AnyKind, int rows,
                          int inputs, bool learning) {
  float* outputs = net.scratch + layer.output;
  const Factors<false> factors{net.scratch + layer.input - 1, layer.input_pitch,
                               net.weights + layer.weights - layer.stride, layer.stride,
                               inputs + 1};
  const Store store{outputs, layer.pitch};
  // Predictions always take the plain tiles, whose sums do not depend on the number of rows.
  if (learning && rows <= FEW_ROWS) {
    with_constant<FEW_ROWS>(
        rows, [&](auto few) { short_product<few.value>(factors, layer.units, store); });
  } else {
    product(factors, rows, layer.units, store);
  }

  Mask woke = {};
  const unsigned awake = net.awake(l);
  with_activation(net.model, [&](auto activation) {
    each_pack(layer.units, [&](int slot) {
      const Bits slots = lane_numbers() + unsigned(slot);
      Bits fired = {};
      each_row(rows, [&](Index row) {
        Pack& output = pack(outputs + row * layer.pitch + slot);
        const Pack value = activation.value(output);
        output = activation.SLEEPS ? value : slots < unsigned(layer.units) ? value : Pack{};
        fired |= to_bits(value);
      });
      if (!activation.SLEEPS || !learning) return;
      const Mask fires = (magnitude(from_bits(fired)) != 0.f) & (slots < unsigned(layer.units));
      Pack& credit = pack(net.scratch + layer.credit + slot);
      credit = fires ? splat(PATIENCE) : credit;
      woke |= fires & (slots >= awake);
    });
  });
  return any(woke);
}

INLINE void forward_one_output(const Network& net, int rows, int inputs, int k) {
  const Layer layer = net.layer(net.depth());
  const float* weights = net.weights + layer.weights + k * layer.unit_stride;
  const float* values = net.scratch + layer.input;
  float* output = net.scratch + layer.output + k * layer.pitch;
  const auto outputs = [&](int first, auto count) {
    Pack sums[count.value];
    for (int r = 0; r < count.value; r += FEW_ROWS) {
      Pack some[FEW_ROWS] = {};
      each_pack(inputs, [&](int slot) {
        UNROLLED_FOR (int i = 0; i < FEW_ROWS; ++i) {
          const Index row = first + r + i < rows ? first + r + i : first;
          some[i] += pack(values + row * layer.input_pitch + slot) * pack(weights + slot);
        }
      });
      UNROLLED_FOR (int i = 0; i < FEW_ROWS; ++i) sums[r + i] = some[i];
    }
    pack(output + first) = sum_each<count.value>(sums) + weights[-1];
  };
  if (rows <= FEW_ROWS) return outputs(0, Constant<FEW_ROWS>{});
  each_pack(rows, [&](int first) { outputs(first, Constant<LANES>{}); });
}

// With the inputs transposed, so that each lane is a row and no sum runs across lanes.
__attribute__((noinline)) void forward_many_outputs(const Network& net, int rows, int inputs) {
  const Layer layer = net.layer(net.depth());
  const float* weights = net.weights + layer.weights;
  float *transposed = net.scratch + net.model.layout.spare, *outputs = net.scratch + layer.output;
  each_pack(rows, [&](int first) {
    each_pack(inputs, [&](int slot) {
      Pack square[LANES];
      UNROLLED_FOR (int i = 0; i < LANES; ++i) {
        const Index row = first + i < rows ? first + i : first;
        square[i] = pack(net.scratch + layer.input + row * layer.input_pitch + slot);
      }
      transpose(square);
      UNROLLED_FOR (int i = 0; i < LANES; ++i)
        pack(transposed + (slot + i) * layer.pitch + first) = square[i];
    });
  });
  const Index stride = layer.unit_stride, pitch = layer.pitch;
  product(Factors<false>{weights, stride, transposed, pitch, inputs}, layer.units, rows,
          [=](Index k, Index row, Pack sum) __attribute__((always_inline)) {
            pack(outputs + k * pitch + row) = sum + weights[k * stride - 1];
          });
}

// The choice looks at the shape alone, so that a prediction does not depend on the number of rows.
INLINE void forward_output(const Network& net, int rows, int inputs) {
  const int outputs = net.layer(net.depth()).units;
  if (outputs > 2 && net.model.layout.slice > FEW_ROWS)
    return forward_many_outputs(net, rows, inputs);
  for (int k = 0; k < outputs; ++k) forward_one_output(net, rows, inputs, k);
}

// Takes the deltas of layer l's inputs back through the activation that made those inputs.
INLINE void through_activation(const Network& net, int l, int rows) {
  const Layer layer = net.layer(l);
  with_activation(net.model, [&](auto activation) {
    each_pack(net.awake_inputs(l), [&](int slot) {
      each_row(rows, [&](Index row) {
        const Index at = slot + row * layer.input_pitch;
        Pack& delta = pack(net.scratch + layer.input_delta + at);
        delta = activation.back(delta, pack(net.scratch + layer.input + at));
      });
    });
  });
}

// `backward_output` for several outputs, as two products.
template <class Sink>
__attribute__((noinline)) void backward_outputs(const Network& net, int rows, const Sink sink) {
  const Layer layer = net.layer(net.depth());
  const int inputs = net.awake_inputs(net.depth());
  const float* slopes = net.scratch + layer.delta;
  product(Factors<true>{slopes, layer.pitch, net.weights + layer.weights, layer.unit_stride,
                        layer.units},
          rows, inputs, Store{net.scratch + layer.input_delta, layer.input_pitch});
  through_activation(net, net.depth(), rows);
  const Index first = layer.weights - GRAIN, stride = layer.unit_stride;  // the lead holds the bias
  product(Factors<false>{slopes, layer.pitch, net.scratch + layer.input - GRAIN, layer.input_pitch,
                         rows},
          layer.units, GRAIN + inputs,
          [=](Index k, Index slot, Pack gradient)
              __attribute__((always_inline)) { sink(first + k * stride + slot, gradient); });
}

// From a hidden layer's deltas to its inputs'. Transposing a panel of the weights costs about as
// much as four rows do, and makes this the same product as the forward one.
INLINE void backward_layer(const Network& net, int l, int rows) {
  const Layer layer = net.layer(l);
  const int units = net.awake(l);
  float* transposed = net.scratch + net.model.layout.spare;
  each_panel(net.awake_inputs(l), [&](int input, auto packs) {
    constexpr int WIDTH = packs.value * LANES;
    each(packs.value, (units + LANES - 1) / LANES, [&](int across, int down) {
      const float* from =
          net.weights + layer.weights + Index(input + across * LANES) * layer.stride;
      Pack square[LANES];
      UNROLLED_FOR (int i = 0; i < LANES; ++i)
        square[i] = pack(from + Index(i) * layer.stride + down * LANES);
      transpose(square);
      UNROLLED_FOR (int i = 0; i < LANES; ++i) {
        pack(transposed + (down * LANES + i) * WIDTH + across * LANES) = square[i];
      }
    });
    panel<packs.value>(
        Factors<false>{net.scratch + layer.delta, layer.pitch, transposed, WIDTH, units}, rows,
        input, Store{net.scratch + layer.input_delta, layer.input_pitch});
  });
  if (l) through_activation(net, l, rows);
}

template <class Sink>
INLINE void update_layer(const Network& net, int l, int rows, const Sink& sink) {
  const Layer layer = net.layer(l);
  const Index first = layer.weights - layer.stride, stride = layer.stride;
  const Factors<true> factors{net.scratch + layer.input - 1, layer.input_pitch,
                              net.scratch + layer.delta, layer.pitch, rows};
  product(factors, net.awake_inputs(l) + 1, net.awake(l),
          [=](Index input, Index slot, Pack gradient)
              __attribute__((always_inline)) { sink(first + input * stride + slot, gradient); });
}

// With few rows, one sweep over the weights does both: the multiply-adds of the backward product
// hide behind the update's square root and division. It goes a panel of units at a time, whose
// deltas stay in registers.
template <int ROWS, int PACKS, bool PROPAGATES, class Sink>
__attribute__((noinline)) void sweep_panel(const Network& net, int l, Index slot, const Sink sink) {
  const Layer layer = net.layer(l);
  const Index inputs = net.awake_inputs(l), pitch = layer.input_pitch;
  const float* weights = net.weights;
  float *values = net.scratch + layer.input, *input_deltas = net.scratch + layer.input_delta;
  Pack deltas[ROWS][PACKS], partial[ROWS][LANES];
  UNROLLED_FOR (int i = 0; i < ROWS * PACKS; ++i) {
    deltas[i / PACKS][i % PACKS] =
        pack(net.scratch + layer.delta + i / PACKS * layer.pitch + slot + i % PACKS * LANES);
  }
  const auto sweep_input = [&](Index input, int lane) __attribute__((always_inline)) {
    float value[ROWS];
    Pack sums[ROWS];
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) value[r] = values[r * pitch + input];
    UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
      const Index at = layer.weights + input * layer.stride + slot + j * LANES;
      const Pack weight = PROPAGATES ? held(weights + at) : Pack{};
      Pack gradient;
      UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
        gradient = r ? gradient + value[r] * deltas[r][j] : value[r] * deltas[r][j];
        sums[r] = j ? sums[r] + weight * deltas[r][j] : weight * deltas[r][j];
      }
      sink(at, gradient);
    }
    UNROLLED_FOR (int r = 0; PROPAGATES && r < ROWS; ++r) partial[r][lane] = sums[r];
  };
  sweep_input(-1, 0);
  for (Index first = 0; first < inputs; first += LANES) {
    const int count = inputs - first < LANES ? inputs - first : LANES;
    for (int lane = 0; lane < count; ++lane) sweep_input(first + lane, lane);
    for (int r = 0; PROPAGATES && r < ROWS; ++r) {
      for (int lane = count; lane < LANES; ++lane) partial[r][lane] = Pack{};
      pack(input_deltas + r * pitch + first) += sum_each<LANES>(partial[r]);
    }
  }
}

template <int ROWS, bool PROPAGATES, class Sink>
INLINE void sweep_layer(const Network& net, int l, const Sink& sink) {
  const Layer layer = net.layer(l);
  each_pack(PROPAGATES ? net.awake_inputs(l) : 0, [&](int input) {
    UNROLLED_FOR (int r = 0; r < ROWS; ++r)
      pack(net.scratch + layer.input_delta + r * layer.input_pitch + input) = Pack{};
  });
  each_panel<6>(net.awake(l), [&](int slot, auto packs) {
    sweep_panel<ROWS, packs.value, PROPAGATES>(net, l, slot, sink);
  });
}

// From the outputs' deltas to the last hidden layer's, and the output layer's gradient into `sink`.
template <class Sink>
INLINE void backward_output(const Network& net, int rows, const Sink& sink) {
  const Layer layer = net.layer(net.depth());
  if (layer.units > 1) return backward_outputs(net, rows, sink);
  const float* slopes = net.scratch + layer.delta;
  with_activation(net.model, [&](auto activation) {
    each_pack(GRAIN + net.awake_inputs(net.depth()), [&](int i) {
      const int slot = i - GRAIN;  // the lead holds the bias, which needs no delta
      const float* inputs = net.scratch + layer.input + slot;
      float* deltas = net.scratch + layer.input_delta + slot;
      const Pack weight = pack(net.weights + layer.weights + slot);
      const auto pass_row = [&](int row, Pack& gradient) {
        const Pack input = pack(inputs + row * layer.input_pitch), slope = splat(slopes[row]);
        gradient += slope * input;
        if (i) pack(deltas + row * layer.input_pitch) = activation.back(slope * weight, input);
      };
      Pack even = {}, odd = {};  // two sums, so that neither waits on the other
      for (int row = 1; row < rows; row += 2) pass_row(row - 1, even), pass_row(row, odd);
      if (rows % 2) pass_row(rows - 1, even);
      sink(layer.weights + slot, even + odd);
    });
  });
}

INLINE void backward_to_inputs(const Network& net, int rows) {
  backward_output(net, rows, [](int, Pack) {});
  for (int l = net.depth() - 1; l >= 0; --l) backward_layer(net, l, rows);
}

// From the output's deltas down, with every gradient into `sink`.
template <class Sink>
INLINE void backward_layers(const Network& net, int rows, const Sink& sink) {
  backward_output(net, rows, sink);
  for (int l = net.depth() - 1; l >= 0; --l) {
    if (rows > FEW_ROWS) {
      if (l) backward_layer(net, l, rows);
      update_layer(net, l, rows, sink);
      continue;
    }
    with_constant<FEW_ROWS>(rows, [&](auto few) {
      l ? sweep_layer<few.value, true>(net, l, sink) : sweep_layer<few.value, false>(net, l, sink);
    });
    if (l) through_activation(net, l, rows);
  }
}

}  // namespace
}  // namespace relusieve
