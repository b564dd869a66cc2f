// Decides where everything sits in a network's state. It runs on the host, for either device.
#pragma once

#include <vector>

#include "core/job.h"

namespace relusieve {

struct Shape {
  int inputs;
  std::vector<int> widths;
  int batch_size;  // 0 to evaluate, which needs no moments
  int outputs;
  int columns, coefficients, spills;  // of the loss's tape
  bool penalised;                     // whether any network has an l1 penalty
};

// A stride is an odd number of alignments, which spreads rows over all cache sets or all banks of
// shared memory; or an even one, for whole sectors of a GPU's global memory; or else the least.
enum class Stride { odd, even, least };

// What a device asks of a layout.
struct Geometry {
  int alignment;  // of every row, in floats
  int slice;
  int spare_rows;  // each as long as the widest layer
  int lead_rows;   // before a hidden layer's weights; the last holds its biases, and the rest 0
  Stride first, inner;  // of the hidden layers' weights
};

// Where everything sits in one state.
struct Arrangement {
  Layout layout;
  std::vector<Layer> layers;
  int floats() const { return layout.scratch + layout.planes * layout.plane; }
};

struct Blueprint : Arrangement {
  int parameters, alignment;
  Arrangement bundle;  // on a CPU, if `layout.bundled`
  int lanes, fewest;   // the networks that a bundle has room for, and for which it pays
  int floats() const { return Arrangement::floats() + bundle.floats(); }
};

// Throws std::invalid_argument if an int cannot index the state.
Blueprint lay_out(const Shape& shape, const Geometry& geometry);

// The state of so many networks with one output, each of whose floats is in a lane of a pack.
Arrangement lay_out_bundle(const Blueprint& alone, int lanes);

}  // namespace relusieve
