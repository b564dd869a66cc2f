// A loss reaches the kernels as a tape: a flat list of instructions, which relusieve/losses writes.
#pragma once

namespace relusieve {

constexpr int TAPE_REGISTERS = 32;  // a tape that needs more values at once spills them

// One list makes the enum and its names in Python. tape.h says what each does.
// clang-format off
#define RELUSIEVE_OPERATIONS(X)                                                               \
  X(output) X(target) X(column) X(coefficient) X(constant) X(restore)                         \
  X(loss) X(slope) X(spill) X(shortcut)                                                       \
  X(add) X(subtract) X(multiply) X(divide) X(chain) X(negative) X(absolute) X(sign)           \
  X(minimum) X(maximum) X(heaviside) X(less) X(less_equal) X(equal) X(where)                  \
  X(sqrt) X(power) X(exp) X(expm1) X(log) X(log1p) X(logaddexp) X(tanh) X(expit)              \
  X(ndtr) X(log_ndtr) X(inverse_mills) X(gammaln) X(digamma)
// clang-format on

#define RELUSIEVE_ENUMERATOR(name) name,
enum class Operation : int { RELUSIEVE_OPERATIONS(RELUSIEVE_ENUMERATOR) };
#undef RELUSIEVE_ENUMERATOR
#define RELUSIEVE_ONE_MORE(name) +1
constexpr int OPERATIONS = 0 RELUSIEVE_OPERATIONS(RELUSIEVE_ONE_MORE);
#undef RELUSIEVE_ONE_MORE

// A tape may begin by saying that it is one of these losses, in `a`, with the bits of its p or tau
// in `index`. A device is free to ignore that.
enum class Shortcut : int { squared, absolute, logistic, power, quantile };

struct Instruction {
  Operation operation;
  int result, a, b, c;  // registers, or 0 where the operation has no use for one
  int index;            // what a load or a store refers to, or the bits of a constant
};

}  // namespace relusieve
