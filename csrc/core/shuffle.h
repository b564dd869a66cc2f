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

  // The rows at positions first, ..., first + count - 1, and anything in the rest of their group.
  INLINE void write(int first, int count, int* rows) const {
    constexpr int GROUP = INTERLEAVED * LANES;
    const int groups = (count + GROUP - 1) / GROUP;
    const unsigned grid = height << low_bits;
    each(groups, [&](int group) {
      Bits cells[INTERLEAVED];
      UNROLLED_FOR (int c = 0; c < INTERLEAVED; ++c) {
        const Bits position = lane_numbers() + unsigned(first + group * GROUP + c * LANES);
        cells[c] = position < grid ? position : Bits{};
      }
      permute_grid(cells);
      UNROLLED_FOR (int c = 0; c < INTERLEAVED; ++c)
        bits(rows + group * GROUP + c * LANES) = cells[c];
    });
    // A cell beyond n is sent on until it lands inside. At most one cell in sqrt(n) / 2 is beyond.
    if (GROUP > 1 && first == 0 && grid <= unsigned(groups * GROUP)) {  // all cells are at hand
      return each(count, [&](int i) {
        while (unsigned(rows[i]) >= n) rows[i] = rows[rows[i]];
      });
    }
    each((count + LANES - 1) / LANES, [&](int i) {
      const auto wanted = lane_numbers() + unsigned(i * LANES) < unsigned(count);
      for (Bits& row = bits(rows + i * LANES); any((row >= n) & wanted);) {
        Bits next[] = {row};
        permute_grid(next);
        row = row >= n ? next[0] : row;
      }
    });
  }

 private:
  static constexpr int ROUNDS = 4;
  unsigned n, height, low_bits = 0;
  unsigned long long keys[ROUNDS];

  static INLINE Bits hash16(Bits value, unsigned key) {
    value = (value + key) * 0x9e3779b1u;
    return ((value ^ (value >> 15)) * 0x85ebca6bu) >> 16;
  }

  template <int COUNT>
  INLINE void permute_grid(Bits (&cells)[COUNT]) const {
    const unsigned mask = (1u << low_bits) - 1;
    Bits low[COUNT], high[COUNT];
    UNROLLED_FOR (int c = 0; c < COUNT; ++c)
      low[c] = cells[c] & mask, high[c] = cells[c] >> low_bits;
    // A round on a small grid has few outcomes, so such a grid needs more of them.
    for (unsigned pass = n < 256 ? 4 : 1; pass > 0; --pass) {
      UNROLLED_FOR (int round = 0; round < ROUNDS; ++round) {
        UNROLLED_FOR (int c = 0; c < COUNT; ++c) {
          high[c] += (hash16(low[c] + (pass << 16), unsigned(keys[round])) * height) >> 16;
          const Bits lowered = high[c] - height;  // which wraps around if it was below
          high[c] = lowered < high[c] ? lowered : high[c];
        }
        UNROLLED_FOR (int c = 0; c < COUNT; ++c)
          low[c] = (low[c] + hash16(high[c] + (pass << 16), unsigned(keys[round] >> 32))) & mask;
      }
    }
    UNROLLED_FOR (int c = 0; c < COUNT; ++c) cells[c] = (high[c] << low_bits) | low[c];
  }
};

}  // namespace
}  // namespace relusieve
