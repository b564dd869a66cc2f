// One thread block per network. NVRTC compiles this with the launch plan's TILE_ROWS and ON_CHIP.
#include "core/evaluate.h"
#include "core/trainer.h"
#include "residence.h"

// It saves each thread a copy of the job, but cards before Volta lack it.
#if __CUDA_ARCH__ >= 700
#define GRID_CONSTANT __grid_constant__
#else
#define GRID_CONSTANT
#endif

extern __shared__ float4 chip_memory[];

namespace relusieve {
namespace {

constexpr auto RESIDENCE = cuda::Residence(ON_CHIP);

INLINE float* on_chip() { return reinterpret_cast<float*>(chip_memory); }

INLINE float* block_state(const Layout& layout, float* states) {
  return states + 1ll * blockIdx.x * (layout.scratch + layout.planes * layout.plane);
}

// The head of a state is in shared memory, at the same offsets as in its global copy.
INLINE Network resident(const Model& model, float* state) {
  const auto home = [&](cuda::Residence part) { return RESIDENCE >= part ? on_chip() : state; };
  return {model, home(cuda::Residence::scratch),
          home(cuda::Residence::weights) + model.layout.scratch,
          home(cuda::Residence::moments) + model.layout.scratch + model.layout.plane};
}

INLINE void copy_resident(const Layout& layout, const float* from, float* to) {
  each(cuda::resident_floats(layout, RESIDENCE) / 4,
       [&](int i) { put(to + 4 * i, fetch<Quad>(from + 4 * i)); });
  sync();
}

}  // namespace

// Advances network blockIdx.x by at most `slices` slices.
extern "C" __global__ void __launch_bounds__(cuda::MOST_THREADS, 1)
    train_networks(const GRID_CONSTANT Training job, float* states, int slices) {
  float* state = block_state(job.model.layout, states);
  const double* progress = entry(job.progress, blockIdx.x);
  if (*progress == 1) return;
  if (*progress > 0) copy_resident(job.model.layout, state, on_chip());
  Trainer(job, blockIdx.x, resident(job.model, state)).advance(slices);
  if (*progress < 1) copy_resident(job.model.layout, on_chip(), state);
}

// Each network has `pieces` blocks. They take `rows` of its rows each, from row `first` on.
extern "C" __global__ void __launch_bounds__(cuda::MOST_THREADS, 1)
    evaluate_networks(const GRID_CONSTANT Evaluation job, float* states, int first, int pieces,
                      int rows) {
  const int begin = first + blockIdx.x % pieces * rows;
  const int end = job.model.n - begin < rows ? job.model.n : begin + rows;
  evaluate(job, blockIdx.x / pieces, resident(job.model, block_state(job.model.layout, states)),
           begin, end);
}

}  // namespace relusieve
