// Runs the CUDA kernels' own source on the host, with a fiber for each thread.
//
// A warp runs alone from one block barrier to the next, and a lane alone between warp operations.
// Running them in the opposite order too exposes a missing barrier as a different result.
#include <math.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

namespace shim {

enum class Waits { nothing, warp, block, finished };
struct Fiber {
  ucontext_t context;
  Waits waits;
  unsigned given, received[32];
};
struct Index {
  unsigned x;
};

constexpr size_t STACK = 64 * 1024, SHARED = 256 * 1024;
std::vector<Fiber> fibers;
std::vector<char> stacks;
ucontext_t scheduler;
std::function<void()> kernel;

}  // namespace shim

shim::Index threadIdx, blockIdx, blockDim;
struct alignas(16) float4 {
  float x, y, z, w;
};
float4 chip_memory[shim::SHARED / sizeof(float4)];

static const unsigned* meet(shim::Waits who, unsigned value) {
  shim::Fiber& self = shim::fibers[threadIdx.x];
  self.waits = who, self.given = value;
  swapcontext(&self.context, &shim::scheduler);
  return self.received;
}

#define __global__
#define __shared__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
static unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
static float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
static float __fdividef(float a, float b) { return a / b; }
static int __syncthreads_or(int holds) { return *meet(shim::Waits::block, holds != 0); }
static void __syncthreads() { __syncthreads_or(0); }
static void __syncwarp() { meet(shim::Waits::warp, 0); }
static bool __any_sync(unsigned, bool holds) {
  const unsigned* votes = meet(shim::Waits::warp, holds);
  return std::count(votes, votes + 32, 1u) > 0;
}
static float __shfl_xor_sync(unsigned, float value, int mask) {
  return __uint_as_float(
      meet(shim::Waits::warp, __float_as_uint(value))[(threadIdx.x % 32) ^ mask]);
}

#include "program.cu"

namespace shim {

// Runs a warp up to its next block barrier. Fails if its lanes part ways at one of its operations.
bool run_warp(unsigned first, bool backwards) {
  Fiber* lanes = &fibers[first];
  while (true) {
    unsigned values[32];
    for (unsigned i = 0; i < 32; ++i) {
      const unsigned lane = backwards ? 31 - i : i;
      threadIdx.x = first + lane;
      swapcontext(&scheduler, &lanes[lane].context);
      values[lane] = lanes[lane].given;
    }
    for (int lane = 0; lane < 32; ++lane) {
      if (lanes[lane].waits != lanes[0].waits) return false;
      std::memcpy(lanes[lane].received, values, sizeof values);
    }
    if (lanes[0].waits != Waits::warp) return true;
  }
}

bool run_block(bool backwards) {
  fibers.assign(blockDim.x, {});
  stacks.resize(std::max(stacks.size(), blockDim.x * STACK));
  for (unsigned i = 0; i < blockDim.x; ++i) {
    getcontext(&fibers[i].context);
    fibers[i].context.uc_stack.ss_sp = &stacks[i * STACK];
    fibers[i].context.uc_stack.ss_size = STACK;
    makecontext(&fibers[i].context, [] { kernel(), meet(Waits::finished, 0); }, 0);
  }
  while (fibers[0].waits != Waits::finished) {
    for (unsigned i = 0; i < blockDim.x; i += 32)
      if (!run_warp(backwards ? blockDim.x - 32 - i : i, backwards)) return false;
    unsigned holds = 0;
    for (const Fiber& fiber : fibers) {
      if (fiber.waits != fibers[0].waits) return false;
      holds |= fiber.given;
    }
    for (Fiber& fiber : fibers) fiber.received[0] = holds;
  }
  return true;
}

}  // namespace shim

// Returns null, or what a card would not have allowed.
extern "C" const char* launch(bool train, const void* job, size_t job_size, float* states,
                              const int* counts, unsigned blocks, unsigned threads,
                              size_t shared_bytes, bool backwards) {
  using namespace relusieve;
  if (job_size != (train ? sizeof(Training) : sizeof(Evaluation)))
    return "the job has the wrong size";
  if (threads % 32 || threads > cuda::MOST_THREADS) return "the block is beyond its launch bounds";
  shim::kernel = [&] {
    train ? train_networks(*static_cast<const Training*>(job), states, counts[0])
          : evaluate_networks(*static_cast<const Evaluation*>(job), states, counts[0], counts[1],
                              counts[2]);
  };
  blockDim.x = threads;
  auto* const shared = reinterpret_cast<unsigned char*>(chip_memory);
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    std::memset(shared, 0xff, shim::SHARED);  // NaNs
    if (!shim::run_block(backwards)) return "threads parted ways at a barrier or a shuffle";
    if (size_t(std::count(shared + shared_bytes, shared + shim::SHARED, 0xff)) !=
        shim::SHARED - shared_bytes)
      return "a thread wrote beyond the block's shared memory";
  }
  return nullptr;
}
