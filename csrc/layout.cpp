#include "layout.h"

#include <algorithm>
#include <climits>
#include <stdexcept>

namespace relusieve {
namespace {

using Size = long long;
constexpr int SECTOR = 8;  // floats, which a GPU moves together

int checked(Size floats) {
  if (floats > INT_MAX) throw std::invalid_argument("one network's state would pass 8 GiB");
  return int(floats);
}

Size round_up(Size n, Size to) { return (n + to - 1) / to * to; }

// Hands out aligned stretches of an area.
struct Area {
  int alignment, size = 0;
  int take(Size floats) {
    const int start = size;
    size = checked(size + round_up(floats, alignment));
    return start;
  }
};

int stride_for(Size floats, int alignment, Stride kind) {
  if (kind == Stride::even) return checked(round_up(floats, 2 * alignment));
  return checked(round_up(floats, alignment) | (kind == Stride::odd ? alignment : 0));
}

}  // namespace

Blueprint lay_out(const Shape& shape, const Geometry& geometry) {
  const auto& widths = shape.widths;
  if (shape.inputs < 1 || shape.batch_size < 0 || widths.empty() ||
      *std::min_element(widths.begin(), widths.end()) < 1)
    throw std::invalid_argument("a network needs inputs, and a hidden layer with units");
  if (shape.outputs < 1 || std::min({shape.columns, shape.coefficients, shape.spills}) < 0)
    throw std::invalid_argument("a network needs outputs, and no count can be negative");

  const int align = geometry.alignment, depth = int(widths.size());
  const bool training = shape.batch_size > 0;
  const int slice = geometry.slice;
  Area scratch{align}, plane{align};
  // Each row of activations has a lead of one alignment, which ends in the bias's constant input.
  const auto take_rows = [&](int pitch) { return scratch.take(Size(slice) * pitch) + align; };

  Blueprint blueprint{};
  blueprint.alignment = align;
  Layout& layout = blueprint.layout;
  scratch.take(CURSOR_FLOATS);
  layout.awake = scratch.take(depth + 1);
  if (training) {
    layout.rows = scratch.take(WINDOW);
    layout.targets = scratch.take(WINDOW + align);
    layout.row_weights = scratch.take(WINDOW + align);
    layout.steps = scratch.take(STEP_FLOATS);
    layout.loss_sums = scratch.take(2 * round_up(slice, align));
  }

  Layer below{};
  below.units = shape.inputs;
  below.pitch = stride_for(Size(align) + shape.inputs, align, Stride::odd);
  below.output = take_rows(below.pitch);
  below.delta = training ? 0 : take_rows(below.pitch);
  for (int l = 0; l <= depth; ++l) {
    Layer layer{};
    layer.inputs = below.units, layer.units = l < depth ? widths[l] : shape.outputs;
    layer.input = below.output, layer.input_delta = below.delta, layer.input_pitch = below.pitch;
    layer.parameters = blueprint.parameters;
    blueprint.parameters = checked(layer.parameters + (layer.inputs + Size(1)) * layer.units);
    const Size rows = round_up(layer.inputs, align);
    if (l < depth) {
      layer.stride = stride_for(layer.units, align, l ? geometry.inner : geometry.first);
      layer.weights = plane.take((rows + geometry.lead_rows) * layer.stride) +
                      geometry.lead_rows * layer.stride;
      layer.unit_stride = 1;
      layer.pitch = stride_for(Size(align) + layer.units, align, Stride::odd);
      layer.output = take_rows(layer.pitch), layer.delta = take_rows(layer.pitch);
    } else {
      layer.stride = 1, layer.unit_stride = checked(align + rows);
      layer.weights = plane.take(Size(layer.units) * layer.unit_stride) + align;
      layer.pitch = checked(round_up(slice, align));
      layer.output = scratch.take(Size(layer.units) * layer.pitch);
      layer.delta = scratch.take((Size(layer.units) + shape.coefficients) * layer.pitch);
    }
    layer.credit = scratch.take(layer.units);
    layer.slack =
        scratch.take(Size(layer.units) * (l < depth ? 1 : align));  // an output's is a pack
    layer.identity = scratch.take(layer.units);
    blueprint.layers.push_back(below = layer);
  }

  layout.column_count = shape.columns, layout.spill_count = shape.spills;
  layout.columns = scratch.take(Size(shape.columns) * below.pitch);
  layout.spills = scratch.take(Size(shape.spills) * below.pitch);
  layout.coefficient_count = shape.coefficients;
  layout.coefficient_sums = scratch.take(shape.coefficients);
  layout.coefficients = plane.take(shape.coefficients);

  const Size widest =
      std::max({shape.inputs, shape.outputs, *std::max_element(widths.begin(), widths.end())});
  layout.spare = scratch.take(std::max(geometry.spare_rows * round_up(widest, align),
                                       Size(below.units) * below.unit_stride));
  layout.depth = depth, layout.slice = slice;
  layout.scratch = checked(round_up(scratch.size, SECTOR));
  layout.plane = checked(round_up(plane.size, SECTOR));
  layout.planes = !training ? 1 : shape.batch_size > slice || shape.penalised ? 4 : 3;
  checked(layout.scratch + Size(layout.planes) * layout.plane);
  return blueprint;
}

// A hidden layer counts all its members' units, and the output layer all their inputs.
Arrangement lay_out_bundle(const Blueprint& alone, int lanes) {
  Arrangement bundle{alone.layout, {}};
  Layout& layout = bundle.layout;
  Area scratch{alone.alignment}, plane{alone.alignment};
  const int slice = layout.slice, inputs = alone.layers[0].inputs;
  // Each row of activations has a lead of one pack, for the bias's constant input.
  const auto pitch_for = [&](int units) { return (units + 1) * lanes; };
  const auto take_rows = [&](int pitch) { return scratch.take(slice * pitch) + lanes; };

  scratch.take(CURSOR_FLOATS);
  layout.awake = scratch.take(lanes);
  layout.rows = scratch.take(WINDOW * (inputs + layout.column_count) * lanes);
  layout.targets = scratch.take(WINDOW * lanes), layout.row_weights = scratch.take(WINDOW * lanes);
  layout.steps = scratch.take(STEP_FLOATS);
  layout.loss_sums = scratch.take(2 * slice * lanes);

  Layer below{};
  below.pitch = pitch_for(inputs), below.output = take_rows(below.pitch);
  int widest = inputs;
  for (const Layer& own : alone.layers) {
    Layer layer{};
    layer.input = below.output, layer.input_delta = below.delta, layer.input_pitch = below.pitch;
    layer.weights = plane.take((own.inputs + 1) * own.units * lanes) + own.units * lanes;
    layer.slack = scratch.take(own.units * lanes);
    if (&own != &alone.layers.back()) {
      layer.inputs = own.inputs, layer.units = layer.stride = own.units * lanes;
      layer.pitch = pitch_for(own.units);
      layer.output = take_rows(layer.pitch), layer.delta = take_rows(layer.pitch);
    } else {
      layer.inputs = own.inputs * lanes, layer.units = 1;
      layer.pitch = slice * lanes;
      layer.output = scratch.take(layer.pitch), layer.delta = scratch.take(layer.pitch);
    }
    widest = std::max(widest, own.units);
    bundle.layers.push_back(below = layer);
  }

  layout.columns = scratch.take(layout.column_count * below.pitch);
  layout.spills = scratch.take(Size(layout.spill_count) * below.pitch);
  layout.coefficients = layout.coefficient_sums = 0;
  layout.spare = scratch.take((widest + 1) * lanes);
  layout.scratch = scratch.size, layout.plane = plane.size;
  return bundle;
}

}  // namespace relusieve
