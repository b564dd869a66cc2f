// The interpreter of a loss's tape, on a pack of rows.
#pragma once

#include "core/activations.h"
#include "core/instruction.h"
#include "core/special.h"

namespace relusieve {
namespace {

// What a tape loads and stores. Entry k of `outputs`, `columns`, `slopes` or `spills` is k pitches
// on.
struct Row {
  const float *outputs, *target, *columns, *coefficients;
  float *slopes, *spills;  // the outputs' slopes, then the coefficients'
  double* loss_sum;
  int pitch;
  Pack weight;  // 0 for a row that does not count, whose values may be anything
  float scale;  // of the slopes

  INLINE void add_loss(Pack loss) const {
    add_to_doubles(loss_sum, weight > 0.f ? weight * loss : Pack{});
  }
  INLINE void store_slope(int k, Pack slope) const {
    pack(slopes + k * pitch) = weight > 0.f ? scale * weight * slope : Pack{};
  }
};

INLINE void execute(const Instruction& instruction, Pack* registers, const Row& row) {
  const Pack &a = registers[instruction.a], &b = registers[instruction.b];
  const Pack one = splat(1.f), zero = {};
  const int index = instruction.index;
  Pack& result = registers[instruction.result];
  // clang-format off
  switch (instruction.operation) {
    case Operation::shortcut:      break;
    case Operation::output:        result = pack(row.outputs + index * row.pitch); break;
    case Operation::target:        result = pack(row.target); break;
    case Operation::column:        result = pack(row.columns + index * row.pitch); break;
    case Operation::coefficient:   result = splat(row.coefficients[index]); break;
    case Operation::constant:      result = from_bits(Bits{} + unsigned(index)); break;
    case Operation::restore:       result = pack(row.spills + index * row.pitch); break;

    case Operation::spill:         pack(row.spills + index * row.pitch) = a; break;
    case Operation::loss:          row.add_loss(a); break;
    case Operation::slope:         row.store_slope(index, a); break;

    case Operation::add:           result = a + b; break;
    case Operation::subtract:      result = a - b; break;
    case Operation::multiply:      result = a * b; break;
    case Operation::divide:        result = a / b; break;
    // The chain rule's product. A slope of 0 ends the chain, even at infinity or NaN.
    case Operation::chain:         result = ((a == 0.f) | (b == 0.f)) ? zero : a * b; break;
    case Operation::negative:      result = -a; break;
    case Operation::absolute:      result = magnitude(a); break;
    case Operation::sign:          result = special::sign(a); break;
    case Operation::minimum:       result = special::minimum(a, b); break;
    case Operation::maximum:       result = special::maximum(a, b); break;
    // Of a - b: the slope of their maximum in a, which they share at a tie.
    case Operation::heaviside:     result = a > b ? one : a == b ? splat(0.5f) : zero; break;
    case Operation::less:          result = a < b ? one : zero; break;
    case Operation::less_equal:    result = a <= b ? one : zero; break;
    case Operation::equal:         result = a == b ? one : zero; break;
    case Operation::where:         result = a != 0.f ? b : registers[instruction.c]; break;

    case Operation::sqrt:          result = root(a); break;
    case Operation::power:         result = special::pow(a, b); break;
    case Operation::exp:           result = special::exp(a); break;
    case Operation::expm1:         result = special::expm1(a); break;
    case Operation::log:           result = special::log(a); break;
    case Operation::log1p:         result = special::log1p(a); break;
    case Operation::logaddexp:     result = special::logaddexp(a, b); break;
    case Operation::tanh:          result = Tanh{}.value(a); break;
    case Operation::expit:         result = Sigmoid{}.value(a); break;
    case Operation::ndtr:          result = special::ndtr(a); break;
    case Operation::log_ndtr:      result = special::log_ndtr(a); break;
    case Operation::inverse_mills: result = special::inverse_mills(a); break;
    case Operation::gammaln:       result = special::gammaln(a); break;
    case Operation::digamma:       result = special::digamma(a); break;
  }
  // clang-format on
}

INLINE void run_tape(const Instruction* tape, int length, const Row& row) {
  Pack registers[TAPE_REGISTERS];
  for (int i = 0; i < length; ++i) execute(tape[i], registers, row);
}

}  // namespace
}  // namespace relusieve
