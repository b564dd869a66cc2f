// The rows of x that the next slice will gather, on their way into the cache.
#pragma once

#include "core/job.h"
#include "pack.h"

namespace relusieve {
namespace {

// A core waits for only some twenty lines at once, and stalls if it is asked for more. So they are
// asked for a few at a time, between the tiles of the first layer's update.
class Upcoming {
 public:
  INLINE Upcoming() = default;
  INLINE Upcoming(const Model& model, const float* sample, const int* rows, int count)
      : x(sample), next(rows), inputs(model.layers[0].inputs) {
    end = 1ll * model.n * inputs < CACHED_FLOATS ? rows : rows + count;
  }
  INLINE ~Upcoming() { prefetch_all(); }

  INLINE void prefetch_all() {
    if (next < end) prefetch(1 << 30);
  }
  INLINE void prefetch_some() {
    if (next < end) prefetch(24);
  }

 private:
  NOT_INLINE void prefetch(int lines) {
    for (; lines > 0 && next < end; --lines) {
      const bool last = column >= inputs - 1;  // a row may start mid-line
      __builtin_prefetch(x + *next * inputs + (last ? inputs - 1 : column));
      asm volatile("");  // or GCC deletes a loop that only prefetches
      column = last ? 0 : column + LINE;
      next += last;
    }
  }

  static constexpr int LINE = 16;
  static constexpr int CACHED_FLOATS = 1 << 15;  // a sample that is shorter needs no prefetching
  const float* x = nullptr;
  const int *next = nullptr, *end = nullptr;
  long long inputs = 0, column = 0;
};

}  // namespace
}  // namespace relusieve
