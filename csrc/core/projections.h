// The point of an lp ball that is nearest to a unit's weights z, in the step's metric D.
//
// Each projection returns the norm that it leaves, or a little more.
#pragma once

#include "core/nadam.h"

namespace relusieve {
namespace {

constexpr float NORM_TOLERANCE = 1e-6f;  // a last rescaling removes what Newton's method leaves
constexpr int MOST_ITERATIONS = 100;

// The weights of a unit, or of one unit per lane, shared out among the members of a crew.
template <class Crew>
struct Unit {
  float* weights;
  const float* second_moments;
  float* spare;
  int count, stride;
  float epsilon;
  bool owned;  // or else the crew has no unit, and only keeps the rest of its warp company

  // From the member's `first_turn` on.
  template <class Visit>
  INLINE void each_weight(Visit visit, int first_turn = 0) const {
    if (!owned) return;
    for (int first = first_turn * Crew::size(); first < count; first += Crew::size()) {
      const int i = first + Crew::member();
      if (i < count) visit(i);
    }
  }
  // Calls visit(turn, i) for the member's first few, which it has registers for.
  template <class Visit>
  INLINE void each_held(Visit visit) const {
    UNROLLED_FOR (int turn = 0; turn < HELD_WEIGHTS; ++turn) {
      const int i = turn * Crew::size() + Crew::member();
      if (owned && turn * Crew::size() < count && i < count) visit(turn, i);
    }
  }
  INLINE Pack& weight(int i) const { return pack(weights + i * stride); }
  INLINE Pack& note(int i) const { return pack(spare + i * LANES); }
  INLINE Pack mobility(int i) const {  // 1 / D
    return quotient(splat(1.f), metric(pack(second_moments + i * stride), epsilon));
  }
};

template <class Crew>
INLINE Pack project_on_box(const Unit<Crew>& unit, float radius) {
  Pack norm = {};
  unit.each_weight([&](int i) {
    unit.weight(i) = clamp(unit.weight(i), -radius, radius);
    norm = at_least(norm, magnitude(unit.weight(i)));
  });
  return Crew::largest(norm);
}

// On a CPU, terms go to two sums in turn, so that an addition does not wait for the last.
struct Total {
  Pack next = {}, other = {};

  INLINE void add(Pack term) {
    const Pack sum = next + term;
    if (INTERLEAVED == 1) {
      next = sum;
    } else {
      next = other, other = sum;
    }
  }
  INLINE Pack value() const { return INTERLEAVED == 1 ? next : next + other; }
};

// Each weight shrinks by theta / D. The norm is convex and piecewise linear in theta, so a step of
// Newton's method from anywhere lands at or below the root. From there it climbs to the exact root,
// and nothing is sorted. It starts from the last step's theta, which usually saves a pass or two.
// No unit's result depends on the others that keep it company.
template <class Crew>
INLINE Pack project_on_l1_ball(const Unit<Crew>& unit, float radius, Pack& theta) {
  if (!Crew::any(theta > 0.f)) {
    Total sizes;
    unit.each_weight([&](int i) { sizes.add(magnitude(unit.weight(i))); });
    const Pack norm = Crew::sum(sizes.value());
    if (!Crew::any(norm > radius)) return norm;
  }

  Pack sizes[HELD_WEIGHTS + 1], rates[HELD_WEIGHTS + 1];
  unit.each_held([&](int turn, int i) {
    sizes[turn] = magnitude(unit.weight(i)), rates[turn] = unit.mobility(i);
  });
  // Calls visit(i, what theta leaves of its size, its 1 / D).
  const auto each_shrunk = [&](auto rate_of, auto visit) {
    const auto shrink = [&](int i, Pack size, Pack rate) { visit(i, size - theta * rate, rate); };
    unit.each_held([&](int turn, int i) { shrink(i, sizes[turn], rates[turn]); });
    unit.each_weight([&](int i) { shrink(i, magnitude(unit.weight(i)), rate_of(i)); },
                     HELD_WEIGHTS);
  };
  const auto fresh = [&](int i) {
    const Pack rate = unit.mobility(i);
    if (SLOW_ROOTS) unit.note(i) = rate;
    return rate;
  };
  const auto noted = [&](int i) { return SLOW_ROOTS ? unit.note(i) : unit.mobility(i); };
  Pack norm, newton_step;
  const auto evaluate = [&](auto rate_of) {
    Total left_over, slope;
    each_shrunk(rate_of, [&](int, Pack left, Pack rate) {
      left_over.add(at_least(left, Pack{}));
      slope.add(left > 0.f ? rate : Pack{});
    });
    norm = Crew::sum(left_over.value());
    newton_step = (norm - radius) / Crew::sum(slope.value());
  };
  evaluate(fresh);
  theta = theta + newton_step > 0.f ? theta + newton_step : Pack{};
  for (int iteration = 1;; ++iteration) {
    evaluate(noted);
    const auto outside = norm > radius * (1.f + NORM_TOLERANCE);
    if (iteration == MOST_ITERATIONS || !Crew::any(outside)) break;
    theta += outside ? newton_step : Pack{};
  }
  const Pack scale = norm > radius ? radius / norm : splat(1.f);
  each_shrunk(noted, [&](int i, Pack left, Pack) {
    unit.weight(i) = with_sign(scale * at_least(left, Pack{}), unit.weight(i));
  });
  return scale * norm;
}

// The w in [0, z] with w + pull * w^(p - 1) = z. In u = ln(w / z) that equation is convex, and the
// start is to the right of its root.
INLINE Pack shrink_by_power(Pack z, Pack pull, float p) {
  if (p == 2.f) return z / (1.f + pull);
  const Pack offset = logarithm(pull) + (p - 2.f) * logarithm(z);
  const float tolerance = 1e-4f * (p < 2.f ? p - 1.f : 1.f) + 5e-7f;
  Pack u = at_most(-offset / (p - 1.f), Pack{});
  for (int iteration = 0; iteration < MOST_ITERATIONS; ++iteration) {
    const Pack kept = exponential(u), lost = exponential(offset + (p - 1.f) * u);
    const Pack residual = logarithm(kept + lost);
    u -= residual * (kept + lost) / (kept + (p - 1.f) * lost);
    if (!any((residual > tolerance) & (u > -88.f))) break;
  }
  return z * exponential(u);
}

// For 1 < p < infinity, in units of the radius. The multiplier climbs from 0 by Newton's method on
// the norm, which is convex in it, or for p > 2 on norm^(1 - p), which is nearly linear.
template <class Crew>
INLINE Pack project_on_lp_ball(const Unit<Crew>& unit, float radius, float p) {
  const auto size = [&](int i) { return magnitude(unit.weight(i)) / radius; };
  Pack multiplier = {}, norm;
  for (int iteration = 0;; ++iteration) {
    Pack top = splat(1e-30f), sum = {}, slope = {};  // dividing by `top` keeps the powers in range
    unit.each_weight([&](int i) {
      unit.note(i) =
          iteration ? shrink_by_power(size(i), multiplier * unit.mobility(i), p) : size(i);
      top = at_least(top, unit.note(i));
    });
    top = Crew::largest(top);
    unit.each_weight([&](int i) {
      const Pack w = unit.note(i), share = w / top, lower = power(share, p - 1.f);
      const Pack term = lower * lower * share / (w + (p - 1.f) * at_least(size(i) - w, Pack{}));
      sum += lower * share;
      slope += w > 0.f ? term * unit.mobility(i) : Pack{};
    });
    const Pack spread = power(at_least(Crew::sum(sum), splat(1.f)), 1.f / p);
    slope = Crew::sum(slope) * power(spread, 1.f - 2.f * p);
    norm = top * spread;
    if (!iteration && !Crew::any(norm > 1.f)) return norm * radius;
    if (iteration == MOST_ITERATIONS || (iteration && !Crew::any(norm > 1.f + NORM_TOLERANCE)))
      break;
    const Pack log_fall = (1.f - p) * logarithm(norm);
    const Pack rise = p < 2.f ? (1.f - 1.f / norm) * exponential(log_fall) / slope
                              : exponential_minus_one(log_fall) / ((1.f - p) * slope);
    multiplier += norm > 1.f ? rise : Pack{};  // another crew may be what keeps this one going
  }
  const Pack scale = radius / at_least(norm, splat(1.f));
  unit.each_weight(
      [&](int i) { unit.weight(i) = with_sign(scale * unit.note(i), unit.weight(i)); });
  return scale * norm;
}

}  // namespace
}  // namespace relusieve
