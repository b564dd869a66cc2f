// The functions that a loss may use, on packs. Unlike those of elementary.h they take any argument,
// and give infinity and NaN where NumPy and SciPy do. None branches on its data.
#pragma once

#include "core/elementary.h"

namespace relusieve {
namespace {
namespace special {

constexpr float PI = 3.14159265f, LOG_ROOT_TWO_PI = 0.918938533f, NORMAL_PEAK = 0.39894228f;

INLINE Pack infinite() { return from_bits(Bits{} + 0x7f800000u); }
INLINE Pack undefined() { return splat(not_a_number()); }

// Both are NaN if either argument is.
INLINE Pack minimum(Pack a, Pack b) { return b != b ? b : at_most(a, b); }
INLINE Pack maximum(Pack a, Pack b) { return b != b ? b : at_least(a, b); }

INLINE Pack sign(Pack x) { return x > 0.f ? splat(1.f) : x < 0.f ? splat(-1.f) : x; }

// x less the nearest integer.
INLINE Pack fraction(Pack x) {
  constexpr float ROUNDER = 8388608.f;  // from here on, every float is an integer
  const Pack size = magnitude(x);
  return size < ROUNDER ? x - with_sign((size + ROUNDER) - ROUNDER, x) : Pack{};
}

// `exponential` stops at 88, and floats at e^88.7.
INLINE Pack exp(Pack x) {
  const Pack lower = exponential(x > 88.f ? x - 1.f : x);
  return x > 88.f ? 2.71828183f * lower : lower;
}

INLINE Pack expm1(Pack x) {
  const Pack lower = exponential_minus_one(x > 88.f ? x - 1.f : x);
  return x > 88.f ? 2.71828183f * lower : lower;
}

INLINE Pack log(Pack x) {
  const Pack beyond = x == 0.f ? -infinite() : x < 0.f ? undefined() : x;
  return ((x > 0.f) & (x <= LARGEST_FLOAT)) ? logarithm(x) : beyond;
}

// The second term gives back what rounding took from 1 + x.
INLINE Pack log1p(Pack x) {
  const Pack sum = 1.f + x, lost = x - (sum - 1.f);
  return log(sum) + (magnitude(lost) > 0.f ? lost / sum : Pack{});
}

INLINE Pack logaddexp(Pack a, Pack b) {
  const Pack gap = a == b ? Pack{} : magnitude(a - b);  // equal infinities have no difference
  return at_least(a, b) + log1p(exponential(-gap));
}

INLINE Pack pow(Pack x, Pack p) {
  const Pack size = exp(p * log(magnitude(x)));
  const Pack if_negative = fraction(p) != 0.f          ? undefined()
                           : fraction(0.5f * p) != 0.f ? -size
                                                       : size;
  return ((p == 0.f) | (x == 1.f)) ? splat(1.f) : x < 0.f ? if_negative : size;
}

// Phi(-z) exp(z^2 / 2) for z >= 0, which falls as 1 / z and so never underflows. The polynomial is
// a least-squares fit at Chebyshev's points, with a relative error of 3e-8.
INLINE Pack scaled_normal_tail(Pack z) {
  constexpr float TERMS[] = {9.95669772e-06f, -3.77195165e-05f, -6.6820944e-05f, 0.000335145644f,
                             0.000331771175f, -0.00231858458f,  -0.00348470791f, 0.0157534021f,
                             0.0766722769f,   0.16977737f,      0.243027902f};
  const Pack t = 3.f / (3.f + z), u = 2.f * t - 1.f;
  Pack sum = {};
  UNROLLED_FOR (int i = 0; i < int(sizeof TERMS / sizeof(float)); ++i) sum = sum * u + TERMS[i];
  return t * sum;
}

INLINE Pack bell(Pack x) { return exponential(-0.5f * x * x); }

INLINE Pack ndtr(Pack x) {
  const Pack tail = scaled_normal_tail(magnitude(x)) * bell(x);
  return x < 0.f ? tail : 1.f - tail;
}

INLINE Pack log_ndtr(Pack x) {
  const Pack scaled = scaled_normal_tail(magnitude(x));
  return x < 0.f ? log(scaled) - 0.5f * x * x : log1p(-scaled * bell(x));
}

// phi(x) / Phi(x), the slope of log_ndtr.
INLINE Pack inverse_mills(Pack x) {
  const Pack scaled = scaled_normal_tail(magnitude(x)), height = bell(x);
  return NORMAL_PEAK * (x < 0.f ? splat(1.f) : height) / (x < 0.f ? scaled : 1.f - scaled * height);
}

// sin(pi x) for |x| <= 1/2, by Taylor's series.
INLINE Pack sin_pi(Pack x) {
  const Pack angle = PI * x, q = angle * angle;
  Pack sum = splat(1.f);
  UNROLLED_FOR (int k = 12; k > 0; k -= 2) sum = 1.f - q * (1.f / float(k * (k + 1))) * sum;
  return angle * sum;
}

// Stirling's series from 4 on. Gamma(x + 1) = x Gamma(x) brings a smaller x there, and
// Gamma(x) Gamma(1 - x) = pi / sin(pi x) a negative one.
INLINE Pack gammaln(Pack x) {
  const Pack positive = x < 0.f ? 1.f - x : x;
  const Pack rising = positive * (positive + 1.f) * (positive + 2.f) * (positive + 3.f);
  const Pack z = positive < 4.f ? positive + 4.f : positive, r = 1.f / z, q = r * r;
  const Pack series = r * (1.f / 12 - q * (1.f / 360 - q * (1.f / 1260)));
  const Pack stirling = (z - 0.5f) * (log(z) - 1.f) + (series + (LOG_ROOT_TWO_PI - 0.5f));
  const Pack factor = positive < 4.f ? rising : splat(1.f);
  const Pack sine = sin_pi(magnitude(fraction(x)));
  return x < 0.f ? log(PI * factor / sine) - stirling : stirling - log(factor);
}

// The slope of each part of gammaln.
INLINE Pack digamma(Pack x) {
  const Pack positive = x < 0.f ? 1.f - x : x;
  const Pack outer = positive * (positive + 3.f);
  const Pack steps = (2.f * positive + 3.f) * (2.f * outer + 2.f) / (outer * (outer + 2.f));
  const Pack z = positive < 4.f ? positive + 4.f : positive, r = 1.f / z, q = r * r;
  const Pack series = 0.5f * r + q * (1.f / 12 - q * (1.f / 120 - q * (1.f / 252)));
  const Pack value = log(z) - series - (positive < 4.f ? steps : Pack{});
  const Pack part = fraction(x);
  return x < 0.f ? value - PI * sin_pi(0.5f - magnitude(part)) / sin_pi(part) : value;
}

}  // namespace special
}  // namespace
}  // namespace relusieve
