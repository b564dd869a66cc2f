// Predictions of one trained network, or their gradients with respect to the inputs.
#pragma once

#include "core/passes.h"

namespace relusieve {
namespace {

INLINE void write_gradients(const Evaluation& job, const Network& net, int rows, float* out) {
  const Layer first = net.layer(0), last = net.layer(net.depth());
  each(rows, [&](int row) {
    const float output = net.scratch[last.output + row];
    net.scratch[last.delta + row] = output < job.low || output > job.high ? 0.f : 1.f;
  });
  sync();
  backward_output(net, rows, [](int, Pack) {});
  for (int l = net.depth() - 1; l >= 0; --l) backward_layer(net, l, rows);
  each(rows, first.inputs, [&](int row, int i) {
    out[1ll * row * first.inputs + i] =
        net.scratch[first.input_delta + row * first.input_pitch + i];
  });
}

// Rows begin, ..., end - 1 of the network's x.
INLINE void evaluate(const Evaluation& job, long long network, const Network& net, int begin,
                     int end) {
  const int slice = job.model.layout.slice;
  const float* outputs = net.scratch + net.layer(net.depth()).output;
  float* out = entry(job.out, network);
  load(net, entry(job.model.parameters, network));
  for (int first = begin; first < end; first += slice) {
    const int rows = end - first < slice ? end - first : slice;
    gather_inputs(net, entry(job.model.x, network), rows, [&](int row) { return first + row; });
    forward(net, rows, false);
    if (job.gradient) {
      write_gradients(job, net, rows, out + 1ll * first * net.layer(0).inputs);
    } else {
      each(rows, [&](int row) {
        out[first + row] = first_lane(clamp(splat(outputs[row]), job.low, job.high));
      });
    }
    sync();
  }
}

}  // namespace
}  // namespace relusieve
