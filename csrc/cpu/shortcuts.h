// The commonest losses, compiled. A CPU takes some 20 ns longer over a slice if it interprets even
// the squared loss, which is up to a tenth of a small network's step. Each computes what its tape
// does, and tests/losses/test_tape.py holds it to that.
#pragma once

#include "core/tape.h"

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
  const Pack sign = 1.f - 2.f * y, wrong = sign * logit;
  const Pack odds = exponential(-magnitude(wrong)), sum = 1.f + odds;
  const Pack log_sum = logarithm(sum) + (odds - (sum - 1.f));
  return {at_least(wrong, Pack{}) + log_sum, sign * (wrong > 0.f ? splat(1.f) : odds) / sum};
}

INLINE Score power_loss(Pack error, float p) {
  const Pack size = magnitude(error), steepness = power(size, p - 1.f);
  return {steepness * size, with_sign(p * steepness, error)};
}

INLINE Score score(Shortcut loss, float parameter, Pack output, Pack y) {
  const Pack error = output - y;
  switch (loss) {
    case Shortcut::absolute:
      return piecewise_linear(error, 1.f, 1.f);
    case Shortcut::quantile:
      return piecewise_linear(error, 1.f - parameter, parameter);
    case Shortcut::logistic:
      return logistic(output, y);
    case Shortcut::power:
      return power_loss(error, parameter);
    case Shortcut::squared:
      break;
  }
  return {error * error, 2.f * error};
}

INLINE void take_shortcut(const Instruction& named, const Row& row) {
  const float parameter = __builtin_bit_cast(float, named.index);
  const Score scored = score(Shortcut(named.a), parameter, pack(row.outputs), pack(row.target));
  row.add_loss(scored.loss);
  row.store_slope(0, scored.slope);
}

}  // namespace
}  // namespace relusieve
