// Nadam and Adam, rearranged so that a weight with no gradient and no momentum needs no work.
//
// The second moment is stored times 0.999^-j, j steps into a period, so it does not decay until the
// period ends. The gradient arrives times sqrt(0.001 * 0.999^-j), and the first moment is stored in
// that unit too. Every other constant of the step is folded into `Step`.
#pragma once

#include "core/elementary.h"

namespace relusieve {
namespace {

constexpr int PERIOD = 256;
constexpr float LOG_BETA2 = -1.00050033e-3f;  // ln 0.999
constexpr float PERIOD_DECAY = 0.774042819f;  // 0.999^PERIOD

struct alignas(16) Step {
  float gradient_scale;
  float momentum_decay, momentum_weight, epsilon, size;
  float keep;              // what weight decay leaves of a weight
  float momentum_product;  // of mu(1), ..., mu(t)

  // No weight moves further than this. By Cauchy-Schwarz, |m| <= 2.3 sqrt(v) and |g| <= sqrt(v).
  INLINE float reach() const { return size * (1.01f + 2.31f * momentum_weight); }
};

// Step t = 1, 2, ...
INLINE Step nadam_step(long long t, float earlier_product, float rate, float weight_decay,
                       float epsilon, bool nesterov) {
  constexpr float LOG_FADE = -1.63287978e-4f, FADE = 0.999836725f;  // 0.96^0.004
  const float fading = 0.45f * scalar_exponential(LOG_FADE * float(t));
  const float mu = 0.9f - fading, next_mu = 0.9f - fading * FADE;
  float product = earlier_product * mu;
  float of_gradient = (1.f - mu) / (1.f - product);
  float of_momentum = next_mu / (1.f - product * next_mu);
  if (!nesterov) {
    // Adam steps along the momentum alone. A share of the gradient that rounding loses, in place of
    // none, lets it use the same update, at no cost to either.
    product = earlier_product * 0.9f;
    of_momentum = 1.f / (1.f - product);
    of_gradient = 1e-10f * of_momentum;
  }

  const int j = int((t - 1) & (PERIOD - 1)) + 1;
  const float growth = scalar_exponential(-0.5f * LOG_BETA2 * float(j));
  const float correction = first_lane(root(-exponential_minus_one(splat(LOG_BETA2 * float(t)))));
  constexpr float ROOT_THOUSANDTH = 0.0316227766f;
  constexpr float DECAY = 0.900450338f;        // 0.9 / sqrt(0.999)
  constexpr float FIRST_DECAY = 0.792213639f;  // 0.9 * sqrt(0.999)^(PERIOD - 1)

  Step step;
  step.gradient_scale = ROOT_THOUSANDTH * growth;
  step.momentum_decay = j == 1 ? FIRST_DECAY : DECAY;
  step.momentum_weight = 0.1f * of_momentum / of_gradient;
  step.epsilon = epsilon * growth * correction;
  step.keep = 1.f - rate * weight_decay;
  step.size = rate * of_gradient * correction / ROOT_THOUSANDTH;
  step.momentum_product = product;
  return step;
}

// The share of the full rate at step t: a line up over the first `warmup` of the steps, and one
// down over the last `decay` of them.
INLINE float rate_share(long long t, long long steps, float warmup, float decay) {
  const float rising = warmup * float(steps), falling = decay * float(steps);
  const float taken = float(t), left = float(steps - t + 1);
  const float up = taken < rising ? taken / rising : 1.f;
  const float down = left < falling ? left / falling : 1.f;
  return up < down ? up : down;
}

// The step's metric D, up to a factor that all weights share.
INLINE Pack metric(Pack v, float epsilon) { return root(v) + epsilon; }

INLINE void nadam(Pack& w, Pack& m, Pack& v, Pack g, const Step& step) {
  m = step.momentum_decay * m + g;
  v = g * g + v;
  w -= step.size * quotient(step.momentum_weight * m + g, metric(v, step.epsilon));
}

}  // namespace
}  // namespace relusieve
