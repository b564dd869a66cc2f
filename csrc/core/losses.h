// Each loss, and its slope in the network's output. At a kink the slope is 0.
#pragma once

#include "core/elementary.h"
#include "core/job.h"

namespace relusieve {
namespace {

struct Score {
  Pack loss, slope;
};

INLINE Score piecewise_linear(Pack error, float above, float below) {
  const Pack slope = error > 0.f ? splat(above) : error < 0.f ? splat(-below) : Pack{};
  return {slope * error, slope};
}

INLINE Score logistic(Pack logit, Pack y) {
  // In terms of the logit of the wrong class, so that nothing cancels when the fit is confident.
  const Pack sign = 1.f - 2.f * y, wrong = sign * logit;
  const Pack odds = exponential(-magnitude(wrong)), sum = 1.f + odds;
  const Pack log_sum = logarithm(sum) + (odds - (sum - 1.f));
  return {at_least(wrong, Pack{}) + log_sum, sign * (wrong > 0.f ? splat(1.f) : odds) / sum};
}

INLINE Score power_loss(Pack error, float p) {
  const Pack size = magnitude(error), steepness = power(size, p - 1.f);
  return {steepness * size, with_sign(p * steepness, error)};
}

INLINE Score score(Loss loss, float parameter, Pack output, Pack y) {
  const Pack error = output - y;
  switch (loss) {
    case Loss::absolute:
      return piecewise_linear(error, 1.f, 1.f);
    case Loss::quantile:
      return piecewise_linear(error, 1.f - parameter, parameter);
    case Loss::logistic:
      return logistic(output, y);
    case Loss::power:
      return power_loss(error, parameter);
    case Loss::squared:
      break;
  }
  return {error * error, 2.f * error};
}

}  // namespace
}  // namespace relusieve
