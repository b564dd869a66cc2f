// What the host hands to a kernel. Plain data, laid out alike by the host compiler and by NVRTC.
#pragma once

#include "core/instruction.h"

namespace relusieve {

enum class Activation : int { relu, elu, sigmoid, tanh };

constexpr int WINDOW = 256;       // rows of the sample that are shuffled and gathered at a time
constexpr int STEP_FLOATS = 256;  // room for the constants of the next steps
constexpr int CURSOR_FLOATS = 8;  // room for the trainer's place, at the head of the scratch area

// A layer's place in a network's state, in floats. The output layer is the last one.
//
// The bias is the weight of input -1, which is always 1. A hidden layer's weights are a matrix
// with a row per input; each output's are one vector, laid out like a row of its inputs.
struct Layer {
  int inputs, units;
  int parameters;   // where its (inputs + 1, units) matrix starts in the user's flat parameters
  int weights;      // input 0's weights, within a plane
  int stride;       // from one input's weights to the next's
  int unit_stride;  // from one unit's to the next's: 1 in a hidden layer

  // The rest are in the scratch area. Activations and deltas have a row per row of the slice,
  // but the output layer's have a row per output, as long as the slice.
  int input, input_delta, input_pitch;
  int output, delta, pitch;
  int credit;    // per unit: how many reviews it may stay silent before it sleeps
  int slack;     // per unit: at most the distance from its weights to the bound
  int identity;  // per unit: which of the user's units now sits in this slot
};

// A network's state is a scratch area, then equal planes: the weights and, in training, the two
// moments, with a fourth for the gradient if a batch is more than one slice or has a penalty.
struct Layout {
  int depth;  // hidden layers
  int slice;  // the most rows that pass through the network together
  int scratch, plane, planes;
  int awake;                       // per hidden layer: its awake units, which come first
  int rows, targets, row_weights;  // the window
  int steps;                       // the constants of the next few
  int loss_sums;                   // doubles, one per row of the slice
  int column_count, columns;       // the loss's data, laid out like the outputs
  int spill_count, spills;         // what the tape's registers have no room for, likewise
  int coefficient_count, coefficient_sums;
  int coefficients;  // within a plane
  int spare;         // for any one stage to use as it likes
  int spline,
      spline_rows;  // on a CPU: its sorted slice, and the fewest rows for which it pays, or 0
  int bundled;      // whether a CPU may train it in a bundle, whose order of sums it must keep
};

// An array with an entry per network. A stride of 0 shares one entry between all of them.
template <class T>
struct PerNetwork {
  T* data;
  long long stride;
};

struct Model {
  Layout layout;
  const Layer* layers;
  Activation activation;
  float cap;
  int n;
  PerNetwork<const float> x;
  PerNetwork<float> parameters;
};

// The rows that a network trains on, or is validated on.
struct Sample {
  PerNetwork<const int> rows;  // null for 0, 1, 2, ...
  PerNetwork<const int> count;
  PerNetwork<const float> weight_scale;  // brings the mean sample weight of these rows to 1
  PerNetwork<float> loss;                // out: one per epoch
};

// Every bound is a ball around each unit's weights, in some lp norm.
struct Bound {
  float p;  // 0 for no bound
  int covers_bias;
  PerNetwork<const float> radius;  // per layer; infinite leaves that layer free
};

struct Training {
  Model model;
  PerNetwork<const float> y, sample_weight;  // the weights may be null
  Sample sample, validation;
  const Instruction* tape;
  int tape_length;
  PerNetwork<const float> data;    // (n, columns), or null
  PerNetwork<float> coefficients;  // in and out, or null
  Bound bound;
  int batch_size, epochs, shuffle;
  int nesterov;                // Nadam, or else Adam
  int patience;                // 0 for no early stopping
  PerNetwork<int> best_epoch;  // out, with patience: -1 if no epoch had a finite validation loss
  float epsilon, warmup, decay;
  PerNetwork<const float> learning_rate, weight_decay, l1;
  PerNetwork<const unsigned long long> key;
  PerNetwork<double> progress;  // in and out: 0 before the first call, 1 after the last
};

struct Evaluation {
  Model model;
  int gradient;  // with respect to the inputs, in place of the prediction
  float low, high;
  // A network takes `count` rows of x: origin + rows[i]. If null, they are n, 0 and i.
  PerNetwork<const int> origin, count, rows;
  PerNetwork<float> out;
};

}  // namespace relusieve
