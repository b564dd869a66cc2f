// How a CPU runs a tape: each instruction on the whole slice, whose packs then share the cost of
// choosing its operation, and do not wait on each other.
#pragma once

#include "kernels.h"
#include "shortcuts.h"

namespace relusieve {
namespace {

template <class RowAt>
INLINE void interpret(const Instruction* tape, int length, int rows, RowAt row_at) {
  Pack registers[cpu::SLICE / LANES][TAPE_REGISTERS + 1];  // one more spreads them over the cache
  for (int i = 0; i < length; ++i) {
    const Instruction step = tape[i];
    switch (step.operation) {
#define RELUSIEVE_CASE(name)                                                                    \
  case Operation::name:                                                                         \
    for (int p = 0; p * LANES < rows; ++p) {                                                    \
      execute({Operation::name, step.result, step.a, step.b, step.c, step.index}, registers[p], \
              row_at(p * LANES));                                                               \
    }                                                                                           \
    break;
      RELUSIEVE_OPERATIONS(RELUSIEVE_CASE)
#undef RELUSIEVE_CASE
    }
  }
}

// `row_at(row)` gives the pack of rows that starts there.
template <class RowAt>
INLINE void run_on_slice(const Instruction* tape, int length, int rows, RowAt row_at) {
  if (tape[0].operation != Operation::shortcut) return interpret(tape, length, rows, row_at);
  each_pack(rows, [&](int row) { take_shortcut(tape[0], row_at(row)); });
}

}  // namespace
}  // namespace relusieve
