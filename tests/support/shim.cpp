// Runs the CUDA kernels' own source on the host, with a fiber for each thread.
//
// A warp runs alone from one block barrier to the next, and a lane alone between warp operations.
// Running them in the opposite order too exposes a missing barrier as a different result.
#include <math.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "program.h"

namespace shim {

enum class Waits { nothing, warp, block, finished };
struct Fiber {
  ucontext_t start;
  jmp_buf resumption;  // far quicker than a context, which saves the mask of signals too
  bool started;
  Waits waits;
  unsigned given[6];
};
struct Index {
  unsigned x;
};

constexpr size_t STACK = 64 * 1024, SHARED = 256 * 1024;
std::vector<Fiber> fibers;
std::vector<char> stacks;
jmp_buf scheduler;
unsigned received[32][6];  // what the running warp's lanes gave at their last meeting
bool any_holds;
std::function<void()> kernel;

}  // namespace shim

shim::Index threadIdx, blockIdx, blockDim;
struct alignas(16) float4 {
  float x, y, z, w;
};
float4 chip_memory[shim::SHARED / sizeof(float4)];

static void meet(shim::Waits who, std::initializer_list<unsigned> values = {0}) {
  shim::Fiber& self = shim::fibers[threadIdx.x];
  self.waits = who;
  std::copy(values.begin(), values.end(), self.given);
  if (!_setjmp(self.resumption)) _longjmp(shim::scheduler, 1);
}

#define __global__
#define __shared__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __builtin_assume(holds)
static unsigned __float_as_uint(float a) { return __builtin_bit_cast(unsigned, a); }
static float __uint_as_float(unsigned a) { return __builtin_bit_cast(float, a); }
static float __fdividef(float a, float b) { return a / b; }
static int __ffs(unsigned a) { return __builtin_ffs(a); }
static int __syncthreads_or(int holds) {
  meet(shim::Waits::block, {holds != 0});
  return shim::any_holds;
}
static void __syncthreads() { __syncthreads_or(0); }
static void __syncwarp() { meet(shim::Waits::warp); }
static unsigned __ballot_sync(unsigned, bool holds) {
  meet(shim::Waits::warp, {holds});
  unsigned votes = 0;
  for (int lane = 0; lane < 32; ++lane) votes |= shim::received[lane][0] << lane;
  return votes;
}
static bool __any_sync(unsigned all, bool holds) { return __ballot_sync(all, holds); }
static float __shfl_xor_sync(unsigned, float value, int mask) {
  meet(shim::Waits::warp, {__float_as_uint(value)});
  return __uint_as_float(shim::received[(threadIdx.x % 32) ^ mask][0]);
}

// Like a tensor core, it reads 11 bits of each factor, and rounds its sum towards 0 (Fasi, Higham,
// Mikaitis and Pranesh 2021, "Numerical behavior of NVIDIA tensor cores").
static void mma_m16n8k8(float (&c)[4], const float (&a)[4], const float (&b)[2]) {
  const auto tf32 = [](float value) { return __float_as_uint(value) & 0xffffe000u; };
  meet(shim::Waits::warp, {tf32(a[0]), tf32(a[1]), tf32(a[2]), tf32(a[3]), tf32(b[0]), tf32(b[1])});
  const int group = threadIdx.x % 32 / 4, member = threadIdx.x % 4;
  for (int i = 0; i < 4; ++i) {
    const int column = 2 * member + i % 2;
    double sum = c[i];
    for (int k = 0; k < 8; ++k) {
      sum += double(__uint_as_float(shim::received[4 * group + k % 4][i / 2 + k / 4 * 2])) *
             __uint_as_float(shim::received[4 * column + k % 4][4 + k / 4]);
    }
    c[i] = float(sum);
    if (fabs(c[i]) > fabs(sum) && isfinite(c[i])) c[i] = nextafterf(c[i], 0);
  }
}

#ifndef PROGRAM_IS_COMPILED
namespace relusieve {
cuda::Program PROGRAM;
}
#endif
#include "program.cu"

namespace shim {

__attribute__((noinline)) void resume(Fiber& fiber) {
  if (_setjmp(scheduler)) return;
  if (fiber.started) _longjmp(fiber.resumption, 1);
  fiber.started = true;
  setcontext(&fiber.start);
}

// Runs a warp up to its next block barrier. Fails if its lanes part ways at one of its operations.
bool run_warp(unsigned first, bool backwards) {
  Fiber* lanes = &fibers[first];
  while (true) {
    for (unsigned i = 0; i < 32; ++i) {
      threadIdx.x = first + (backwards ? 31 - i : i);
      resume(fibers[threadIdx.x]);
    }
    for (int lane = 0; lane < 32; ++lane) {
      if (lanes[lane].waits != lanes[0].waits) return false;
      std::memcpy(received[lane], lanes[lane].given, sizeof received[lane]);
    }
    if (lanes[0].waits != Waits::warp) return true;
  }
}

bool run_block(bool backwards) {
  fibers.assign(blockDim.x, {});
  stacks.resize(std::max(stacks.size(), blockDim.x * STACK));
  for (unsigned i = 0; i < blockDim.x; ++i) {
    getcontext(&fibers[i].start);
    fibers[i].start.uc_stack.ss_sp = &stacks[i * STACK];
    fibers[i].start.uc_stack.ss_size = STACK;
    makecontext(&fibers[i].start, [] { kernel(), meet(Waits::finished); }, 0);
  }
  while (fibers[0].waits != Waits::finished) {
    for (unsigned i = 0; i < blockDim.x; i += 32)
      if (!run_warp(backwards ? blockDim.x - 32 - i : i, backwards)) return false;
    any_holds = false;
    for (const Fiber& fiber : fibers) {
      if (fiber.waits != fibers[0].waits) return false;
      any_holds |= fiber.given[0];
    }
  }
  return true;
}

}  // namespace shim

// Returns null, or what a card would not have allowed.
extern "C" const char* launch(bool train, const void* job, size_t job_size, float* states,
                              const int* program, const int* counts, unsigned blocks,
                              unsigned threads, size_t shared_bytes, bool backwards) {
  using namespace relusieve;
  if (job_size != (train ? sizeof(Training) : sizeof(Evaluation)))
    return "the job has the wrong size";
#ifndef PROGRAM_IS_COMPILED
  std::memcpy(&PROGRAM, program, sizeof PROGRAM);
#endif
  if (int(threads) != PROGRAM.threads) return "the block is not its program's";
  shim::kernel = [&] {
#if TRAINS
    if (train) train_networks(*static_cast<const Training*>(job), states, counts[0]);
#endif
#if EVALUATES
    if (!train)
      evaluate_networks(*static_cast<const Evaluation*>(job), states, counts[0], counts[1],
                        counts[2]);
#endif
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
