// A matrix product in register tiles, each handed to a `finish` as it is done.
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

// Calls visit(Constant<count>), for 1 <= count <= MOST.
template <int MOST, class Visit>
INLINE void with_constant(int count, Visit visit) {
  if constexpr (MOST > 1) {
    if (count < MOST) return with_constant<MOST - 1>(count, visit);
  }
  visit(Constant<MOST>{});
}

// Calls visit(first, Constant<size>) on shares of `count`, of up to MOST. None is left very small.
template <int MOST, class Visit>
INLINE void each_share(int count, Visit visit) {
  for (int done = 0; done < count;) {
    const int left = count - done, size = left <= MOST      ? left
                                          : left < 2 * MOST ? (left + 1) / 2
                                                            : MOST;
    with_constant<MOST>(size, [&](auto constant) ALWAYS_INLINE { visit(done, constant); });
    done += size;
  }
}

// Calls visit(column, Constant<packs>) on panels that cover the columns.
template <int WIDEST = MOST_PACKS, class Visit>
INLINE void each_panel(int columns, Visit visit) {
  each_share<WIDEST>((columns + LANES - 1) / LANES,
                     [&](int first, auto packs) ALWAYS_INLINE { visit(first * LANES, packs); });
}

// c(row, column) = the sum over k < depth of a(row, k) b(k, column). b is read in packs, along
// rows.
template <bool A_TRANSPOSED>
struct Factors {
  static constexpr int MOST_ROWS = A_TRANSPOSED ? 12 : 8;  // or each needs a register's pointer
  const float* a;
  Index a_stride;
  const float* b;
  Index b_stride;
  int depth;

  INLINE Pack left(Index row, Index k) const {
    return splat(A_TRANSPOSED ? a[k * a_stride + row] : a[row * a_stride + k]);
  }
  INLINE Pack right(Index k, Index column) const { return held(b + k * b_stride + column); }
};

template <int ROWS, int PACKS>
struct Tile {
  Index row, column;
  Pack sums[ROWS][PACKS];

  // Calls visit(column, rows) for each pack across, and rows(inner) calls inner(sum) down it.
  template <class Visit>
  INLINE void each_column(Visit visit) {
    UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
      visit(column + j * LANES, [&](auto inner) ALWAYS_INLINE {
        UNROLLED_FOR (int r = 0; r < ROWS; ++r) inner(sums[r][j]);
      });
    }
  }

  // Calls visit(row, column, sum).
  template <class Visit>
  INLINE void each_sum(Visit visit) {
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      UNROLLED_FOR (int j = 0; j < PACKS; ++j) visit(row + r, column + j * LANES, sums[r][j]);
    }
  }

  template <class Operands>
  INLINE void add_term(const Operands& factors, Index k) {
    Pack b[PACKS];
    UNROLLED_FOR (int j = 0; j < PACKS; ++j) b[j] = factors.right(k, column + j * LANES);
    UNROLLED_FOR (int r = 0; r < ROWS; ++r) {
      const Pack a = factors.left(row + r, k);
      UNROLLED_FOR (int j = 0; j < PACKS; ++j) sums[r][j] = multiply_add(a, b[j], sums[r][j]);
    }
  }
};

// A `Finish` also says what each sum starts from.
struct FromZero {
  INLINE Pack start(Index, Index) const { return Pack{}; }
};

// Adds the terms in order. With CHAINS, it adds up so many sums, which do not wait on each other.
template <int ROWS, int PACKS, int CHAINS = 1, class Operands, class Finish>
INLINE void multiply_tile(const Operands& factors, Index row, Index column, const Finish& finish) {
  Tile<ROWS, PACKS> tile{row, column, {}};
  tile.each_sum([&](Index r, Index c, Pack& sum) ALWAYS_INLINE { sum = finish.start(r, c); });
  Index k = 0;
  if constexpr (CHAINS > 1) {
    Tile<ROWS, PACKS> chains[CHAINS];
    UNROLLED_FOR (int i = 0; i < CHAINS; ++i) chains[i] = {row, column, {}};
    for (; k + CHAINS <= factors.depth; k += CHAINS) {
      UNROLLED_FOR (int i = 0; i < CHAINS; ++i) chains[i].add_term(factors, k + i);
    }
    UNROLLED_FOR (int i = 0; i < CHAINS * ROWS * PACKS; ++i) {
      const int r = i / PACKS % ROWS, j = i % PACKS;
      tile.sums[r][j] += chains[i / (ROWS * PACKS)].sums[r][j];
    }
  }
  for (; k < factors.depth; ++k) tile.add_term(factors, k);
  finish(tile);
}

// All rows of one panel of columns. The arguments are copied, so that
// the compiler knows that no store changes them.
template <int PACKS, class Operands, class Finish>
NOT_INLINE void multiply_panel(const Operands& operands, int rows, Index column,
                               const Finish& finishing) {
  constexpr int FITTING = ACCUMULATORS / PACKS;
  constexpr int MOST = FITTING < Operands::MOST_ROWS ? FITTING : Operands::MOST_ROWS;
  const Operands factors = operands;
  const Finish finish = finishing;
  each_share<MOST>(rows, [&](int row, auto count) ALWAYS_INLINE {
    multiply_tile<count.value, PACKS>(factors, row, column, finish);
  });
}

template <bool A_TRANSPOSED, class Finish>
INLINE void multiply(const Factors<A_TRANSPOSED>& factors, int rows, int columns,
                     const Finish& finish) {
  each_panel(columns, [&](int column, auto packs) ALWAYS_INLINE {
    multiply_panel<packs.value>(factors, rows, column, finish);
  });
}

// For a few rows, where the limit is reading b: wide tiles, and enough chains to keep busy.
template <int ROWS, class Finish>
NOT_INLINE void multiply_few_rows(const Factors<false>& operands, int columns,
                                  const Finish& finishing) {
  constexpr int WIDEST = ACCUMULATORS / (ROWS < 4 ? 4 : ROWS);
  const Factors<false> factors = operands;
  const Finish finish = finishing;
  each_panel<WIDEST>(columns, [&](int column, auto packs) ALWAYS_INLINE {
    constexpr int SIZE = ROWS * packs.value;
    multiply_tile<ROWS, packs.value, SIZE <= 2 ? 4 : SIZE <= 4 ? 2 : 1>(factors, 0, column, finish);
  });
}

// It works in whole squares, so it reads and writes up to a pack beyond the rows and the columns.
INLINE void transpose_matrix(const float* from, Index from_stride, int rows, int columns, float* to,
                             Index to_stride) {
  for (Index row = 0; row < rows; row += LANES) {
    for (Index column = 0; column < columns; column += LANES) {
      Pack square[LANES];
      UNROLLED_FOR (int i = 0; i < LANES; ++i)
        square[i] = held(from + (row + i) * from_stride + column);
      transpose(square);
      UNROLLED_FOR (int i = 0; i < LANES; ++i)
        pack(to + (column + i) * to_stride + row) = square[i];
    }
  }
}

}  // namespace
}  // namespace relusieve
