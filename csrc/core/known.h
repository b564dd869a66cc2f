// The settings that choose between whole stages. A GPU's program has them as macros, so that the
// compiler drops the other stages before it has spent any time on them.
#pragma once

#include "core/job.h"
#include "team.h"

namespace relusieve {
namespace {

#ifdef ACTIVATION
INLINE float infinity() { return __uint_as_float(0x7f800000); }
INLINE Activation activation_of(const Model&) { return Activation(ACTIVATION); }
INLINE float cap_of([[maybe_unused]] const Model& model) { return CAP; }
INLINE float norm_of([[maybe_unused]] const Bound& bound) { return BOUND_P; }
INLINE bool sums_gradients(const Layout&) { return Layout{LAYOUT}.planes == 4; }
#else
INLINE Activation activation_of(const Model& model) { return model.activation; }
INLINE float cap_of(const Model& model) { return model.cap; }
INLINE float norm_of(const Bound& bound) { return bound.p; }
INLINE bool sums_gradients(const Layout& layout) { return layout.planes == 4; }
#endif

}  // namespace
}  // namespace relusieve
