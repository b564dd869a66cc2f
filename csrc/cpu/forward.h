// The forward pass on a CPU, vectorised over units.
#pragma once

#include "core/activations.h"
#include "core/sleep.h"
#include "product.h"

namespace relusieve {
namespace {

constexpr int FEW_ROWS = 4;  // up to here the limit is the weights' traffic; beyond, arithmetic

NOT_INLINE void apply_activation(const Model& model, float* outputs, Index pitch, int rows,
                                 int units) {
  with_activation(model, [&](auto activation) ALWAYS_INLINE {
    each_pack(units, [&](int slot) ALWAYS_INLINE {
      const auto apply = [&](auto keep) ALWAYS_INLINE {
        for (float* at = outputs + slot; at < outputs + rows * pitch; at += pitch)
          pack(at) = keep(activation.value(pack(at)));
      };
      const Bits real = Bits(lane_numbers() < unsigned(units - slot));  // padding stays 0
      if (slot + LANES <= units) return apply([](Pack value) { return value; });
      apply([&](Pack value) { return from_bits(to_bits(value) & real); });
    });
  });
}

// A hidden layer's sums start from its biases, and ReLU's floor is applied in their registers.
// Other activations need those registers, so they get a pass of their own, as does a cap.
struct Activate {
  const float* biases;
  float* outputs;
  Index pitch;
  bool rectifies;
  float* fired;  // for each unit, all the bits of its rectified values

  INLINE Activate(const Network& net, const Layer& layer)
      : biases(net.weights + layer.weights - layer.stride),
        outputs(net.scratch + layer.output),
        pitch(layer.pitch),
        rectifies(net.model.activation == Activation::relu),
        fired(net.scratch + net.model.layout.spare) {}

  INLINE Pack start(Index, Index column) const { return pack(biases + column); }

  template <class Sums>
  INLINE void operator()(Sums& tile) const {
    if (rectifies) {
      tile.each_column([&](Index column, auto each_sum) ALWAYS_INLINE {
        Bits all = to_bits(pack(fired + column));
        each_sum([&](Pack& sum) ALWAYS_INLINE { all |= to_bits(sum = at_least(sum, Pack{})); });
        pack(fired + column) = from_bits(all);
      });
    }
    tile.each_sum([&](Index row, Index column, Pack sum)
                      ALWAYS_INLINE { pack(outputs + row * pitch + column) = sum; });
  }

  INLINE void complete(const Model& model, int rows, int units) const {
    if (!rectifies || model.cap <= LARGEST_FLOAT)
      apply_activation(model, outputs, pitch, rows, units);
  }
};

// Renews the credit of the units that have fired. Returns whether any of them was asleep.
INLINE bool renew_credit(const Network& net, int l, const Layer& layer, const float* fired) {
  Mask woke = {};
  const unsigned awake = net.awake(l);
  each_pack(layer.units, [&](int slot) {
    const Bits slots = lane_numbers() + unsigned(slot);
    const Mask fires = (magnitude(pack(fired + slot)) != 0.f) & (slots < unsigned(layer.units));
    Pack& credit = pack(net.scratch + layer.credit + slot);
    credit = fires ? splat(PATIENCE) : credit;
    woke |= fires & (slots >= awake);
  });
  return any(woke);
}

// Evaluates every unit from the first `inputs` inputs. Returns whether a sleeper has fired.
INLINE bool forward_product(const Network& net, int l, const Layer& layer, int rows, int inputs,
                            bool learning) {
  const Factors<false> factors{net.scratch + layer.input, layer.input_pitch,
                               net.weights + layer.weights, layer.stride, inputs};
  const Activate activate(net, layer);
  const bool watches = learning && net.may_sleep();
  if (watches) each_pack(layer.units, [&](int slot) { pack(activate.fired + slot) = held_zero(); });
  // Predictions and bundles add their terms in order, whatever the number of rows.
  if (learning && rows <= FEW_ROWS && !net.model.layout.bundled) {
    with_constant<FEW_ROWS>(
        rows, [&](auto few) { multiply_few_rows<few.value>(factors, layer.units, activate); });
  } else {
    multiply(factors, rows, layer.units, activate);
  }
  activate.complete(net.model, rows, layer.units);
  return watches && renew_credit(net, l, layer, activate.fired);
}

INLINE void forward_one_output(const Network& net, int rows, int inputs, int k) {
  const Layer layer = net.layer(net.depth());
  const float* weights = net.weights + layer.weights + k * layer.unit_stride;
  float* output = net.scratch + layer.output + k * layer.pitch;
  const Index pitch = layer.input_pitch;
  // Rows beyond the last hold anything, and give outputs that nobody reads.
  const auto outputs = [&](int first, auto count) ALWAYS_INLINE {
    const float* values = net.scratch + layer.input + first * pitch;
    Pack sums[count.value] = {};
    each_pack(inputs, [&](int slot) ALWAYS_INLINE {
      const Pack weight = held(weights + slot);
      UNROLLED_FOR (int r = 0; r < count.value; ++r)
        sums[r] = multiply_add(pack(values + r * pitch + slot), weight, sums[r]);
    });
    pack(output + first) = sum_each<count.value>(sums) + weights[-1];
  };
  if (rows == 1) return outputs(0, Constant<1>{});
  if (rows <= FEW_ROWS) return outputs(0, Constant<FEW_ROWS>{});
  each_pack(rows, [&](int first) ALWAYS_INLINE { outputs(first, Constant<LANES>{}); });
}

// Each output is a row of the product, and starts from its bias.
struct StoreOutputs {
  const float* biases;
  Index unit_stride;
  float* outputs;
  Index pitch;

  INLINE Pack start(Index k, Index) const { return splat(biases[k * unit_stride]); }

  template <class Sums>
  INLINE void operator()(Sums& tile) const {
    tile.each_sum([&](Index k, Index row, Pack sum)
                      ALWAYS_INLINE { pack(outputs + k * pitch + row) = sum; });
  }
};

// With the inputs transposed, so that each lane is a row and no sum runs across lanes.
NOT_INLINE void forward_many_outputs(const Network& net, int rows, int inputs) {
  const Layer layer = net.layer(net.depth());
  const float* weights = net.weights + layer.weights;
  float* transposed = net.scratch + net.model.layout.spare;
  transpose_matrix(net.scratch + layer.input, layer.input_pitch, rows, inputs, transposed,
                   layer.pitch);
  multiply(Factors<false>{weights, layer.unit_stride, transposed, layer.pitch, inputs}, layer.units,
           rows,
           StoreOutputs{weights - 1, layer.unit_stride, net.scratch + layer.output, layer.pitch});
}

// The choice looks at the shape alone, so that a prediction does not depend on the number of rows.
INLINE void forward_output(const Network& net, int rows, int inputs) {
  const int outputs = net.layer(net.depth()).units;
  if (outputs > 2 && net.model.layout.slice > FEW_ROWS)
    return forward_many_outputs(net, rows, inputs);
  for (int k = 0; k < outputs; ++k) forward_one_output(net, rows, inputs, k);
}

}  // namespace
}  // namespace relusieve
