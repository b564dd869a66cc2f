// How a network's training begins and ends: what it is handed and hands back, and early stopping.
//
// With patience, each best epoch so far is handed back at once, so the state holds no copy of it.
#pragma once

#include "core/coefficients.h"
#include "core/elementary.h"
#include "core/window.h"

namespace relusieve {
namespace {

INLINE void begin(const Training& job, long long network, const Network& net) {
  load(net, entry(job.model.parameters, network));
  load_coefficients(net, entry(job.coefficients, network));
  if (job.patience && leader()) *entry(job.best_epoch, network) = -1;
}

// Empties the sums of each row of the slice, which are `spacing` apart, and records the mean loss
// of the pass. Returns whether the network has diverged: whether training's mean is not finite.
INLINE bool record_mean(const Training& job, long long network, double* sums, int spacing,
                        const Stretch& pass) {
  double sum = 0;
  for (int i = 0; i < job.model.layout.slice * spacing; i += spacing) sum += sums[i], sums[i] = 0;
  const double mean = sum / pass.size;
  entry(pass.learning ? job.sample.loss : job.validation.loss, network)[pass.epoch] = float(mean);
  return pass.learning && !is_finite(mean);
}

INLINE bool record_loss(const Training& job, long long network, const Network& net,
                        const Stretch& pass) {
  return sync_any(leader() && record_mean(job, network, loss_sums(net), 1, pass));
}

// A second moment that overflows freezes its weight, so that counts as diverging too.
INLINE bool is_finite(const Network& net) {
  Pack zero = {};  // or NaN, once anything is not finite
  each_pack(net.model.layout.plane, [&](int i) {
    zero += 0.f * pack(net.weights + i) + 0.f * pack(net.second_moments() + i);
  });
  return !sync_any(any(zero != 0.f));
}

INLINE void hand_back(const Training& job, long long network, const Network& net) {
  store(net, entry(job.model.parameters, network));
  store_coefficients(net, entry(job.coefficients, network));
}

// Judges an epoch whose validation loss is recorded. Returns whether patience has run out.
INLINE bool stops_early(const Training& job, long long network, const Network& net, int epoch) {
  int& best = *entry(job.best_epoch, network);
  const float* losses = entry(job.validation.loss, network);
  const bool better =
      leader() && is_finite(losses[epoch]) && (best < 0 || losses[epoch] < losses[best]);
  if (sync_any(better) && is_finite(net)) {
    hand_back(job, network, net);
    if (leader()) best = epoch;
  }
  return sync_any(leader() && epoch - best >= job.patience);
}

// A network that has diverged is all NaN, unless it has a best epoch from before that.
INLINE void finish(const Training& job, long long network, const Network& net, bool diverged) {
  if (job.patience && sync_any(leader() && *entry(job.best_epoch, network) >= 0)) return;
  if (diverged || job.patience || !is_finite(net))
    each(net.model.layout.plane, [&](int i) { net.weights[i] = not_a_number(); });
  sync();
  hand_back(job, network, net);
}

}  // namespace
}  // namespace relusieve
