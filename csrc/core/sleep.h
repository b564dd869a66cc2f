// Skipping silent ReLU units, exactly.
//
// Each layer keeps its awake units first, and only they are trained. A unit sleeps once it has been
// silent for so long that its momentum cannot move a weight. Sleepers are still evaluated, so one
// wakes in the very step that it fires.
#pragma once

#include "core/network.h"

namespace relusieve {
namespace {

constexpr int REVIEW = 32;     // steps between reviews
constexpr float PATIENCE = 7;  // over 192 silent steps, which leave 0.9^192 = 2e-9 of the momentum

template <class T>
INLINE void exchange(T* values, int a, int b) {
  const T kept = values[a];
  values[a] = values[b];
  values[b] = kept;
}

INLINE void exchange_parameters(const Network& net, int a, int b) {
  exchange(net.weights, a, b);
  exchange(net.first_moments(), a, b);
  exchange(net.second_moments(), a, b);
  if (sums_gradients(net.model.layout)) exchange(net.gradients(), a, b);
}

INLINE void exchange_units(const Network& net, int l, int a, int b) {
  const Layer layer = net.layer(l), next = net.layer(l + 1);
  sync();
  each(layer.inputs + 1, [&](int row) {
    const int first = layer.weights + (row - 1) * layer.stride;
    exchange_parameters(net, first + a, first + b);
  });
  each(next.units, [&](int unit) {
    const int first = next.weights + unit * next.unit_stride;
    exchange_parameters(net, first + a * next.stride, first + b * next.stride);
  });
  each(net.model.layout.slice,
       [&](int row) { exchange(net.scratch + layer.output + row * layer.pitch, a, b); });
  if (leader()) {
    exchange(net.scratch + layer.credit, a, b);
    exchange(net.scratch + layer.slack, a, b);
    exchange(net.integers(layer.identity), a, b);
  }
  sync();
}

// Brings the units that have credit to the front, in the fewest exchanges, and counts them awake.
INLINE void regroup(const Network& net, int l) {
  const float* credit = net.scratch + net.layer(l).credit;
  int front = 0, back = net.layer(l).units;
  while (true) {
    front = find_first(front, back, [&](int slot) { return credit[slot] <= 0; });
    back -= find_first(0, back - front, [&](int i) { return credit[back - 1 - i] > 0; });
    if (front == back) break;
    exchange_units(net, l, front++, --back);
  }
  sync();
  if (leader()) net.awake(l) = front;
  sync();
}

// What is left of a sleeper's momentum would not decay, and in time would outweigh its sqrt(v).
INLINE void forget_momentum(const Network& net, int l, int first, int count) {
  const Layer layer = net.layer(l), next = net.layer(l + 1);
  float* m = net.first_moments();
  each(layer.inputs + 1, count,
       [&](int row, int i) { m[layer.weights + (row - 1) * layer.stride + first + i] = 0; });
  each(count, next.units, [&](int i, int unit) {
    m[next.weights + (first + i) * next.stride + unit * next.unit_stride] = 0;
  });
}

// Takes one credit from every awake unit, and puts those that have none left to sleep.
INLINE void review(const Network& net) {
  for (int l = 0; l < net.depth(); ++l) {
    const int before = net.awake(l);
    float* credit = net.scratch + net.layer(l).credit;
    bool spent = false;
    each(before, [&](int slot) { spent |= --credit[slot] <= 0; });
    if (!sync_any(spent)) continue;
    regroup(net, l);
    forget_momentum(net, l, net.awake(l), before - net.awake(l));
    sync();
  }
}

}  // namespace
}  // namespace relusieve
