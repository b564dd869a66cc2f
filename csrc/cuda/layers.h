// Each layer's products on a GPU. A thread holds a tile of a few rows by four columns in registers.
#pragma once

#include "core/activations.h"
#include "core/sleep.h"

namespace relusieve {
namespace {

constexpr int ROWS = TILE_ROWS;  // from the launch plan
constexpr int MOST_SPLITS = 8;   // beyond this, the lanes' loads meet in one bank

// A matrix of `rows` rows. A tile that hangs over its end reads the last row again.
struct Rows {
  const float* data;
  int pitch, rows;
  INLINE Quad quad(int row, int column) const {
    return fetch<Quad>(data + (row < rows ? row : rows - 1) * pitch + column);
  }
};

// For each tile of rows and each of `columns` quads, sums add(sums, row, quad, k) over k < depth
// and calls finish(sums, row, quad). While threads are spare, lanes of a warp share one tile's sum.
template <class Add, class Finish>
INLINE void each_tile(int rows, int columns, int depth, Add add, Finish finish) {
  const int tiles = (rows + ROWS - 1) / ROWS * columns;
  int log_splits = 0;
  while ((2 << log_splits) <= MOST_SPLITS && (2 << log_splits) <= depth &&
         (tiles << (log_splits + 1)) <= threads())
    ++log_splits;
  const int per_warp = WARP >> log_splits, lane = thread() % WARP;
  const int split = lane >> (5 - log_splits);
  for (int first = thread() / WARP * per_warp; first < tiles; first += threads() >> log_splits) {
    const int tile = first + (lane & (per_warp - 1));
    const int row = unsigned(tile) / unsigned(columns) * ROWS,
              quad = unsigned(tile) % unsigned(columns);
    Quad sums[ROWS] = {};
    if (tile < tiles) {
#pragma unroll 1  // one term's eight quads are all that the registers have room for
      for (int k = split; k < depth; k += 1 << log_splits) add(sums, row, quad, k);
    }
    for (int step = per_warp; step < WARP; step *= 2) {
      UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
        each_part([&](float& sum) { sum += __shfl_xor_sync(WHOLE_WARP, sum, step); }, sums[r]);
      }
    }
    if (tile < tiles && split == 0) finish(sums, row, quad);
  }
}

INLINE void add_multiple(Quad& sum, float factor, const Quad& term) {
  each_part([&](float& total, float part) { total += factor * part; }, sum, term);
}

INLINE void add_dot(float& sum, const Quad& a, const Quad& b) {
  UNROLLED_FOR (int i = 0; i < 4; ++i) sum += a.part[i] * b.part[i];
}

// Evaluates every unit from the first `inputs` inputs. Returns whether a sleeper has fired.
INLINE bool forward_layer(const Network& net, int l, int rows, int inputs, bool learning) {
  const Layer layer = net.layer(l);
  const Rows values{net.scratch + layer.input, layer.input_pitch, rows};
  const float* weights = net.weights + layer.weights;
  const int awake = net.awake(l);
  bool woke = false;
  const auto add = [&](Quad(&sums)[ROWS], int row, int quad, int k) {
    Quad w[4];
    UNROLLED_FOR (int i = 0; i < 4; ++i)
      w[i] = fetch<Quad>(weights + (4 * k + i) * layer.stride + 4 * quad);
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      const Quad value = values.quad(row + r, 4 * k);
      UNROLLED_FOR (int i = 0; i < 4; ++i) add_multiple(sums[r], value.part[i], w[i]);
    }
  };
  const auto finish = [&](Quad(&sums)[ROWS], int row, int quad) {
    const Quad bias = fetch<Quad>(weights - layer.stride + 4 * quad);
    with_activation(net.model, [&](auto activation) {
      UNROLLED_FOR (int j = 0; j < 4; ++j) {
        const int slot = 4 * quad + j;
        bool fires = false;
        UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
          float& value = sums[r].part[j];
          value = slot < layer.units ? activation.value(value + bias.part[j]) : 0.f;
          fires |= value != 0.f;
        }
        if (activation.SLEEPS && learning && fires) {
          net.scratch[layer.credit + slot] = PATIENCE;  // other tiles may store the same value
          woke |= slot >= awake;
        }
      }
    });
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      if (row + r < rows)
        put(net.scratch + layer.output + (row + r) * layer.pitch + 4 * quad, sums[r]);
    }
  };
  // Predictions split their sums as a full slice would, so that they do not depend on the rows.
  each_tile(learning ? rows : net.model.layout.slice, quads(layer.units), quads(inputs), add,
            finish);
  return sync_any(woke);
}

INLINE void forward_output(const Network& net, int rows, int inputs) {
  constexpr int SPLITS = 8;  // and so four rows to a warp
  const Layer layer = net.layer(net.depth());
  const Rows values{net.scratch + layer.input, layer.input_pitch, rows};
  for (int unit = 0; unit < layer.units; ++unit) {
    const float* weights = net.weights + layer.weights + unit * layer.unit_stride;
    each(quads(rows) * WARP, [&](int i) {
      const int row = i / WARP * 4 + i % 4, split = i % WARP / 4;
      float sum = 0;
      for (int k = split; k < quads(inputs); k += SPLITS)
        add_dot(sum, values.quad(row, 4 * k), fetch<Quad>(weights + 4 * k));
      sum = sum_across(sum, 4);
      if (split == 0) net.scratch[layer.output + unit * layer.pitch + row] = sum + weights[-1];
    });
  }
  sync();
}

// `backward_output` for several outputs.
template <class Sink>
INLINE void backward_outputs(const Network& net, int rows, const Sink& sink) {
  const Layer layer = net.layer(net.depth());
  const int slots = 4 * quads(net.awake_inputs(net.depth()));
  const float *slopes = net.scratch + layer.delta, *inputs = net.scratch + layer.input;
  each(rows, slots, [&](int row, int slot) {
    const float* weights = net.weights + layer.weights + slot;
    float sum = 0;
    for (int k = 0; k < layer.units; ++k)
      sum += slopes[k * layer.pitch + row] * weights[k * layer.unit_stride];
    const int at = row * layer.input_pitch + slot;
    with_activation(net.model, [&](auto activation) {
      net.scratch[layer.input_delta + at] = activation.back(sum, inputs[at]);
    });
  });
  sync();
  each(layer.units, slots + 1, [&](int k, int i) {
    const int slot = i - 1;  // the bias comes first
    float sum = 0;
    for (int row = 0; row < rows; ++row)
      sum += slopes[k * layer.pitch + row] * inputs[row * layer.input_pitch + slot];
    sink(layer.weights + k * layer.unit_stride + slot, sum);
  });
  sync();
}

// From a hidden layer's deltas to its inputs'. A tile's four inputs lie far apart, so that
// neighbouring lanes read neighbouring rows of the weights, which are in different banks.
INLINE void backward_layer(const Network& net, int l, int rows) {
  const Layer layer = net.layer(l);
  const Rows deltas{net.scratch + layer.delta, layer.pitch, rows};
  const float* weights = net.weights + layer.weights;
  const int apart = quads(net.awake_inputs(l));
  const auto add = [&](Quad(&sums)[ROWS], int row, int input, int k) {
    Quad w[4];
    UNROLLED_FOR (int j = 0; j < 4; ++j)
      w[j] = fetch<Quad>(weights + (input + j * apart) * layer.stride + 4 * k);
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      const Quad delta = deltas.quad(row + r, 4 * k);
      UNROLLED_FOR (int j = 0; j < 4; ++j) add_dot(sums[r].part[j], delta, w[j]);
    }
  };
  const auto finish = [&](Quad(&sums)[ROWS], int row, int input) {
    with_activation(net.model, [&](auto activation) {
      UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
        UNROLLED_FOR (int j = 0; j < 4; ++j) {
          if (row + r >= rows) continue;
          const int at = (row + r) * layer.input_pitch + input + j * apart;
          const float sum = sums[r].part[j];
          net.scratch[layer.input_delta + at] =
              l ? activation.back(sum, net.scratch[layer.input + at]) : sum;
        }
      }
    });
  };
  // The first layer's input deltas are only ever predictions; see forward_layer.
  each_tile(net.model.layout.planes > 1 ? rows : net.model.layout.slice, apart, quads(net.awake(l)),
            add, finish);
  sync();
}

// Tiles of four inputs by four units, from thread `first` on. Returns the thread after its last.
template <class Sink>
INLINE int update_layer(const Network& net, int l, int rows, const Sink& sink, int first) {
  const Layer layer = net.layer(l);
  const int inputs = net.awake_inputs(l), columns = quads(net.awake(l));
  const int tiles = (quads(inputs) + 1) * columns;  // the lead's quad ends in the bias's input
  for (int tile = (thread() - first) & (threads() - 1); tile < tiles; tile += threads()) {
    const int input = 4 * int(unsigned(tile) / unsigned(columns)) - 4;
    const int slot = 4 * int(unsigned(tile) % unsigned(columns));
    Quad gradients[4] = {};
#pragma unroll 4
    for (int row = 0; row < rows; ++row) {
      const Quad value = fetch<Quad>(net.scratch + layer.input + row * layer.input_pitch + input);
      const Quad delta = fetch<Quad>(net.scratch + layer.delta + row * layer.pitch + slot);
      UNROLLED_FOR (int i = 0; i < 4; ++i) add_multiple(gradients[i], value.part[i], delta);
    }
    UNROLLED_FOR (int i = 0; i < 4; ++i) {
      if (input + i >= -1 && input + i < inputs)
        sink(layer.weights + (input + i) * layer.stride + slot, gradients[i]);
    }
  }
  return (first + tiles) & (threads() - 1);
}

// From the last hidden layer's deltas down, with every hidden layer's gradient into `sink`. The
// updates come last, all together, with no barrier between them.
template <class Sink>
INLINE void backward_hidden(const Network& net, int rows, const Sink& sink) {
  for (int l = net.depth() - 1; l > 0; --l) backward_layer(net, l, rows);
  for (int l = 0, first = 0; l < net.depth(); ++l) first = update_layer(net, l, rows, sink, first);
  sync();
}

}  // namespace
}  // namespace relusieve
