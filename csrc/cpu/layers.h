// What csrc/core asks of a CPU's layers, and which form of their products answers.
#pragma once

#include "backward.h"
#include "forward.h"
#include "spline.h"
#include "sweep.h"

namespace relusieve {
namespace {

// Returns whether a sleeper has fired.
INLINE bool forward_layer(const Network& net, int l, const Layer& layer, AnyKind, int rows,
                          int inputs, bool learning) {
  if (learning && l < 2 && is_spline(net, rows))
    return l ? forward_spline(net, rows) : begin_spline(net, rows);
  return forward_product(net, l, layer, rows, inputs, learning);
}

INLINE void backward_to_inputs(const Network& net, int rows) {
  if (net.layer(net.depth()).units > 1) {
    backward_outputs(net, rows);
  } else {
    backward_one_output(net, rows, [](int, Pack) {});
  }
  for (int l = net.depth() - 1; l >= 0; --l) backward_layer(net, l, rows);
}

// From the output's deltas down, with every gradient into `sink`.
template <class Sink>
INLINE void backward_layers(const Network& net, int rows, const Sink& sink, Upcoming& upcoming) {
  if (net.layer(net.depth()).units > 1) {
    update_outputs(net, rows, backward_outputs(net, rows), sink);
  } else {
    backward_one_output(net, rows, sink);
  }
  for (int l = net.depth() - 1; l >= 0; --l) {
    if (l == 1 && is_spline(net, rows)) return backward_spline(net, rows, sink);
    if (rows <= FEW_ROWS) {
      upcoming.prefetch_all();
      with_constant<FEW_ROWS>(rows, [&](auto few) { sweep_layer<few.value>(net, l, sink); });
    } else {
      if (l) backward_layer(net, l, rows);
      update_layer(net, l, rows, sink, l ? nullptr : &upcoming);
    }
  }
}

}  // namespace
}  // namespace relusieve
