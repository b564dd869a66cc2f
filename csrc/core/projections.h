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
  bool owned;  // or else this crew only keeps another company, and writes nothing

  template <class Visit>
  INLINE void each_weight(Visit visit) const {
    for (int first = 0; first < count; first += Crew::size()) {
      const int i = first + Crew::member();
      if (i < count) visit(i);
    }
  }
  INLINE Pack weight(int i) const { return pack(weights + i * stride); }
  INLINE void set_weight(int i, Pack value) const {
    if (owned) pack(weights + i * stride) = value;
  }
  INLINE Pack& note(int i) const { return pack(spare + i * LANES); }
  INLINE Pack mobility(int i) const {  // 1 / D
    return quotient(splat(1.f), metric(pack(second_moments + i * stride), epsilon));
  }
};

template <class Crew>
INLINE Pack project_on_box(const Unit<Crew>& unit, float radius) {
  Pack norm = {};
  unit.each_weight([&](int i) {
    const Pack weight = clamp(unit.weight(i), -radius, radius);
    unit.set_weight(i, weight);
    norm = at_least(norm, magnitude(weight));
  });
  return Crew::largest(norm);
}

// Each weight shrinks by theta / D. The norm is convex and piecewise linear in theta, so Newton's
// method climbs from 0 to the exact root in a few passes, and nothing is sorted.
template <class Crew>
INLINE Pack project_on_l1_ball(const Unit<Crew>& unit, float radius) {
  Pack norm = {}, theta = {};
  unit.each_weight([&](int i) { norm += magnitude(unit.weight(i)); });
  norm = Crew::sum(norm);
  if (!Crew::any(norm > radius)) return norm;

  if (SLOW_ROOTS) unit.each_weight([&](int i) { unit.note(i) = unit.mobility(i); });
  const auto mobility = [&](int i) { return SLOW_ROOTS ? unit.note(i) : unit.mobility(i); };
  for (int iteration = 0;; ++iteration) {
    Pack slope = norm = Pack{};
    unit.each_weight([&](int i) {
      const Pack rate = mobility(i), left = magnitude(unit.weight(i)) - theta * rate;
      norm += at_least(left, Pack{});
      slope += left > 0.f ? rate : Pack{};
    });
    norm = Crew::sum(norm), slope = Crew::sum(slope);
    const bool outside = Crew::any(norm > radius * (1.f + NORM_TOLERANCE));
    if (iteration == MOST_ITERATIONS || (iteration && !outside)) break;
    theta += norm > radius ? (norm - radius) / slope : Pack{};
  }
  const Pack scale = norm > radius ? radius / norm : splat(1.f);
  unit.each_weight([&](int i) {
    const Pack left = magnitude(unit.weight(i)) - theta * mobility(i);
    unit.set_weight(i, with_sign(scale * at_least(left, Pack{}), unit.weight(i)));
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
      [&](int i) { unit.set_weight(i, with_sign(scale * unit.note(i), unit.weight(i))); });
  return scale * norm;
}

}  // namespace
}  // namespace relusieve
