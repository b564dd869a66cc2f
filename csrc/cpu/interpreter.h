// How a CPU runs a tape: on two packs of rows at a time, which share the cost of choosing each
// operation, and do not wait on each other.
#pragma once

#include "shortcuts.h"

namespace relusieve {
namespace {

template <int PACKS>
__attribute__((noinline)) void interpret(const Instruction* tape, int length,
                                         const Row* __restrict rows) {
  Pack registers[PACKS][TAPE_REGISTERS];
  for (const Instruction* next = tape; next < tape + length; ++next) {
    const auto [operation, result, a, b, c, index] = *next;
    // With a constant operation, the switch in `execute` folds away.
    switch (operation) {
#define RELUSIEVE_CASE(name)                                                     \
  case Operation::name:                                                          \
    UNROLLED_FOR (int p = 0; p < PACKS; ++p)                                     \
      execute({Operation::name, result, a, b, c, index}, registers[p], rows[p]); \
    break;
      RELUSIEVE_OPERATIONS(RELUSIEVE_CASE)
#undef RELUSIEVE_CASE
    }
  }
}

// `row_at(row)` gives the pack of rows that starts there.
template <class RowAt>
INLINE void run_on_slice(const Instruction* tape, int length, int rows, RowAt row_at) {
  if (tape[0].operation == Operation::shortcut)
    return each_pack(rows, [&](int row) { take_shortcut(tape[0], row_at(row)); });
  for (int row = 0; row < rows; row += 2 * LANES) {
    const bool both = row + LANES < rows;
    const Row pair[] = {row_at(row), row_at(both ? row + LANES : row)};
    both ? interpret<2>(tape, length, pair) : interpret<1>(tape, length, pair);
  }
}

}  // namespace
}  // namespace relusieve
