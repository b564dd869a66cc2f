// Reads a kernel's job from a Python dict, and checks that each array is as large as the kernel
// will assume. The arrays are all NumPy's, or all on a GPU.
#pragma once

#include <pybind11/numpy.h>

#include <string>
#include <type_traits>

#include "layout.h"

namespace relusieve {

namespace py = pybind11;

// So that the sum of two counts, or of a count and a batch, fits an int.
constexpr int MOST_ROWS = 1 << 29;

class Fields {
 public:
  const Blueprint blueprint;
  const long long networks;
  const bool on_host;

  Fields(Blueprint planned, long long count, const py::dict& named)
      : blueprint(std::move(planned)),
        networks(count),
        on_host(py::isinstance<py::array>(named["x"])),
        values(named.attr("copy")()) {
    require(networks > 0, "number of networks");
  }

  Training training() const {
    require(blueprint.layout.planes > 1, "plan");
    Training job{};
    job.model = model();
    job.batch_size = count("batch_size", MOST_ROWS), job.epochs = count("epochs", MOST_ROWS);
    require(blueprint.layout.planes == 4 || job.batch_size <= blueprint.layout.slice, "batch_size");
    job.shuffle = value<bool>("shuffle");
    job.y = array<const float>("y", job.model.n);
    job.sample_weight = optional<const float>("sample_weight", job.model.n);
    job.sample = sample("training", job, 1), job.validation = sample("validation", job, 0);
    read_loss(job);
    job.bound = {value<float>("bound_p"), value<bool>("bound_covers_bias"),
                 array<const float>("radius", blueprint.layers.size())};
    job.epsilon = value<float>("epsilon");
    job.warmup = value<float>("warmup"), job.decay = value<float>("decay");
    job.learning_rate = array<const float>("learning_rate", 1);
    job.weight_decay = array<const float>("weight_decay", 1);
    job.l1 = array<const float>("l1", 1);
    for (long long network = 0; on_host && network < networks; ++network)
      require(blueprint.layout.planes == 4 || !(job.l1.data[network * job.l1.stride] > 0), "l1");
    job.nesterov = value<bool>("nesterov");
    if (value<bool>("patience")) {
      job.patience = count("patience", MOST_ROWS);
      job.best_epoch = array<int>("best_epoch", 1);
      job.validation.loss = array<float>("validation_loss", job.epochs);
    }
    job.key = array<const unsigned long long>("key", 1);
    job.progress = array<double>("progress", 1);
    return job;
  }

  Evaluation evaluation() const {
    require(blueprint.layout.planes == 1, "plan");
    Evaluation job{};
    job.model = model(), job.gradient = value<bool>("gradient");
    job.low = value<float>("low"), job.high = value<float>("high");
    const int most = count("most_rows", MOST_ROWS);
    job.origin = optional<const int>("origin", 1), job.count = optional<const int>("count", 1);
    job.rows = optional<const int>("rows", most);
    for (long long network = 0; on_host && network < networks; ++network) {
      const int origin = job.origin.data ? job.origin.data[network * job.origin.stride] : 0;
      const int rows = job.count.data ? job.count.data[network * job.count.stride] : job.model.n;
      if (origin < 0 || rows > most || (!job.rows.data && rows > job.model.n - origin))
        require(false, "origin or count");
      for (int i = 0; job.rows.data && i < rows; ++i) {
        const int row = job.rows.data[network * job.rows.stride + i];
        if (row < 0 || row >= job.model.n - origin) require(false, "rows");
      }
    }
    const long long outputs = 1ll * most * blueprint.layers.back().units;
    job.out = array<float>("out", outputs * (job.gradient ? blueprint.layers[0].inputs : 1));
    return job;
  }

  static void require(bool holds, const std::string& name) {
    if (!holds) throw py::value_error("the kernel's " + name + " does not fit its job");
  }

 private:
  const py::dict values;  // keeps the arrays alive

  template <class T>
  T value(const std::string& name) const {
    return values[name.c_str()].cast<T>();
  }

  int count(const std::string& name, int most) const {
    const auto number = value<long long>(name);
    require(1 <= number && number <= most, name);
    return int(number);
  }

  // A C-ordered array with at least `size` values for each network. One that the kernel only reads
  // may be shared, or read-only.
  template <class T>
  PerNetwork<T> array(const std::string& name, long long size,
                      bool written = !std::is_const_v<T>) const {
    const py::object given = values[name.c_str()];
    const Extent found = on_host ? host_extent<T>(given) : card_extent<T>(given);
    require(found.has_type && found.address % alignof(T) == 0 && found.stride >= size &&
                (found.entries == networks || (found.entries == 1 && std::is_const_v<T>)) &&
                !(written && found.read_only),
            name);
    return {reinterpret_cast<T*>(found.address), found.entries == 1 ? 0 : found.stride};
  }

  struct Extent {
    bool has_type, read_only;  // the type includes C order
    std::uintptr_t address;
    long long entries, stride;  // the first axis's length, and the product of the others
  };

  // NumPy's `__array_interface__` would take longer than a small prediction.
  template <class T>
  static Extent host_extent(const py::object& given) {
    if (!py::isinstance<py::array_t<std::remove_const_t<T>, py::array::c_style>>(given)) return {};
    const auto array = py::reinterpret_borrow<py::array>(given);
    const long long entries = array.ndim() ? array.shape(0) : 0;
    return {true, !array.writeable(), reinterpret_cast<std::uintptr_t>(array.data()), entries,
            entries ? array.size() / entries : 0};
  }

  template <class T>
  static Extent card_extent(const py::object& given) {
    const py::dict layout = given.attr("__cuda_array_interface__");
    const py::tuple shape = layout["shape"], data = layout["data"];
    long long stride = 1;
    for (size_t axis = 1; axis < shape.size(); ++axis) stride *= shape[axis].cast<long long>();
    return {py::dtype(layout["typestr"].cast<std::string>()).equal(py::dtype::of<T>()) &&
                layout.attr("get")("strides").is_none(),
            data[1].cast<bool>(), data[0].cast<std::uintptr_t>(),
            shape.empty() ? 0 : shape[0].cast<long long>(), stride};
  }

  template <class T>
  PerNetwork<T> optional(const std::string& name, long long size) const {
    return values.contains(name) ? array<T>(name, size) : PerNetwork<T>{};
  }

  Model model() const {
    const int n = count("n", MOST_ROWS);
    return {blueprint.layout,
            blueprint.layers.data(),
            value<Activation>("activation"),
            value<float>("cap"),
            n,
            array<const float>("x", 1ll * n * blueprint.layers[0].inputs),
            array<float>("parameters", blueprint.parameters, blueprint.layout.planes > 1)};
  }

  void read_loss(Training& job) const {
    const Layout& layout = blueprint.layout;
    job.tape_length = count("tape_length", MOST_ROWS);
    const auto words =
        array<const int>("tape", job.tape_length * (sizeof(Instruction) / sizeof(int)));
    job.tape = reinterpret_cast<const Instruction*>(words.data);
    for (int i = 0; on_host && i < job.tape_length; ++i) {
      if (!fits(job.tape[i])) require(false, "tape");
    }
    if (layout.column_count)
      job.data = array<const float>("data", 1ll * job.model.n * layout.column_count);
    if (layout.coefficient_count)
      job.coefficients = array<float>("coefficients", layout.coefficient_count);
  }

  bool fits(const Instruction& instruction) const {
    const auto below = [](int index, int size) { return 0 <= index && index < size; };
    for (const int place : {instruction.result, instruction.a, instruction.b, instruction.c}) {
      if (!below(place, TAPE_REGISTERS)) return false;
    }
    const Layout& layout = blueprint.layout;
    const int outputs = blueprint.layers.back().units;
    switch (instruction.operation) {
      case Operation::output:
        return below(instruction.index, outputs);
      case Operation::column:
        return below(instruction.index, layout.column_count);
      case Operation::coefficient:
        return below(instruction.index, layout.coefficient_count);
      case Operation::slope:
        return below(instruction.index, outputs + layout.coefficient_count);
      case Operation::spill:
      case Operation::restore:
        return below(instruction.index, layout.spill_count);
      default:
        return below(int(instruction.operation), OPERATIONS);
    }
  }

  Sample sample(const std::string& name, const Training& job, int fewest) const {
    const auto counts = array<const int>(name + "_count", 1);
    int most = 0;
    for (long long network = 0; on_host && network < networks; ++network) {
      const int rows = counts.data[network * counts.stride];
      require(fewest <= rows && rows <= MOST_ROWS, name + "_count");
      most = std::max(most, rows);
    }
    const auto rows = optional<const int>(name + "_rows", most);
    require(rows.data || most <= job.model.n, name + "_count");
    for (long long i = 0; on_host && rows.data && i < (networks - 1) * rows.stride + most; ++i) {
      if (rows.data[i] < 0 || rows.data[i] >= job.model.n) require(false, name + "_rows");
    }
    const auto losses = most || fewest ? array<float>(name + "_loss", job.epochs)
                                       : optional<float>(name + "_loss", job.epochs);
    return {rows, counts, array<const float>(name + "_weight_scale", 1), losses};
  }
};

}  // namespace relusieve
