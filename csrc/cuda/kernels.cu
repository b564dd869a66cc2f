// One thread block per network. relusieve/training/cuda/programs.py writes the macros.
//
// A program that trains is compiled for one job's shape, activation, kind of bound and tape. One
// that evaluates serves many, and reads those from its job, as the CPU does.
#include "program.h"

#ifdef PROGRAM_WORDS
namespace relusieve {
constexpr cuda::Program PROGRAM = {PROGRAM_WORDS};
}
#endif

#include "core/evaluate.h"
#include "core/trainer.h"

extern __shared__ float4 chip_memory[];

namespace relusieve {
namespace {

#ifdef LAYERS
constexpr Layer COMPILED_LAYERS[] = {LAYERS};
#endif

// Overwrites fields with the values that they have already, so that the compiler knows them.
INLINE void make_known([[maybe_unused]] Training& job) {
#ifdef LAYERS
  job.model.layout = {LAYOUT};
  job.model.layers = COMPILED_LAYERS;
  job.bound.covers_bias = COVERS_BIAS;
#endif
}

INLINE float* on_chip() { return reinterpret_cast<float*>(chip_memory); }

INLINE float* block_state(const Layout& layout, float* states) {
  return states + 1ll * blockIdx.x * (layout.scratch + layout.planes * layout.plane);
}

// The head of a state is in shared memory, at the same offsets as in its global copy.
INLINE Network resident(const Model& model, float* state) {
  const auto home = [&](int part) { return PROGRAM.residence >= part ? on_chip() : state; };
  return {model, home(cuda::SCRATCH), home(cuda::WEIGHTS) + model.layout.scratch,
          home(cuda::MOMENTS) + model.layout.scratch + model.layout.plane};
}

INLINE void copy_resident(const Layout& layout, const float* from, float* to) {
  each(cuda::resident_floats(layout, PROGRAM.residence) / 4,
       [&](int i) { put(to + 4 * i, fetch<Quad>(from + 4 * i)); });
  sync();
}

}  // namespace

#if TRAINS
// Advances network blockIdx.x by at most `slices` slices.
extern "C" __global__ void __launch_bounds__(PROGRAM.threads, cuda::MOST_THREADS / PROGRAM.threads)
    train_networks(const Training given, float* states, int slices) {
  Training job = given;  // an argument that is written to may be kept in memory, as for sm_120
  make_known(job);
  float* state = block_state(job.model.layout, states);
  const double* progress = entry(job.progress, blockIdx.x);
  if (*progress == 1) return;
  if (*progress > 0) copy_resident(job.model.layout, state, on_chip());
  Trainer<Network>(job, blockIdx.x, resident(job.model, state)).advance(slices);
  if (*progress < 1) copy_resident(job.model.layout, on_chip(), state);
}
#endif

#if EVALUATES
// Each network has `pieces` blocks. They take `rows` of its rows each, from row `first` on.
extern "C" __global__ void __launch_bounds__(PROGRAM.threads, cuda::MOST_THREADS / PROGRAM.threads)
    evaluate_networks(Evaluation job, float* states, int first, int pieces, int rows) {
  const int begin = first + blockIdx.x % pieces * rows;
  evaluate(job, blockIdx.x / pieces, resident(job.model, block_state(job.model.layout, states)),
           begin, begin + rows);
}
#endif

}  // namespace relusieve
