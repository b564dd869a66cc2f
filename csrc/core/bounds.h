// What follows an update: weight decay, then the projection of each unit that may have left its
// bound.
#pragma once

#include "core/network.h"
#include "core/projections.h"

namespace relusieve {
namespace {

// Sleeping weights decay too. Biases do not.
STAGE void decay_weights(const Network& net, float keep) {
  float* weights = net.weights;
  each_weight_grain(net, [&](int at) {
    Grain grain = fetch<Grain>(weights + at);
    each_part([&](Pack& weight) { weight *= keep; }, grain);
    put(weights + at, grain);
  });
  sync();
}

INLINE bool is_box(const Bound& bound) { return norm_of(bound) > LARGEST_FLOAT; }

// The most that a unit's norm grows, if none of its weights moves further than `reach`.
INLINE float growth(const Bound& bound, float reach, int inputs) {
  return is_box(bound) ? reach : reach * float(inputs + 1);
}

// A unit is looked at only when its slack has run out. That makes a bound nearly free while it does
// not bind. While an l1 bound binds there is no slack, and minus its last theta is kept instead.
template <class Crew, class Project>
INLINE void spend_slack(float* slack, bool owned, float grown, float radius, Project project) {
  if (radius > LARGEST_FLOAT) return;
  Pack left = pack(slack) - (grown + 2e-7f * radius);  // with room for rounding
  if (Crew::any(left < 0.f)) {
    Pack theta = at_least(-pack(slack), Pack{});
    const Pack room = radius * (1.f - 1e-4f) - project(theta);
    left = theta > 0.f ? -theta : at_least(room, Pack{});
  }
  Crew::sync();
  if (owned && Crew::member() == 0) pack(slack) = left;
}

// A sleeping unit's weights have not moved at all, but an awake unit's projection covers the
// weights of its sleeping inputs.
STAGE void enforce_hidden(const Network& net, const Bound& bound, const float* radii, float reach,
                          float epsilon, Rota& rota) {
  each_layer(net.model, [&](int l, const Layer& layer, auto kind) {
    using Crew = typename decltype(kind)::Crew;
    Crew::each_unit(rota, net.awake_units(l, layer), [&](int slot, bool owned) {
      const float radius = radii[l], grown = growth(bound, reach, net.awake_inputs(l, layer));
      const int first = layer.weights + slot - bound.covers_bias * layer.stride;
      const Unit<Crew> unit{net.weights + first,
                            net.second_moments() + first,
                            net.scratch + net.model.layout.spare,
                            layer.inputs + bound.covers_bias,
                            layer.stride,
                            epsilon,
                            owned};
      spend_slack<Crew>(net.scratch + layer.slack + slot, owned, grown, radius, [&](Pack& theta) {
        return is_box(bound) ? project_on_box(unit, radius)
                             : project_on_l1_ball(unit, radius, theta);
      });
    });
  });
}

STAGE Pack project_output(const Network& net, const Bound& bound, int k, bool owned, float radius,
                          float epsilon, Pack& theta) {
  const Layer layer = net.layer(net.depth());
  const int lead = bound.covers_bias * LANES;
  const int first = layer.weights + k * layer.unit_stride - lead;
  const Unit<OutputCrew> unit{net.weights + first,
                              net.second_moments() + first,
                              net.scratch + net.model.layout.spare + k * layer.unit_stride,
                              (lead + layer.inputs + LANES - 1) / LANES,
                              LANES,
                              epsilon,
                              owned};
  return is_box(bound)           ? project_on_box(unit, radius)
         : norm_of(bound) == 1.f ? project_on_l1_ball(unit, radius, theta)
                                 : project_on_lp_ball(unit, radius, bound.p);
}

// No weight has moved further than `reach` since the last call.
INLINE void enforce(const Network& net, const Bound& bound, const float* radii, float reach,
                    float epsilon) {
  Rota rota;
  enforce_hidden(net, bound, radii, reach, epsilon, rota);
  const Layer layer = net.layer(net.depth());
  OutputCrew::each_unit(rota, layer.units, [&](int k, bool owned) {
    const float radius = radii[net.depth()];
    const float grown = growth(bound, reach, net.awake_inputs(net.depth(), layer));
    spend_slack<OutputCrew>(
        net.scratch + layer.slack + k * LANES, owned, grown, radius,
        [&](Pack& theta) { return project_output(net, bound, k, owned, radius, epsilon, theta); });
  });
  sync();
}

}  // namespace
}  // namespace relusieve
