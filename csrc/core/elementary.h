// exp and log on packs, within a few float32 ulps. One source gives both devices the same values.
#pragma once

#include "team.h"

namespace relusieve {
namespace {

constexpr float LARGEST_FLOAT = 3.40282347e38f;
INLINE float not_a_number() { return first_lane(from_bits(Bits{} + 0x7fc00000u)); }
INLINE bool is_finite(double a) { return -LARGEST_FLOAT <= a && a <= LARGEST_FLOAT; }

INLINE Pack clamp(Pack a, float low, float high) {
  return at_most(at_least(a, splat(low)), splat(high));
}

INLINE Pack magnitude(Pack a) { return from_bits(to_bits(a) & 0x7fffffffu); }
INLINE Pack with_sign(Pack size, Pack of) {
  return from_bits(to_bits(size) | (to_bits(of) & 0x80000000u));
}

// ln 2 in two parts, the first so short that its product with an exponent is exact.
constexpr float LN2_HIGH = 0.693359375f, LN2_LOW = -2.12194440e-4f;

// e^x = scale (1 + excess), where scale is a power of two. Beyond |x| = 88 it saturates, at 0
// below.
struct Exponential {
  Pack scale, excess;
};

INLINE Exponential split_exponential(Pack x, float highest = 88.f) {
  constexpr float ROUNDER = 12582912.f + 127;  // the sum's low bits are a biased exponent
  x = clamp(x, -88.f, highest);
  const Pack shifted = x * 1.44269504f + ROUNDER, n = shifted - ROUNDER;
  const Pack r = x - n * LN2_HIGH - n * LN2_LOW;
  // A minimax fit on |r| <= ln(2) / 2, with a relative error of 1.3e-8 in e^r - 1.
  const Pack tail =
      0.49999998f + r * (0.16666544f + r * (0.0416672f + r * (0.008366514f + r * 0.001388252f)));
  return {from_bits(to_bits(shifted) << 23), r + r * r * tail};
}

INLINE Pack exponential(Pack x) {
  const Exponential e = split_exponential(x);
  return e.scale * e.excess + e.scale;
}

// Of the lesser of x and `highest`.
INLINE Pack exponential_minus_one(Pack x, float highest = 88.f) {
  const Exponential e = split_exponential(x, highest);
  return e.scale * e.excess + (e.scale - 1.f);
}

// For finite x >= 0. At 0 it is -88.
INLINE Pack logarithm(Pack x) {
  constexpr unsigned ONE = 0x3f800000u, ROOT_HALF = 0x3f3504f3u;
  const Bits moved = to_bits(x) + (ONE - ROOT_HALF);
  const Pack n = from_bits((moved >> 23) | 0x4b000000u) - (8388608.f + 127);
  const Pack m = from_bits((moved & 0x007fffffu) + ROOT_HALF);  // x = 2^n m, with m near 1
  const Pack s = (m - 1.f) / (m + 1.f), q = s * s;
  const Pack series = 2.f + q * (2.f / 3 + q * (2.f / 5 + q * (2.f / 7 + q * (2.f / 9))));
  return n * LN2_HIGH + (s * series + n * LN2_LOW);
}

// For x >= 0, and with 0^0 = 0.
INLINE Pack power(Pack x, float p) { return x > 0.f ? exponential(p * logarithm(x)) : x; }

}  // namespace
}  // namespace relusieve
