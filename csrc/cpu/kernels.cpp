// Built once per instruction set, with KERNELS as that set's table and KERNELS_NAME as its name.
#include "kernels.h"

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

__attribute__((flatten)) void train_networks(const Training& job, long long first, long long last,
                                             float* state, int slices) {
  const FlushDenormals flush;
  for (long long network = first; network < last && slices > 0; ++network)
    slices = Trainer(job, network, in_memory(job.model, state)).advance(slices);
}

__attribute__((flatten)) void evaluate_networks(const Evaluation& job, long long first,
                                                long long last, float* state, int begin, int end) {
  const FlushDenormals flush;
  for (long long network = first; network < last; ++network)
    evaluate(job, network, in_memory(job.model, state), begin, end);
}

}  // namespace

const cpu::Kernels cpu::KERNELS = {KERNELS_NAME, train_networks, evaluate_networks};

}  // namespace relusieve
