// How a GPU runs a tape: a thread for each row of the slice.
#pragma once

#include "core/tape.h"

namespace relusieve {
namespace {

// With its operation and its registers known, the compiler keeps only one case of `execute`.
template <Operation OPERATION>
INLINE void execute_known(int result, int a, int b, int c, int index, Pack* registers,
                          const Row& row) {
  execute({OPERATION, result, a, b, c, index}, registers, row);
}

template <class RowAt>
INLINE void run_on_slice(const Instruction* tape, int length, int rows, RowAt row_at) {
  each_pack(passed_rows(rows), [&](int index) {
    const Row row = row_at(index);
#ifdef TAPE  // a call of `execute_known` for each instruction
    Pack registers[TAPE_REGISTERS];
    TAPE
#else
    run_tape(tape, length, row);
#endif
  });
}

}  // namespace
}  // namespace relusieve
