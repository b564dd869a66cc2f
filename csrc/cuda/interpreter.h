// How a GPU runs a tape: a thread for each row of the slice.
#pragma once

#include "core/tape.h"

namespace relusieve {
namespace {

template <class RowAt>
INLINE void run_on_slice(const Instruction* tape, int length, int rows, RowAt row_at) {
  each_pack(rows, [&](int row) { run_tape(tape, length, row_at(row)); });
}

}  // namespace
}  // namespace relusieve
