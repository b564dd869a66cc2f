// Who does the loops of csrc/core: on a CPU, one thread, a pack at a time. See also cuda/team.h.
#pragma once

#include "core/job.h"
#include "pack.h"
#include "upcoming.h"

namespace relusieve {
namespace {

constexpr int GRAIN = LANES;       // `each_pack` rounds its count up to a multiple of this
constexpr int INTERLEAVED = 4;     // packs whose long chains of operations are interleaved
constexpr int HELD_WEIGHTS = 0;    // in registers, through a projection
constexpr bool SLOW_ROOTS = true;  // so it pays to keep a metric that is needed again

INLINE float sum_of_lanes(Pack a) { return sum_each<1>(&a)[0]; }
INLINE int passed_rows(int rows) { return rows; }
INLINE bool leader() { return true; }
INLINE void sync() {}
INLINE bool sync_any(bool holds) { return holds; }
INLINE void clear(float* at, int count) { __builtin_memset(at, 0, sizeof(float) * count); }

template <class Visit>
INLINE void each(int count, Visit visit) {
  for (int i = 0; i < count; ++i) visit(i);
}

// For a body so short that the loop's own branch would be a large part of it.
template <class Visit>
INLINE void each_row(int count, Visit visit) {
#pragma GCC unroll 4
  for (int i = 0; i < count; ++i) visit(i);
}

// Along a few columns, a loop would cost more to start and end than to run.
template <class Visit>
INLINE void each(int rows, int columns, Visit visit) {
  if (columns <= 6)
    return each(columns, [&](int column) { each_row(rows, [&](int row) { visit(row, column); }); });
  for (int row = 0; row < rows; ++row)
    for (int column = 0; column < columns; ++column) visit(row, column);
}

template <class Visit>
INLINE void each_pack(int count, Visit visit) {
  for (int i = 0; i < count; i += LANES) visit(i);
}

// A row of `from` lies together, and goes in pieces of WIDTH floats. The last two may overlap.
template <int WIDTH = LANES, class From>
INLINE void copy_matrix(int rows, int columns, From from, float* to, long long pitch) {
  if constexpr (WIDTH > 1) {
    if (columns < WIDTH) return copy_matrix<WIDTH / 2>(rows, columns, from, to, pitch);
  }
  typedef float Piece __attribute__((vector_size(4 * WIDTH), aligned(4)));
  const auto copy = [&](int row, int column) {
    *reinterpret_cast<Piece*>(to + row * pitch + column) =
        *reinterpret_cast<const Piece*>(&from(row, 0) + column);
  };
  const int last = columns - WIDTH;
  if (last == 0) return each_row(rows, [&](int row) { copy(row, 0); });
  each(rows, [&](int row) {
    copy(row, 0);
    for (int column = WIDTH; WIDTH == LANES && column < last; column += WIDTH) copy(row, column);
    copy(row, last);
  });
}

// The first i of begin, ..., end - 1 for which holds(i), or else end.
template <class Holds>
INLINE int find_first(int begin, int end, Holds holds) {
  while (begin < end && !holds(begin)) ++begin;
  return begin;
}

// A sink takes a gradient of one pack.
using Grain = Pack;
template <class Gradient>
INLINE Pack fetch(const float* at) {
  return pack(at);
}
INLINE void put(float* at, Pack value) { pack(at) = value; }

template <class Visit, class... Packs>
INLINE void each_part(Visit visit, Packs&&... packs) {
  visit(packs...);
}

// One thread takes every loop.
struct Rota {
  template <class Visit>
  INLINE void each_grain(int count, Visit visit) {
    each_pack(count, visit);
  }
};

// A crew projects a unit. In a hidden layer each lane is a unit of its own.
struct HiddenCrew {
  static INLINE int size() { return 1; }
  static INLINE int member() { return 0; }
  static INLINE void sync() {}
  static INLINE bool any(Mask holds) { return relusieve::any(holds); }
  static INLINE Pack sum(Pack a) { return a; }
  static INLINE Pack largest(Pack a) { return a; }

  template <class Visit>
  static INLINE void each_unit(Rota&, int count, Visit visit) {
    each_pack(count, [&](int slot) { visit(slot, true); });
  }
};

// The output unit's weights lie along the lanes.
struct OutputCrew : HiddenCrew {
  static INLINE Pack sum(Pack a) { return sum_each<1>(&a); }
  static INLINE Pack largest(Pack a) {
    float top = a[0];
    for (int lane = 1; lane < LANES; ++lane) top = a[lane] > top ? a[lane] : top;
    return splat(top);
  }

  template <class Visit>
  static INLINE void each_unit(Rota&, int count, Visit visit) {
    each(count, [&](int k) { visit(k, true); });
  }
};

struct AnyKind {
  using Crew = HiddenCrew;
};

// Calls visit(l, layer, its kind) for each hidden layer in turn.
template <class Visit>
INLINE void each_layer(const Model& model, Visit visit) {
  for (int l = 0; l < model.layout.depth; ++l) visit(l, Layer(model.layers[l]), AnyKind{});
}

}  // namespace
}  // namespace relusieve
