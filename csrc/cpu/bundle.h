// A bundle: small networks that train side by side, one in each lane. Nothing is padded or summed
// across lanes, and they share each step's bookkeeping.
//
// To the stages of csrc/core that take the weights one by one, it is a network with LANES times the
// units. This file overloads the stages that concern a member, and `bundle_layers.h` the products.
// A member gets the very bits that it would get alone.
#pragma once

#include "core/bounds.h"
#include "core/stopping.h"
#include "core/window.h"

namespace relusieve {
namespace {

struct Bundle : Network {
  Network alone;  // the state of one network, which each member borrows in turn
  int size;       // lanes beyond it hold zeros

  INLINE int members() const { return size; }
  // No unit sleeps, so `awake` is free for these flags.
  INLINE int& has_diverged(int member) const { return integers(model.layout.awake)[member]; }
  // Each row of the window has its inputs, and then the loss's data.
  INLINE int record_length() const { return layer(0).inputs + model.layout.column_count; }
};

// How many networks, from `first` on, take the same steps under the same bound.
INLINE int count_alike(const Training& job, long long first, long long last) {
  int size = 1;
  for (; size < LANES && first + size < last; ++size) {
    const auto differs = [&](const auto& array, int i = 0) {
      return entry(array, first)[i] != entry(array, first + size)[i];
    };
    bool other = differs(job.sample.count) || differs(job.validation.count) ||
                 differs(job.learning_rate) || differs(job.weight_decay) || differs(job.l1);
    for (int l = 0; l <= job.model.layout.depth; ++l) other |= differs(job.bound.radius, l);
    if (other) break;
  }
  return size;
}

// Calls visit(place in the bundle's planes, place in those of `alone`) for a member's parameters in
// layer l.
template <class Visit>
INLINE void each_place(const Bundle& bundle, int member, int l, Visit visit) {
  const Layer wide = bundle.layer(l), layer = bundle.alone.layer(l);
  for (int input = -1; input < layer.inputs; ++input) {
    for (int unit = 0; unit < layer.units; ++unit) {
      visit(wide.weights + (input * layer.units + unit) * LANES + member,
            layer.weights + input * layer.stride + unit * layer.unit_stride);
    }
  }
}

INLINE void lend(const Bundle& bundle, int member, int l) {
  each_place(bundle, member, l, [&](int wide, int place) {
    bundle.alone.weights[place] = bundle.weights[wide];
    bundle.alone.second_moments()[place] = bundle.second_moments()[wide];
  });
}

INLINE void take_back(const Bundle& bundle, int member, int l) {
  each_place(bundle, member, l,
             [&](int wide, int place) { bundle.weights[wide] = bundle.alone.weights[place]; });
}

NOT_INLINE void begin(const Training& job, long long first, const Bundle& bundle) {
  const Layout& layout = bundle.model.layout;
  clear(bundle.scratch, layout.scratch + layout.planes * layout.plane);
  for (int l = 0; l <= bundle.depth(); ++l) {
    const Layer layer = bundle.layer(l);
    each(layout.slice, [&](int row) {
      pack(bundle.scratch + layer.input + row * layer.input_pitch - LANES) = splat(1.f);
    });
  }
  each(bundle.size, [&](int member) {
    begin(job, first + member, bundle.alone);
    for (int l = 0; l <= bundle.depth(); ++l) take_back(bundle, member, l);
  });
}

NOT_INLINE void finish(const Training& job, long long first, const Bundle& bundle, bool) {
  each(bundle.size, [&](int member) {
    load(bundle.alone, entry(job.model.parameters, first + member));  // no other's NaN is left
    for (int l = 0; l <= bundle.depth(); ++l) lend(bundle, member, l);
    finish(job, first + member, bundle.alone, bundle.has_diverged(member));
  });
}

// The window holds the rows themselves, so that a slice is gathered in whole packs.
NOT_INLINE void fill_window(const Training& job, long long first, const Bundle& bundle,
                            const Stretch& stretch) {
  const Layout &wide = bundle.model.layout, &layout = job.model.layout;
  const Network& alone = bundle.alone;
  const int *rows = alone.integers(layout.rows), inputs = bundle.layer(0).inputs;
  const Index length = bundle.record_length() * LANES;
  each(bundle.size, [&](int member) {
    fill_window(job, first + member, alone, stretch);
    float* lane = bundle.scratch + member;
    const auto copy_fields = [&](const float* from, Index count, int first_field) {
      each(count, [&](Index j) {
        float* to = lane + wide.rows + (first_field + j) * LANES;
        each_row(stretch.size, [&](Index i) { to[i * length] = from[rows[i] * count + j]; });
      });
    };
    copy_fields(entry(job.model.x, first + member), inputs, 0);
    copy_fields(entry(job.data, first + member), wide.column_count, inputs);
    each_row(stretch.size, [&](Index i) {
      lane[wide.targets + i * LANES] = alone.scratch[layout.targets + i];
      lane[wide.row_weights + i * LANES] = alone.scratch[layout.row_weights + i];
    });
  });
}

INLINE Upcoming gather_slice(const Training&, long long, const Bundle& bundle, int first, int rows,
                             int) {
  const Layout& layout = bundle.model.layout;
  const Layer layer = bundle.layer(0);
  const Index length = bundle.record_length() * LANES, pitch = bundle.layer(bundle.depth()).pitch;
  each(rows, [&](Index row) {
    const float* record = bundle.scratch + layout.rows + (first + row) * length;
    float* inputs = bundle.scratch + layer.input + row * layer.input_pitch;
    float* columns = bundle.scratch + layout.columns + row * LANES;
    each(layer.inputs, [&](Index i) { pack(inputs + i * LANES) = held(record + i * LANES); });
    record += layer.inputs * LANES;
    each(layout.column_count,
         [&](Index j) { pack(columns + j * pitch) = held(record + j * LANES); });
  });
  return {};
}

INLINE void score_rows(const Training& job, const Bundle& bundle, int first, int rows,
                       float scale) {
  score_rows(job, static_cast<const Network&>(bundle), first * LANES, rows * LANES, scale);
}

// A member that has diverged records nothing more. Returns whether all have.
INLINE bool record_loss(const Training& job, long long first, const Bundle& bundle,
                        const Stretch& pass) {
  bool all = true;
  each(bundle.size, [&](int member) {
    if (bundle.has_diverged(member)) return;
    double* sums = loss_sums(bundle) + member;
    bundle.has_diverged(member) = record_mean(job, first + member, sums, LANES, pass);
    all &= bundle.has_diverged(member);
  });
  return all;
}

// Alone, the output's weights lie along the lanes. To round as they do there, each member's are
// projected there. A box has no rounding.
NOT_INLINE Pack project_outputs(const Bundle& bundle, const Bound& bound, float radius,
                                float epsilon, Pack& thetas) {
  const int l = bundle.depth();
  if (is_box(bound)) {
    const Layer layer = bundle.layer(l);
    const int count = layer.inputs / LANES + bound.covers_bias;
    float* weights = bundle.weights + layer.weights - bound.covers_bias * LANES;
    return project_on_box(Unit<HiddenCrew>{weights, {}, {}, count, LANES, epsilon, true}, radius);
  }
  const Layer own = bundle.alone.layer(l);
  Pack norms = {};
  each(bundle.size, [&](int member) {
    Pack theta = splat(thetas[member]);
    clear(bundle.alone.weights + own.weights - GRAIN, own.unit_stride);  // of any other's NaN
    lend(bundle, member, l);
    norms[member] = project_output(bundle.alone, bound, 0, true, radius, epsilon, theta)[0];
    take_back(bundle, member, l);
    thetas[member] = theta[0];
  });
  return norms;
}

INLINE void enforce(const Bundle& bundle, const Bound& bound, const float* radii, float reach,
                    float epsilon) {
  Rota rota;
  enforce_hidden(bundle, bound, radii, reach, epsilon, rota);
  const Layer layer = bundle.layer(bundle.depth());
  const float radius = radii[bundle.depth()];
  spend_slack<HiddenCrew>(
      bundle.scratch + layer.slack, true, growth(bound, reach, layer.inputs / LANES), radius,
      [&](Pack& thetas) { return project_outputs(bundle, bound, radius, epsilon, thetas); });
}

}  // namespace
}  // namespace relusieve
