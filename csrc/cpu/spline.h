// The first two layers of a ReLU network with one input, as a linear spline.
//
// Unit i of the first layer gives w_i x + b_i on one side of its knot, and 0 on the other. So once
// the slice is sorted by x, the rows on which it fires reach from some position to one end, and
//
//   z_j(x) = x sum w_i W_ij + sum b_i W_ij + the bias,  over the units i that fire at x;
//   the gradient of W_ij = w_i sum x delta_j + b_i sum delta_j,  over the rows on which i fires.
//
// Running sums give both, so a slice costs the second layer's weights two rows' arithmetic. Nothing
// is subtracted from a sum, so what is exactly 0 stays so.
#pragma once

#include "forward.h"
#include "sweep.h"

namespace relusieve {
namespace {

constexpr int SPLINE_PACKS = 4;  // across a panel

// Whether this slice of training rows takes this form. The plan has looked at the shape.
INLINE bool is_spline(const Network& net, int rows) {
  return net.model.layout.spline_rows && rows >= net.model.layout.spline_rows && net.may_sleep() &&
         net.model.cap > LARGEST_FLOAT;
}

// Side 0 has the rows in rising order of x, and side 1 in falling order. A unit fires from one
// position of one side on. Its onset is side * (rows + 1) + that position, or `rows` if it is
// silent.
struct Spline {
  int rows;
  float* x;     // in rising order
  int* order;   // the row of the slice that each of those is
  int* sides;   // 1, unless some unit is on side 1
  int* onsets;  // of the awake units
  int* sorted;  // those units, by onset

  INLINE Spline(const Network& net, int count)
      : rows(count),
        x(net.scratch + net.model.layout.spline),
        order(net.integers(net.model.layout.spline + cpu::SLICE)),
        sides(order + cpu::SLICE),
        onsets(sides + cpu::ALIGNMENT),
        sorted(onsets + net.layer(0).stride) {}

  // The place in rising order of a side's position.
  INLINE int place(int side, int position) const { return side ? rows - 1 - position : position; }
};

// The coefficients of x and of 1, for a panel of units.
template <int PACKS>
struct Line {
  Pack slope[PACKS], level[PACKS];
};

// Each row's rank is the number of lesser keys. Keys are ordered as x is, and even NaN has a place.
INLINE void sort_rows(const Network& net, const Spline& spline) {
  const Layer layer = net.layer(0);
  const auto x = [&](int row) { return net.scratch[layer.input + row * layer.input_pitch]; };
  alignas(Pack) int keys[cpu::SLICE], ranks[cpu::SLICE], ties[cpu::SLICE];
  each_pack(spline.rows,
            [&](int row) { bits(keys + row) = bits(ties + row) = to_bits(held_zero()); });
  each_row(spline.rows, [&](int row) {
    const int word = __builtin_bit_cast(int, x(row));
    keys[row] = word ^ (word >> 31 & 0x7fffffff);
  });
  each_panel<4>(spline.rows, [&](int first, auto packs) ALWAYS_INLINE {
    Mask lesser[packs.value] = {};
    each(spline.rows, [&](int other) ALWAYS_INLINE {
      UNROLLED_FOR (int j = 0; j < packs.value; ++j)
        lesser[j] -= keys[other] < Mask(bits(keys + first + j * LANES));
    });
    UNROLLED_FOR (int j = 0; j < packs.value; ++j)
      bits(ranks + first + j * LANES) = Bits(lesser[j]);
  });
  each_row(spline.rows, [&](int row) {
    const int place = ranks[row] + ties[ranks[row]]++;
    spline.x[place] = x(row), spline.order[place] = row;
  });
}

// The first layer. A unit that fires at all does so at one end. Returns whether a sleeper has.
NOT_INLINE bool begin_spline(const Network& net, int rows) {
  const Layer layer = net.layer(0);
  const Spline spline(net, rows);
  sort_rows(net, spline);
  const float *w = net.weights + layer.weights, *b = w - layer.stride;
  float* fired = net.scratch + net.model.layout.spare;
  each_pack(layer.units, [&](int slot) {
    const auto z = [&](float x) { return multiply_add(splat(x), pack(w + slot), pack(b + slot)); };
    pack(fired + slot) = at_least(at_least(z(spline.x[0]), z(spline.x[rows - 1])), Pack{});
  });
  return renew_credit(net, 0, layer, fired);
}

INLINE void find_onsets(const Network& net, const Spline& spline) {
  const Layer layer = net.layer(0);
  const float *w = net.weights + layer.weights, *b = w - layer.stride;
  each_panel<4>(net.awake(0), [&](int first, auto packs) ALWAYS_INLINE {
    Mask firing[packs.value] = {};  // the rows on which each does
    each(spline.rows, [&](int place) ALWAYS_INLINE {
      UNROLLED_FOR (int j = 0; j < packs.value; ++j) {
        const int slot = first + j * LANES;
        firing[j] -= multiply_add(splat(spline.x[place]), pack(w + slot), pack(b + slot)) > 0.f;
      }
    });
    UNROLLED_FOR (int j = 0; j < packs.value; ++j) {
      const Mask position = spline.rows - firing[j];
      const Mask falls = (pack(w + first + j * LANES) < 0.f) & (position > 0) & (firing[j] > 0);
      bits(spline.onsets + first + j * LANES) = Bits(position + (falls & (spline.rows + 1)));
    }
  });
}

// For each onset: how many units have it or a lesser one, and the latest one that any unit has.
// Each side's position 0 counts as had.
struct Onsets {
  alignas(Pack) int ends[2 * cpu::SLICE + LANES], latest[2 * cpu::SLICE + 2];
};

// A counting sort. The many units that fire on every row go first, or each would wait for the last
// one's count.
INLINE void sort_units(const Network& net, const Spline& spline, Onsets& table) {
  const int count = 2 * spline.rows + 2;
  int* others = net.integers(net.model.layout.spare);
  int always = 0, sometimes = 0;
  each(net.awake(0), [&](int unit) {
    const bool late = spline.onsets[unit] > 0;
    spline.sorted[always] = others[sometimes] = unit;
    always += !late, sometimes += late;
  });
  each_pack(count, [&](int onset) { bits(table.ends + onset) = to_bits(held_zero()); });
  each(sometimes, [&](int i) { ++table.ends[spline.onsets[others[i]]]; });
  for (int side = 0, start = always; side < count; side += spline.rows + 1) {
    int latest = side;
    each_row(spline.rows + 1, [&](int position) {
      const int onset = side + position, size = table.ends[onset];
      table.latest[onset] = latest = size ? onset : latest;
      table.ends[onset] = start;
      start += size;
    });
  }
  each(sometimes,
       [&](int i) { spline.sorted[table.ends[spline.onsets[others[i]]]++] = others[i]; });
}

template <int PACKS>
NOT_INLINE void evaluate_spline(const Network& net, const Spline spline, const Onsets& onsets,
                                int slot) {
  const Layer first = net.layer(0), layer = net.layer(1);
  const float *w = net.weights + first.weights, *b = w - first.stride;
  const float* weights = net.weights + layer.weights + slot;
  const Index stride = layer.stride, rows = spline.rows;
  Line<PACKS> pieces[2 * cpu::SLICE + 2], sum = {};  // each side's sum so far, by onset
  const auto add_unit = [&](Index unit) ALWAYS_INLINE {
    UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
      const Pack weight = held(weights + unit * stride + j * LANES);
      sum.slope[j] = multiply_add(splat(w[unit]), weight, sum.slope[j]);
      sum.level[j] = multiply_add(splat(b[unit]), weight, sum.level[j]);
    }
  };
  const auto add_side = [&](Index side_begins) ALWAYS_INLINE {
    pieces[side_begins] = sum;
    for (int i = onsets.ends[side_begins]; i < onsets.ends[side_begins + rows - 1]; ++i) {
      add_unit(spline.sorted[i]);
      pieces[spline.onsets[spline.sorted[i]]] = sum;
    }
  };
  UNROLLED_FOR (int j = 0; j < PACKS; ++j) sum.level[j] = pack(weights - stride + j * LANES);
  each(onsets.ends[0], [&](int i) ALWAYS_INLINE { add_unit(spline.sorted[i]); });  // on every row
  add_side(0);
  sum = {};
  add_side(rows + 1);

  float *outputs = net.scratch + layer.output + slot, *fired = net.scratch + net.model.layout.spare;
  Bits all[PACKS] = {};
  for (Index place = 0; place < rows; ++place) {
    const Line<PACKS>&rising = pieces[onsets.latest[place]],
          &falling = pieces[onsets.latest[2 * rows - place]];
    const Pack x = splat(spline.x[place]);
    float* row = outputs + Index(spline.order[place]) * layer.pitch;
    UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
      const Pack z = multiply_add(x, rising.slope[j], rising.level[j]) +
                     multiply_add(x, falling.slope[j], falling.level[j]);
      all[j] |= to_bits(pack(row + j * LANES) = at_least(z, Pack{}));
    }
  }
  UNROLLED_FOR (int j = 0; j < PACKS; ++j) pack(fired + slot + j * LANES) = from_bits(all[j]);
}

// The second layer. Returns whether a sleeper has fired.
NOT_INLINE bool forward_spline(const Network& net, int rows) {
  const Layer layer = net.layer(1);
  const Spline spline(net, rows);
  Onsets onsets;
  find_onsets(net, spline);
  sort_units(net, spline, onsets);
  *spline.sides = 1 + (onsets.ends[2 * rows] > onsets.ends[rows]);
  each_panel<SPLINE_PACKS>(layer.units, [&](int slot, auto packs) {
    evaluate_spline<packs.value>(net, spline, onsets, slot);
  });
  return renew_credit(net, 1, layer, net.scratch + net.model.layout.spare);
}

// To a sweep, the slice is two rows. Unit i's values in them are w_i and b_i, and the deltas that
// it meets are the sums of x delta and of delta over the rows on which it fires.
template <int PACKS>
struct SplineRows {
  static constexpr int COUNT = 2;
  const float *w, *b;
  const int* onsets;
  Line<PACKS> sums[2 * cpu::SLICE + 2];  // by onset

  INLINE SplineRows(const Network& net, int, int slot, int rows) {
    const Layer layer = net.layer(1);
    const Spline spline(net, rows);
    w = net.weights + net.layer(0).weights, b = w - net.layer(0).stride, onsets = spline.onsets;
    const float* deltas = net.scratch + layer.delta + slot;
    sums[rows] = {};
    UNROLLED_FOR (int side = 0; side < 2; ++side) {
      if (side == *spline.sides) break;
      Line<PACKS> sum = {}, *from = sums + side * (rows + 1);
      for (int position = rows - 1; position >= 0; --position) {
        const int place = spline.place(side, position);
        UNROLLED_FOR (int j = 0; j < PACKS; ++j) {
          const Pack delta = held(deltas + Index(spline.order[place]) * layer.pitch + j * LANES);
          from[position].slope[j] = sum.slope[j] =
              multiply_add(splat(spline.x[place]), delta, sum.slope[j]);
          from[position].level[j] = sum.level[j] += delta;
        }
      }
    }
  }

  INLINE float value(int row, Index input) const {
    return input < 0 ? float(row) : row ? b[input] : w[input];
  }
  INLINE Pack delta(int row, Index input, int j) const {
    const Line<PACKS>& line = sums[input < 0 ? 0 : onsets[input]];
    return row ? line.level[j] : line.slope[j];
  }
};

// Both layers. What the sweep passes back in its two rows are the gradients of w and of b.
template <class Sink>
INLINE void backward_spline(const Network& net, int rows, const Sink& sink) {
  each_panel<SPLINE_PACKS>(net.awake(1), [&](int slot, auto packs) {
    sweep_panel<SplineRows<packs.value>, packs.value, true>(net, 1, slot, rows, sink);
  });
  const Layer layer = net.layer(0);
  const float* gradients = net.scratch + layer.delta;
  const bool swept = net.awake(1) > 0;
  each_pack(net.awake(0), [&](int slot) {
    sink(layer.weights + slot, swept ? pack(gradients + slot) : Pack{});
    sink(layer.weights - layer.stride + slot,
         swept ? pack(gradients + layer.pitch + slot) : Pack{});
  });
}

}  // namespace
}  // namespace relusieve
