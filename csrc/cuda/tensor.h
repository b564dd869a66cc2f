// Matrix products on tensor cores, as accurate as float32's to about a factor of four.
//
// A tensor core reads only the leading 11 bits of a float (TF32). With x = high + low, three
// products make up for that: high high + (low high + high low).
#pragma once

#include "team.h"

namespace relusieve {
namespace {

using cuda::STRIP;

// c += a b, for a of 16 x 8 and b of 8 x 8, in the lanes that PTX's manual gives them.
#ifdef __CUDA_ARCH__
INLINE void mma_m16n8k8(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(to_bits(a[0])), "r"(to_bits(a[1])), "r"(to_bits(a[2])), "r"(to_bits(a[3])),
        "r"(to_bits(b[0])), "r"(to_bits(b[1])));
#else
  __trap();  // no plan asks it of such a card
#endif
}
#endif

INLINE void multiply_fragments(float (&c)[2][4], const float (&a)[2][2], const float (&b)[2][2]) {
  mma_m16n8k8(c[0], {a[0][0], a[1][0], a[0][1], a[1][1]}, b[0]);
  mma_m16n8k8(c[1], {a[0][0], a[1][0], a[0][1], a[1][1]}, b[1]);
}

struct alignas(8) Pair {
  float part[2];
};

// A lane's share of a strip: two neighbouring lines, by two neighbouring terms of their sums.
struct Fragment {
  float high[2][2], low[2][2];
};

// A factor, whose lines are the product's rows if it is on the left, and else its columns. Either
// a line's terms are adjacent in memory, or a term's lines are.
template <bool ADJACENT_TERMS>
struct Strip {
  const float* data;
  int stride;

  // A lane beyond the factor's lines, which are whole quads, reads the last quad's again.
  INLINE Strip from_line(int line, int lines) const {
    line = line < lines ? line : lines - 4 + (line & 3);
    const int term = thread() % 4 * 2;
    return {data + (ADJACENT_TERMS ? line * stride + term : term * stride + line), stride};
  }

  INLINE Fragment read(int term, bool counts) const {
    const float* first = data + term * (ADJACENT_TERMS ? 1 : stride);
    const Pair pairs[2] = {fetch<Pair>(first), fetch<Pair>(first + stride)};
    // The remainder is 0. Given a constant, the compiler would see that a tensor core ignores the
    // other bits anyway, and spend a move on each value to bring it to the right register.
    const unsigned leading_bits = 0xffffe000u | blockDim.x % WARP;
    Fragment fragment;
    UNROLLED_FOR (int i = 0; i < 4; ++i) {
      const int line = i / 2, k = i % 2;
      const float value = !counts          ? 0.f
                          : ADJACENT_TERMS ? pairs[line].part[k]
                                           : pairs[k].part[line];
      fragment.high[line][k] = from_bits(to_bits(value) & leading_bits);
      fragment.low[line][k] = value - fragment.high[line][k];
    }
    return fragment;
  }
};

// A warp's tile of left x right: `strips` strips of rows by one of columns, from (row, 4 quad) on.
// Each lane ends with two rows of each strip, in one quad of columns.
template <cuda::Kind KIND, cuda::Product PRODUCT>
struct TensorTile {
  static constexpr int MOST_STRIPS = 2;
  int first_row, first_quad;
  Quad sums[2 * MOST_STRIPS];

  static INLINE int strips() { return tiling<KIND, PRODUCT>().rows / 2; }

  // Neighbouring groups of lanes take rows that are 4 apart, whose quads meet in no bank.
  INLINE int row(int r) const {
    const int group = thread() % WARP / 4;
    return first_row + r / 2 * STRIP + (group & 4) * 2 + (group & 1) * 4 + (group & 2) + r % 2;
  }
  INLINE int quad() const { return first_quad + thread() % 4; }

  // Over `depth` quads of terms. The factors have `rows` rows and `columns` quads. Each row starts
  // from `bias`.
  template <class Left, class Right>
  INLINE void multiply(const Left& left, int rows, const Right& right, int columns, int depth,
                       const Quad& bias) {
    Left lefts[MOST_STRIPS];
    UNROLLED_FOR (int s = 0; s < strips(); ++s) lefts[s] = left.from_line(row(2 * s), rows);
    const Right strip = right.from_line(4 * first_quad + thread() % WARP / 4 * 2, 4 * columns);
    float leading[MOST_STRIPS][2][4], trailing[MOST_STRIPS][2][4] = {};
    UNROLLED_FOR (int i = 0; i < 8 * strips(); ++i)
      leading[i / 8][i % 2][i / 2 % 4] = bias.part[i % 4];

    const auto add_terms = [&](int term, bool counts) {
      const Fragment b = strip.read(term, counts);
      UNROLLED_FOR (int s = 0; s < strips(); ++s) {
        const Fragment a = lefts[s].read(term, true);
        multiply_fragments(trailing[s], a.low, b.high);
        multiply_fragments(leading[s], a.high, b.high);
        multiply_fragments(trailing[s], a.high, b.low);
      }
    };
#pragma unroll(unrolling<KIND, PRODUCT>())
    for (int step = 0; step < depth >> 1; ++step) add_terms(8 * step, true);
    if (depth & 1) {
      const bool counts = thread() % 4 < 2;  // the other lanes would read beyond the last quad
      add_terms(4 * depth - (counts ? 4 : 8), counts);
    }

    // A product's column n of fragment j is the strip's line 2 n + j.
    UNROLLED_FOR (int r = 0; r < 2 * strips(); ++r) {
      UNROLLED_FOR (int c = 0; c < 4; ++c) {
        const int at = r % 2 * 2 + c / 2;
        sums[r].part[c] = leading[r / 2][c % 2][at] + trailing[r / 2][c % 2][at];
      }
    }
  }
};

}  // namespace
}  // namespace relusieve
