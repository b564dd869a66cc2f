// A thread block's loops and barriers.
#pragma once

#include "pack.h"

namespace relusieve {
namespace {

INLINE int threads() { return PROGRAM.threads; }  // a power of two, and at least a warp
INLINE int thread() {
  __builtin_assume(threadIdx.x < threads());
  return threadIdx.x;
}
INLINE bool leader() { return thread() == 0; }
INLINE void sync() { __syncthreads(); }
INLINE bool sync_any(bool holds) { return __syncthreads_or(holds); }

INLINE void prefetch([[maybe_unused]] const float* at) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.global.L1 [%0];" : : "l"(__cvta_generic_to_global(at)));
#endif
}

template <class Visit>
INLINE void each(int count, Visit visit) {
#pragma unroll 1
  for (int i = thread(); i < count; i += threads()) visit(i);
}

template <class Visit>
INLINE void each(int rows, int columns, Visit visit) {
  each(rows * columns,
       [&](unsigned i) { visit(int(i / unsigned(columns)), int(i % unsigned(columns))); });
}

// A thread asks for several values before it waits for any.
template <class From>
INLINE void copy_matrix(int rows, int columns, From from, float* to, int pitch) {
  constexpr int TOGETHER = 8;
  const unsigned count = rows * columns, width = columns;
#pragma unroll 1
  for (unsigned first = thread(); first < count; first += TOGETHER * threads()) {
    float values[TOGETHER];
    UNROLLED_FOR (int k = 0; k < TOGETHER; ++k) {
      const unsigned i = first + k * threads();
      if (k * threads() < count && i < count) values[k] = from(i / width, i % width);
    }
    UNROLLED_FOR (int k = 0; k < TOGETHER; ++k) {
      const unsigned i = first + k * threads();
      if (k * threads() < count && i < count) to[i / width * pitch + i % width] = values[k];
    }
  }
}

// The first i of begin, ..., end - 1 for which holds(i), or else end. Each warp looks for itself.
template <class Holds>
INLINE int find_first(int begin, int end, Holds holds) {
  for (; begin < end; begin += WARP) {
    const int i = begin + thread() % WARP;
    if (const unsigned found = __ballot_sync(WHOLE_WARP, i < end && holds(i)))
      return begin + __ffs(found) - 1;
  }
  return end;
}

template <class Visit>
INLINE void each_pack(int count, Visit visit) {
  each(4 * quads(count), visit);
}

INLINE void clear(float* at, int count) {
  each(count / 4, [&](int i) { put(at + 4 * i, Quad{}); });
}

INLINE int whole_warps(int count) { return (count + WARP - 1) & -WARP; }

// A warp takes its turn whole, so `visit` may get up to 31 indices beyond the count. Where `most`
// shows that one turn is enough, what follows from the index is worked out once for all steps.
template <class Visit>
INLINE void each_in_warps(int count, int most, Visit visit) {
#pragma unroll 1
  for (int i = thread(); i < whole_warps(count); i += threads()) {
    visit(i);
    if (most <= threads()) break;
  }
}

// Deals out loops that no barrier separates, each to the warps after the last one's.
class Rota {
  int first = 0;

 public:
  template <class Visit>
  INLINE void each_in_warps(int count, Visit visit) {
    const int whole = whole_warps(count);
#pragma unroll 1
    for (int i = (thread() - first) & (threads() - 1); i < whole; i += threads()) visit(i);
    first += whole;
  }

  template <class Visit>
  INLINE void each_grain(int count, Visit visit) {
    each_in_warps(quads(count), [&](int i) {
      if (i < quads(count)) visit(4 * i);
    });
  }
};

}  // namespace
}  // namespace relusieve
