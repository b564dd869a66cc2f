// Each activation gives its value, and carries a delta back through it knowing only that value.
#pragma once

#include "core/elementary.h"
#include "core/known.h"

namespace relusieve {
namespace {

struct Relu {
  static constexpr bool SLEEPS = true;  // a silent unit has no gradient, and passes none on
  float cap;
  INLINE Pack value(Pack z) const { return clamp(z, 0.f, cap); }
  INLINE Pack back(Pack delta, Pack a) const { return ((a > 0.f) & (a < cap)) ? delta : Pack{}; }
};

struct Elu {
  static constexpr bool SLEEPS = false;
  INLINE Pack value(Pack z) const { return at_least(z, exponential_minus_one(z, 0.f)); }
  INLINE Pack back(Pack delta, Pack a) const { return delta * (at_most(a, Pack{}) + 1.f); }
};

struct Sigmoid {
  static constexpr bool SLEEPS = false;
  INLINE Pack value(Pack z) const { return 1.f / (1.f + exponential(-z)); }
  INLINE Pack back(Pack delta, Pack a) const { return delta * (a * (1.f - a)); }
};

struct Tanh {
  static constexpr bool SLEEPS = false;
  INLINE Pack value(Pack z) const {
    const Pack e = exponential_minus_one(2.f * z, 20.f);
    return e / (e + 2.f);
  }
  INLINE Pack back(Pack delta, Pack a) const { return delta * multiply_add(-a, a, splat(1.f)); }
};

// Calls `stage` with the model's activation, so that the choice is made outside its loops.
template <class Stage>
INLINE void with_activation(const Model& model, Stage stage) {
  switch (activation_of(model)) {
    case Activation::relu:
      return stage(Relu{cap_of(model)});
    case Activation::elu:
      return stage(Elu{});
    case Activation::sigmoid:
      return stage(Sigmoid{});
    case Activation::tanh:
      return stage(Tanh{});
  }
}

}  // namespace
}  // namespace relusieve
