// Built once per instruction set, with KERNELS as that set's table and KERNELS_NAME as its name.
#include "kernels.h"

#include "bundle_layers.h"
#include "core/evaluate.h"
#include "core/trainer.h"

namespace relusieve {
namespace {

// Decaying moments turn denormal, which is slow. The caller gets its own mode back.
class FlushDenormals {
#if defined(__x86_64__)
  static constexpr unsigned long long FLUSH = 0x8040;
  static unsigned long long mode() { return _mm_getcsr(); }
  static void set(unsigned long long to) { _mm_setcsr(unsigned(to)); }
#else
  static constexpr unsigned long long FLUSH = 1 << 24;
  static unsigned long long mode() {
    unsigned long long now;
    asm volatile("mrs %0, fpcr" : "=r"(now));
    return now;
  }
  static void set(unsigned long long to) { asm volatile("msr fpcr, %0" : : "r"(to) : "memory"); }
#endif
  const unsigned long long before = mode();

 public:
  FlushDenormals() { set(before | FLUSH); }
  ~FlushDenormals() { set(before); }
};

Network in_memory(const Model& model, float* state) {
  float* weights = state + model.layout.scratch;
  return {model, state, weights, weights + model.layout.plane};
}

template <class State>
NOT_INLINE int advance(const Training& job, long long first, const State& state, int slices) {
  return Trainer<State>(job, first, state).advance(slices);
}

void train_networks(const Training& job, long long first, long long last, float* state, int slices,
                    const cpu::Bundling& bundling) {
  const FlushDenormals flush;
  const Layout& layout = job.model.layout;
  const Network alone = in_memory(job.model, state);
  Model wide = job.model;
  wide.layout = bundling.layout, wide.layers = bundling.layers;
  // With patience, a bundle would wait for its slowest member.
  const bool bundles = bundling.fewest && !job.patience;
  while (first < last && slices > 0) {
    const int size = bundles ? count_alike(job, first, last) : 1;
    if (bundles && size >= bundling.fewest) {
      const Network lanes = in_memory(wide, state + layout.scratch + layout.planes * layout.plane);
      slices = advance(job, first, Bundle{lanes, alone, size}, slices);
      first += size;
    } else {
      slices = advance(job, first++, alone, slices);
    }
  }
}

__attribute__((flatten)) void evaluate_networks(const Evaluation& job, long long first,
                                                long long last, float* state, int begin, int end) {
  const FlushDenormals flush;
  for (long long network = first; network < last; ++network)
    evaluate(job, network, in_memory(job.model, state), begin, end);
}

}  // namespace

const cpu::Kernels cpu::KERNELS = {KERNELS_NAME, LANES, train_networks, evaluate_networks};

}  // namespace relusieve
