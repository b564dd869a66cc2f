// A keyed permutation of 0, ..., n - 1: a Feistel network on a near-square grid that covers them.
#pragma once

#include "core/random.h"
#include "team.h"

namespace relusieve {
namespace {

class Shuffle {
 public:
  INLINE Shuffle(int count, unsigned long long key) : n(unsigned(count)) {
    while ((2u << 2 * low_bits) < n) ++low_bits;
    height = ((n - 1) >> low_bits) + 1;
    UNROLLED_FOR (int round = 0; round < ROUNDS; ++round) keys[round] = random_bits(key, round);
  }

  // A cell beyond n is sent on until it lands inside. At most one cell in sqrt(n) / 2 is beyond.
  INLINE Bits operator()(Bits position) const {
    Bits row = permute_grid(position < n ? position : Bits{});
    while (any(row >= n)) row = row >= n ? permute_grid(row) : row;
    return row;
  }

 private:
  static constexpr int ROUNDS = 4;
  unsigned n, height, low_bits = 0;
  unsigned long long keys[ROUNDS];

  static INLINE Bits hash16(Bits value, unsigned key) {
    value = (value + key) * 0x9e3779b1u;
    return ((value ^ (value >> 15)) * 0x85ebca6bu) >> 16;
  }

  INLINE Bits permute_grid(Bits cell) const {
    const unsigned mask = (1u << low_bits) - 1;
    Bits low = cell & mask, high = cell >> low_bits;
    // A round on a small grid has few outcomes, so such a grid needs more of them.
    for (unsigned pass = n < 256 ? 4 : 1; pass > 0; --pass) {
      UNROLLED_FOR (int round = 0; round < ROUNDS; ++round) {
        high += (hash16(low + (pass << 16), unsigned(keys[round])) * height) >> 16;
        high = high >= height ? high - height : high;
        low = (low + hash16(high + (pass << 16), unsigned(keys[round] >> 32))) & mask;
      }
    }
    return (high << low_bits) | low;
  }
};

}  // namespace
}  // namespace relusieve
