// Nadam and Adam, rearranged so that a weight with no gradient and no momentum needs no work.
//
// The second moment is stored times 0.999^-j, j steps into a period, so it does not decay until the
// period ends. The gradient arrives times sqrt(0.001 * 0.999^-j), and the first moment is stored in
// that unit too. The metric is doubled. Every other constant of the step is folded into `Step`.
#pragma once

#include "core/elementary.h"

namespace relusieve {
namespace {

constexpr int PERIOD = 256;
constexpr float LOG_BETA2 = -1.00050033e-3f;  // ln 0.999
constexpr float PERIOD_DECAY = 0.774042819f;  // 0.999^PERIOD

struct Step {
  float gradient_scale;
  float momentum_decay, momentum_weight, epsilon, size;
  float keep;              // what weight decay leaves of a weight
  float momentum_product;  // of mu(1), ..., mu(t)

  // No weight moves further than this. By Cauchy-Schwarz, |m| <= 2.3 sqrt(v) and |g| <= sqrt(v).
  INLINE float reach() const { return size / 2 * (1.01f + 2.31f * momentum_weight); }
};

// The step's metric D, up to a factor that all weights share.
INLINE Pack metric(Pack v, float epsilon) { return twice_root_plus(v, splat(epsilon)); }

// The update's first half. It returns the metric, which takes long to come.
INLINE Pack advance_metric(Pack& v, Pack g, const Step& step) {
  v = multiply_add(g, g, v);
  return metric(v, step.epsilon);
}

INLINE void advance_weight(Pack& w, Pack& m, Pack g, Pack d, const Step& step) {
  m = multiply_add(splat(step.momentum_decay), m, g);
  const Pack direction = multiply_add(splat(step.momentum_weight), m, g);
  w = multiply_add(splat(-step.size), quotient(direction, d), w);
}

INLINE void nadam(Pack& w, Pack& m, Pack& v, Pack g, const Step& step) {
  advance_weight(w, m, g, advance_metric(v, g, step), step);
}

}  // namespace
}  // namespace relusieve
