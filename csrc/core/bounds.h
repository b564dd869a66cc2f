// What follows an update: weight decay, then the projection of each unit that may have left its
// bound.
#pragma once

#include "core/network.h"
#include "core/projections.h"

namespace relusieve {
namespace {

// Sleeping weights decay too. Biases do not.
INLINE void decay_weights(const Network& net, float keep) {
  float* weights = net.weights;
  each_weight_grain(net, [&](int at) {
    Grain grain = fetch<Grain>(weights + at);
    each_part([&](Pack& weight) { weight *= keep; }, grain);
    put(weights + at, grain);
  });
  sync();
}

INLINE bool is_box(const Bound& bound) { return norm_of(bound) > LARGEST_FLOAT; }

// A unit's norm grows by at most `growth` in a step, so it is looked at only when its slack has run
// out. That makes a bound nearly free while it does not bind.
template <class Crew, class Project>
INLINE void spend_slack(float* slack, bool owned, float growth, float radius, Project project) {
  Pack left = pack(slack) - (growth + 2e-7f * radius);  // with room for rounding
  if (Crew::any(left < 0.f)) left = radius * (1.f - 1e-4f) - project();
  Crew::sync();
  if (owned && Crew::member() == 0) pack(slack) = left;
}

// No weight has moved further than `reach` since the last call. A sleeping unit's have not moved at
// all, but an awake unit's projection covers the weights of its sleeping inputs.
INLINE void enforce(const Network& net, const Bound& bound, const float* radii, float reach,
                    float epsilon) {
  float* spare = net.scratch + net.model.layout.spare;
  Rota rota;
  const auto growth = [&](int l) {
    return is_box(bound) ? reach : reach * float(net.awake_inputs(l) + 1);
  };
  each_layer(net.model, [&](int l, const Layer& layer, auto kind) {
    using Crew = typename decltype(kind)::Crew;
    Crew::each_unit(rota, net.awake_units(l, layer), [&](int slot, bool owned) {
      const float radius = radii[l];
      if (radius > LARGEST_FLOAT) return;
      const int first = layer.weights + slot - bound.covers_bias * layer.stride;
      const Unit<Crew> unit{net.weights + first,
                            net.second_moments() + first,
                            spare,
                            layer.inputs + bound.covers_bias,
                            layer.stride,
                            epsilon,
                            owned};
      spend_slack<Crew>(net.scratch + layer.slack + slot, owned, growth(l), radius, [&] {
        return is_box(bound) ? project_on_box(unit, radius) : project_on_l1_ball(unit, radius);
      });
    });
  });
  const Layer layer = net.layer(net.depth());
  OutputCrew::each_unit(rota, layer.units, [&](int k, bool owned) {
    const float radius = radii[net.depth()];
    if (radius > LARGEST_FLOAT) return;
    const int lead = bound.covers_bias * LANES;
    const int first = layer.weights + k * layer.unit_stride - lead;
    const Unit<OutputCrew> unit{net.weights + first,
                                net.second_moments() + first,
                                spare + k * layer.unit_stride,
                                (lead + layer.inputs + LANES - 1) / LANES,
                                LANES,
                                epsilon,
                                owned};
    spend_slack<OutputCrew>(
        net.scratch + layer.slack + k * LANES, owned, growth(net.depth()), radius, [&] {
          return is_box(bound)           ? project_on_box(unit, radius)
                 : norm_of(bound) == 1.f ? project_on_l1_ball(unit, radius)
                                         : project_on_lp_ball(unit, radius, bound.p);
        });
  });
  sync();
}

}  // namespace
}  // namespace relusieve
