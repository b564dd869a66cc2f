// The CPU kernels as their callers see them: one table per instruction set.
#pragma once

#include "core/job.h"

namespace relusieve::cpu {

constexpr int ALIGNMENT = 16;  // floats: a cache line, and the widest pack
constexpr int PANEL = 64;      // the most columns in a register tile
constexpr int SLICE = 64;
constexpr int SWEPT_PACKS = 6;  // the widest panel in a sweep

// How bundles are laid out. Their state follows that of a network alone.
struct Bundling {
  Layout layout;
  const Layer* layers;
  int fewest;  // networks for which a bundle pays; 0 if it never does
};

struct Kernels {
  const char* name;
  int lanes;
  // Trains networks first, ..., last - 1 in turn in one state, until it has passed `slices` slices.
  void (*train)(const Training& job, long long first, long long last, float* state, int slices,
                const Bundling& bundling);
  // Evaluates them at rows begin, ..., end - 1.
  void (*evaluate)(const Evaluation& job, long long first, long long last, float* state, int begin,
                   int end);
};

extern const Kernels x86_64_v2, x86_64_v3, x86_64_v4, neon;

}  // namespace relusieve::cpu
