// How rows of the sample reach a network: a window of them is looked up, and then a slice at a time
// is gathered from it.
#pragma once

#include "core/passes.h"
#include "core/scoring.h"
#include "core/shuffle.h"

namespace relusieve {
namespace {

// Positions first, ..., first + size - 1 of an epoch's training rows, or of its validation rows.
struct Stretch {
  bool learning;
  int epoch, first, size;
};

// Looks up those rows, with their targets and weights.
STAGE void fill_window(const Training& job, long long network, const Network& net,
                       const Stretch& stretch) {
  const Layout& layout = net.model.layout;
  const Sample sample = stretch.learning ? job.sample : job.validation;
  int* rows = net.integers(layout.rows);
  if (stretch.learning && job.shuffle) {
    Shuffle(*entry(sample.count, network), epoch_key(*entry(job.key, network), stretch.epoch))
        .write(stretch.first, stretch.size, rows);
  } else {
    each(stretch.size, [&](int i) { rows[i] = stretch.first + i; });
  }
  sync();
  const int* chosen = sample.rows.data ? entry(sample.rows, network) : nullptr;
  const float* weights = job.sample_weight.data ? entry(job.sample_weight, network) : nullptr;
  const float *y = entry(job.y, network), scale = *entry(sample.weight_scale, network);
  float *targets = net.scratch + layout.targets, *row_weights = net.scratch + layout.row_weights;
  each(stretch.size, [&](int i) {
    const int row = chosen ? rows[i] = chosen[rows[i]] : rows[i];
    targets[i] = y[row];
    row_weights[i] = weights ? weights[row] * scale : 1.f;
  });
  sync();
}

// Gathers `rows` rows of the window from `first` on. Returns the `following` ones, for the cache.
INLINE Upcoming gather_slice(const Training& job, long long network, const Network& net, int first,
                             int rows, int following) {
  const int* window = net.integers(net.model.layout.rows) + first;
  const float* x = entry(job.model.x, network);
  gather_columns(net, entry(job.data, network), window, rows);
  gather_inputs(net, x, rows, [&](int row) { return window[row]; });
  return Upcoming(job.model, x, window + rows, following);
}

}  // namespace
}  // namespace relusieve
