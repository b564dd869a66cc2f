// The constants of each step. They depend only on its number, so a pack of steps gets them at once.
#pragma once

#include "core/nadam.h"
#include "core/network.h"

namespace relusieve {
namespace {

constexpr int STEPS_AHEAD = 32;  // the table has a row this long for each field of `Step`
static_assert(PERIOD % STEPS_AHEAD == 0 &&
              STEPS_AHEAD * sizeof(Step) <= STEP_FLOATS * sizeof(float));

// Where a network's training stands, at a multiple of STEPS_AHEAD.
struct Schedule {
  long long taken, steps;
  float momentum_product;
  float learning_rate, weight_decay;
};

// mu(t) = 0.9 - fading(t), with fading(t) = 0.45 * 0.96^(0.004 t).
INLINE Pack fading(Pack t) { return 0.45f * exponential(-1.63287978e-4f * t); }
INLINE Pack mu(const Training& job, Pack t) {
  return job.nesterov ? 0.9f - fading(t) : splat(0.9f);
}

// The share of the full rate: a line up over the first `warmup` of the steps, and one down over the
// last `decay` of them.
INLINE Pack rate_share(const Training& job, const Schedule& at, Pack ahead) {
  const float rising = job.warmup * float(at.steps), falling = job.decay * float(at.steps);
  const Pack t = float(at.taken + 1) + ahead, left = float(at.steps - at.taken) - ahead;
  const Pack up = t < rising ? t / rising : splat(1.f);
  const Pack down = left < falling ? left / falling : splat(1.f);
  return up < down ? up : down;
}

// mu(1) ... mu(t), for t = taken + 1 + ahead.
INLINE Pack momentum_product(const Training& job, const Schedule& at, Pack ahead) {
  constexpr float NEGLIGIBLE = 1e-9f;  // the product is only ever taken from 1
  Pack product = splat(at.momentum_product);
  for (int i = 0; i < STEPS_AHEAD && at.momentum_product > NEGLIGIBLE; ++i)
    product = float(i) <= ahead ? product * mu(job, splat(float(at.taken + 1 + i))) : product;
  return product;
}

STAGE void prepare_steps(const Training& job, const Network& net, const Schedule& at) {
  constexpr float FADE = 0.999836725f;  // 0.96^0.004
  constexpr float ROOT_THOUSANDTH = 0.0316227766f;
  constexpr float DECAY = 0.900450338f;        // 0.9 / sqrt(0.999)
  constexpr float FIRST_DECAY = 0.792213639f;  // 0.9 * sqrt(0.999)^(PERIOD - 1)
  each_pack(STEPS_AHEAD, [&](int first) {
    const Pack ahead = to_floats(lane_numbers() + unsigned(first));
    const Pack t = float(at.taken + 1) + ahead, j = float(at.taken % PERIOD + 1) + ahead;
    const Pack product = momentum_product(job, at, ahead), faded = fading(t);
    const Pack next_mu = 0.9f - faded * FADE;
    Pack of_gradient = (1.f - (0.9f - faded)) / (1.f - product);
    Pack of_momentum = next_mu / (1.f - product * next_mu);
    if (!job.nesterov) {
      // Adam steps along the momentum alone. A share of the gradient that rounding loses, in place
      // of none, lets it use the same update, at no cost to either.
      of_momentum = 1.f / (1.f - product);
      of_gradient = 1e-10f * of_momentum;
    }
    const Pack growth = exponential(-0.5f * LOG_BETA2 * j);
    const Pack correction = root(-exponential_minus_one(LOG_BETA2 * t));
    const Pack rate = at.learning_rate * rate_share(job, at, ahead);

    const Pack fields[] = {ROOT_THOUSANDTH * growth,                      // gradient_scale
                           j == 1.f ? splat(FIRST_DECAY) : splat(DECAY),  // momentum_decay
                           0.1f * of_momentum / of_gradient,              // momentum_weight
                           2.f * job.epsilon * growth * correction,       // epsilon
                           2.f * rate * of_gradient * correction / ROOT_THOUSANDTH,  // size
                           1.f - rate * at.weight_decay,                             // keep
                           product};
    float* column = net.scratch + net.model.layout.steps + first;
    UNROLLED_FOR (int k = 0; k < 7; ++k) pack(column + k * STEPS_AHEAD) = fields[k];
  });
  sync();
}

// The step that follows so many.
INLINE Step step_after(const Network& net, long long taken) {
  const float* column = net.scratch + net.model.layout.steps + (taken & (STEPS_AHEAD - 1));
  const auto field = [&](int k) { return column[k * STEPS_AHEAD]; };
  return {field(0), field(1), field(2), field(3), field(4), field(5), field(6)};
}

}  // namespace
}  // namespace relusieve
