// How a GPU runs a tape: a thread for each row of the slice.
#pragma once

#include "core/tape.h"

namespace relusieve {
namespace {

struct Registers {
  Pack values[TAPE_REGISTERS];
};

// With its operation and its registers known, the compiler keeps only one case of `execute`.
template <Operation OPERATION>
INLINE void execute_known(int result, int a, int b, int c, int index, Registers& registers,
                          const Row& row) {
  execute({OPERATION, result, a, b, c, index}, registers.values, row);
}

// A stretch of a long tape, as a function of its own.
#define APART(...)                                              \
  registers =                                                   \
      [](const Instruction* tape, Registers registers, Row row) \
          __attribute__((noinline)) { __VA_ARGS__ return registers; }(tape, registers, row);

template <class RowAt>
INLINE void run_on_slice(const Instruction* tape, int length, int rows, RowAt row_at) {
  each_pack(passed_rows(rows), [&](int index) {
    const Row row = row_at(index);
#ifdef TAPE  // a call of `execute_known` for each instruction
    Registers registers = {};
    TAPE
#else
    run_tape(tape, length, row);
#endif
  });
}

}  // namespace
}  // namespace relusieve
