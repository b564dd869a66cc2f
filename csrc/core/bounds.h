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
  each_weight_pack(net, [&](int at) { pack(weights + at) *= keep; });
  sync();
}

// A unit's norm grows by at most `growth` in a step, so it is looked at only when its slack has run
// out. That makes a bound nearly free while it does not bind.
template <class Crew, class Project>
INLINE void spend_slack(float* slack, float growth, float radius, Project project) {
  Pack left = pack(slack) - (growth + 2e-7f * radius);  // with room for rounding
  if (Crew::any(left < 0.f)) left = radius * (1.f - 1e-4f) - project();
  Crew::sync();
  if (Crew::member() == 0) pack(slack) = left;
}

// No weight has moved further than `reach` since the last call. A sleeping unit's have not moved at
// all, but an awake unit's projection covers the weights of its sleeping inputs.
INLINE void enforce(const Network& net, const Bound& bound, const float* radii, float reach,
                    float epsilon) {
  const bool box = bound.p > LARGEST_FLOAT;
  float* spare = net.scratch + net.model.layout.spare;
  for (int l = 0; l <= net.depth(); ++l) {
    const float radius = radii[l];
    if (radius > LARGEST_FLOAT) continue;
    const Layer layer = net.layer(l);
    const float growth = box ? reach : reach * float(net.awake_inputs(l) + 1);
    float* slack = net.scratch + layer.slack;
    if (l < net.depth()) {
      each_hidden_unit(net.awake(l), [&](int slot) {
        const int first = layer.weights + slot - bound.covers_bias * layer.stride;
        const Unit<HiddenCrew> unit{net.weights + first,
                                    net.second_moments() + first,
                                    spare,
                                    layer.inputs + bound.covers_bias,
                                    layer.stride,
                                    epsilon};
        spend_slack<HiddenCrew>(slack + slot, growth, radius, [&] {
          return box ? project_on_box(unit, radius) : project_on_l1_ball(unit, radius);
        });
      });
    } else if (OutputCrew::on_duty()) {
      const int lead = bound.covers_bias * LANES;
      for (int k = 0; k < layer.units; ++k) {
        const int first = layer.weights + k * layer.unit_stride - lead;
        const Unit<OutputCrew> unit{net.weights + first,
                                    net.second_moments() + first,
                                    spare,
                                    (lead + layer.inputs + LANES - 1) / LANES,
                                    LANES,
                                    epsilon};
        spend_slack<OutputCrew>(slack + k * LANES, growth, radius, [&] {
          return box              ? project_on_box(unit, radius)
                 : bound.p == 1.f ? project_on_l1_ball(unit, radius)
                                  : project_on_lp_ball(unit, radius, bound.p);
        });
      }
    }
  }
  sync();
}

}  // namespace
}  // namespace relusieve
