// Random starting weights. They are drawn on the host, so both devices start from the same ones.
#pragma once

#include <cmath>

#include "core/random.h"

namespace relusieve {

// The key of the stream (seed, index).
inline unsigned long long stream_key(unsigned long long seed, unsigned long long index) {
  return random_bits(random_bits(seed, 0), index);
}

// Standard normal values by the Box-Muller transform, or values uniform on (-1, 1).
inline void draw(unsigned long long key, bool normal, float* values, long long count) {
  const auto unit = [](unsigned long long bits) {
    return (float(bits & 0x7fffff) + 0.5f) * 0x1p-23f;
  };
  for (long long i = 0; i < count; i += 2) {
    const unsigned long long bits = random_bits(start_key(key), i / 2);
    const float u = unit(bits), v = unit(bits >> 32);
    float first = 2 * u - 1, second = 2 * v - 1;
    if (normal) {
      const float radius = std::sqrt(-2 * std::log(u)), angle = 3.14159265f * second;
      first = radius * std::cos(angle), second = radius * std::sin(angle);
    }
    values[i] = first;
    if (i + 1 < count) values[i + 1] = second;
  }
}

}  // namespace relusieve
