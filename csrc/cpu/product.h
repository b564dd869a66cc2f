// A matrix product in register tiles, each handed to a `finish(row, column, pack)` as it is done.
#pragma once

#include "kernels.h"
#include "pack.h"

namespace relusieve {
namespace {

using Index = long long;
template <int N>
using Constant = std::integral_constant<int, N>;

constexpr int ACCUMULATORS = REGISTERS * 3 / 4;
constexpr int MOST_PACKS = REGISTERS == 32 ? 4 : 3;  // across a tile
static_assert(MOST_PACKS * LANES <= cpu::PANEL);

// c(row, column) = the sum over k < depth of a(row, k) b(k, column). b is read in packs, along
// rows.
template <bool A_TRANSPOSED>
struct Factors {
  const float* a;
  Index a_stride;
  const float* b;
  Index b_stride;
  int depth;

  INLINE float left(Index row, Index k) const {
    return A_TRANSPOSED ? a[k * a_stride + row] : a[row * a_stride + k];
  }
};

// A small tile splits its sum over CHAINS accumulators, or it would wait on each multiply-add.
template <int ROWS, int PACKS, int CHAINS, class Operands, class Finish>
INLINE void tile(const Operands& factors, Index row, Index column, const Finish& finish) {
  Pack sums[CHAINS][ROWS][PACKS] = {};
  const auto add_term = [&](int chain, Index k) __attribute__((always_inline)) {
    Pack b[PACKS];
    UNROLLED_FOR (int j = 0; j < PACKS; ++j)
      b[j] = held(factors.b + k * factors.b_stride + j * LANES);
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
        sums[chain][r][j] += factors.left(row + r, k) * b[j];
      }
    }
  };
  Index k = 0;
  for (; k + CHAINS <= factors.depth; k += CHAINS) {
    UNROLLED_FOR (int chain = 0; chain < CHAINS; ++chain) add_term(chain, k + chain);
  }
  for (; CHAINS > 1 && k < factors.depth; ++k) add_term(0, k);
  UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
    UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
      UNROLLED_FOR (int chain = 1; chain < CHAINS; ++chain) sums[0][r][j] += sums[chain][r][j];
      finish(row + r, column + j * LANES, sums[0][r][j]);
    }
  }
}

// All rows of one panel of columns, whose first is at factors.b. The arguments are copies, so that
// the compiler knows that no store changes them.
template <int PACKS, class Operands, class Finish>
__attribute__((noinline)) void panel(const Operands factors, int rows, Index column,
                                     const Finish finish) {
  Index row = 0;
  if constexpr (8 * PACKS <= ACCUMULATORS) {
    for (; row + 8 <= rows; row += 8) tile<8, PACKS, 1>(factors, row, column, finish);
  }
  for (; row + 4 <= rows; row += 4) tile<4, PACKS, 1>(factors, row, column, finish);
  for (; row + 2 <= rows; row += 2) tile<2, PACKS, 1>(factors, row, column, finish);
  if (row < rows) tile<1, PACKS, 1>(factors, row, column, finish);
}

// Calls visit(Constant<count>), for 1 <= count <= MOST.
template <int MOST, class Visit>
INLINE void with_constant(int count, Visit visit) {
  if constexpr (MOST > 1) {
    if (count < MOST) return with_constant<MOST - 1>(count, visit);
  }
  visit(Constant<MOST>{});
}

// Calls visit(column, Constant<packs>) on panels that cover the columns. None is left very narrow.
template <int WIDEST = MOST_PACKS, class Visit>
INLINE void each_panel(int columns, Visit visit) {
  for (int done = 0, left = (columns + LANES - 1) / LANES; left > 0;) {
    const int packs = left <= WIDEST ? left : left < 2 * WIDEST ? (left + 1) / 2 : WIDEST;
    with_constant<WIDEST>(packs, [&](auto width) { visit(done * LANES, width); });
    done += packs, left -= packs;
  }
}

template <bool A_TRANSPOSED, class Finish>
INLINE void product(const Factors<A_TRANSPOSED>& factors, int rows, int columns,
                    const Finish& finish) {
  each_panel(columns, [&](int column, auto packs) {
    Factors<A_TRANSPOSED> part = factors;
    part.b += column;
    panel<packs.value>(part, rows, column, finish);
  });
}

// For a few rows, where the limit is reading b: wide tiles, and enough chains to keep busy.
template <int ROWS, class Finish>
__attribute__((noinline)) void short_product(const Factors<false> factors, int columns,
                                             const Finish finish) {
  constexpr int WIDEST = ACCUMULATORS / (ROWS < 4 ? 4 : ROWS);
  each_panel<WIDEST>(columns, [&](int column, auto packs) {
    constexpr int SIZE = ROWS * packs.value;
    Factors<false> part = factors;
    part.b += column;
    tile<ROWS, packs.value, SIZE <= 2 ? 4 : SIZE <= 6 ? 2 : 1>(part, 0, column, finish);
  });
}

}  // namespace
}  // namespace relusieve
