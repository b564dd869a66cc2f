// Prints this core's two ceilings, per second: multiply-adds, and square roots each with a
// division.
#include <chrono>
#include <cstdio>

#include "pack.h"

using namespace relusieve;

template <class Step>
double rate(long repeats, Step step) {
  constexpr int CHAINS = 12;  // independent, so that latency does not count
  Pack values[CHAINS];
  for (int i = 0; i < CHAINS; ++i) values[i] = splat(1.f + i);
  const auto start = std::chrono::steady_clock::now();
  for (long repeat = 0; repeat < repeats; ++repeat) {
    UNROLLED_FOR (int i = 0; i < CHAINS; ++i) values[i] = step(values[i]);
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
  for (const Pack& value : values) asm volatile("" : : "m"(value));
  return repeats * CHAINS * LANES / seconds.count();
}

int main() {
  std::printf("%g %g\n", rate(100'000'000, [](Pack a) { return a * 0.5f + 1.f; }),
              rate(10'000'000, [](Pack a) { return 3.f / twice_root_plus(a, splat(1.f)); }));
}
