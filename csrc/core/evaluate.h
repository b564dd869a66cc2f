// Predictions of one trained network, or their gradients with respect to the inputs.
#pragma once

#include "core/passes.h"

namespace relusieve {
namespace {

// The gradients of output k. `out` is (rows, outputs, inputs).
INLINE void write_gradients(const Evaluation& job, const Network& net, int rows, int k,
                            float* out) {
  const Layer first = net.layer(0), last = net.layer(net.depth());
  each(rows, last.units, [&](int row, int unit) {
    const float output = net.scratch[last.output + k * last.pitch + row];
    const bool flat = unit != k || output < job.low || output > job.high;
    net.scratch[last.delta + unit * last.pitch + row] = flat ? 0.f : 1.f;
  });
  sync();
  backward_to_inputs(net, rows);
  each(rows, first.inputs, [&](int row, int i) {
    out[(1ll * row * last.units + k) * first.inputs + i] =
        net.scratch[first.input_delta + row * first.input_pitch + i];
  });
}

// Its rows begin, ..., end - 1, as far as it has them.
INLINE void evaluate(const Evaluation& job, long long network, const Network& net, int begin,
                     int end) {
  const int slice = job.model.layout.slice;
  const Layer last = net.layer(net.depth());
  float* out = entry(job.out, network);
  const int count = job.count.data ? *entry(job.count, network) : job.model.n;
  const int origin = job.origin.data ? *entry(job.origin, network) : 0;
  const int* chosen = job.rows.data ? entry(job.rows, network) : nullptr;
  if (count < end) end = count;
  if (begin >= end) return;
  load(net, entry(job.model.parameters, network));
  for (int first = begin; first < end; first += slice) {
    const int rows = end - first < slice ? end - first : slice;
    gather_inputs(net, entry(job.model.x, network), rows,
                  [&](int row) { return origin + (chosen ? chosen[first + row] : first + row); });
    forward(net, rows, false);
    if (job.gradient) {
      float* gradients = out + 1ll * first * last.units * net.layer(0).inputs;
      for (int k = 0; k < last.units; ++k) write_gradients(job, net, rows, k, gradients);
    } else {
      each(rows, last.units, [&](int row, int k) {
        const Pack output = splat(net.scratch[last.output + k * last.pitch + row]);
        out[1ll * (first + row) * last.units + k] = first_lane(clamp(output, job.low, job.high));
      });
    }
    sync();
  }
}

}  // namespace
}  // namespace relusieve
