// relusieve._kernels: the CPU kernels, both devices' plans, and a job as a CUDA kernel's argument.
#include <pybind11/stl.h>

#include "cpu/dispatch.h"
#include "cpu/plan.h"
#include "cuda/plan.h"
#include "draws.h"
#include "fields.h"

using namespace relusieve;

namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class Job>
struct CheckedJob {
  const Fields fields;
  const Job job;

  CheckedJob(const Blueprint& blueprint, long long networks, const py::dict& named)
      : fields(blueprint, networks, named), job(read()) {}

  Job read() const {
    if constexpr (std::is_same_v<Job, Training>)
      return fields.training();
    else
      return fields.evaluation();
  }

  // The bytes of the job, with its table of layers at a GPU address.
  py::bytes argument(std::uintptr_t layers) const {
    Job moved = job;
    moved.model.layers = reinterpret_cast<const Layer*>(layers);
    return {reinterpret_cast<const char*>(&moved), sizeof moved};
  }

  // Calls a CPU kernel on networks first, ..., last - 1, without the GIL.
  template <class Kernel, class... Rest>
  void call(Kernel kernel, long long first, long long last, Array<float>& state,
            Rest... rest) const {
    Fields::require(fields.on_host && 0 <= first && last <= fields.networks, "range of networks");
    Fields::require(fields.blueprint.alignment == cpu::ALIGNMENT, "plan");
    void* start = state.mutable_data();
    size_t room = state.nbytes();
    Fields::require(std::align(sizeof(float) * cpu::ALIGNMENT,
                               sizeof(float) * fields.blueprint.floats(), start, room),
                    "state");
    const py::gil_scoped_release released;
    kernel(job, first, last, static_cast<float*>(start), rest...);
  }
};

template <class Job>
auto bind_job(py::module_& module, const char* name) {
  return py::class_<CheckedJob<Job>>(module, name)
      .def(py::init<const Blueprint&, long long, const py::dict&>())
      .def("argument", &CheckedJob<Job>::argument);
}

}  // namespace

PYBIND11_MODULE(_kernels, module) {
  using py::arg;
  module.attr("MOST_ROWS") = MOST_ROWS;
  module.attr("ALIGNMENT") = cpu::ALIGNMENT;

  py::enum_<Activation>(module, "Activation")
      .value("relu", Activation::relu)
      .value("elu", Activation::elu)
      .value("sigmoid", Activation::sigmoid)
      .value("tanh", Activation::tanh);
#define RELUSIEVE_NAME(name) #name,
  module.attr("OPERATIONS") = std::vector<std::string>{RELUSIEVE_OPERATIONS(RELUSIEVE_NAME)};
  module.attr("TAPE_REGISTERS") = TAPE_REGISTERS;

  py::class_<Shape>(module, "Shape")
      .def(py::init<int, std::vector<int>, int, int, int, int, int, bool>(), arg("inputs"),
           arg("widths"), arg("batch_size"), arg("outputs") = 1, arg("columns") = 0,
           arg("coefficients") = 0, arg("spills") = 0, arg("penalised") = false)
      .def_readonly("inputs", &Shape::inputs)
      .def_readonly("widths", &Shape::widths)
      .def_readonly("outputs", &Shape::outputs);
  py::class_<cuda::Limits>(module, "CudaLimits")
      .def(py::init<int, bool>(), arg("shared_bytes"), arg("tensor_cores"));
  py::class_<Blueprint>(module, "Blueprint")
      .def_property_readonly("floats", &Blueprint::floats)
      .def_property_readonly("bundle_size",
                             [](const Blueprint& self) { return self.fewest ? self.lanes : 1; })
      .def_property_readonly("slice", [](const Blueprint& self) { return self.layout.slice; })
      .def_property_readonly("layout",
                             [](const Blueprint& self) {
                               return Array<int>(sizeof(Layout) / sizeof(int), &self.layout.depth);
                             })
      .def_property_readonly("layers", [](const Blueprint& self) {
        return Array<int>(self.layers.size() * sizeof(Layer) / sizeof(int), &self.layers[0].inputs);
      });
  py::class_<cuda::Plan>(module, "CudaPlan")
      .def_readonly("blueprint", &cuda::Plan::blueprint)
      .def_property_readonly("residence",
                             [](const cuda::Plan& self) { return self.program.residence; })
      .def_readonly("blocks", &cuda::Plan::blocks)
      .def_property_readonly("threads", [](const cuda::Plan& self) { return self.program.threads; })
      .def_property_readonly("program",
                             [](const cuda::Plan& self) {
                               return Array<int>(sizeof(cuda::Program) / sizeof(int),
                                                 &self.program.threads);
                             })
      .def_readonly("shared_bytes", &cuda::Plan::shared_bytes);
  module.def("plan_cpu", &cpu::plan, arg("shape"), arg("lanes") = 1);
  module.def("plan_cuda", &cuda::plan);

  bind_job<Training>(module, "Training");
  bind_job<Evaluation>(module, "Evaluation");
  py::class_<cpu::Kernels>(module, "InstructionSet")
      .def_readonly("name", &cpu::Kernels::name)
      .def_readonly("lanes", &cpu::Kernels::lanes)
      .def(
          "train",
          [](const cpu::Kernels& self, const CheckedJob<Training>& job, long long first,
             long long last, Array<float> state, int slices) {
            const Blueprint& plan = job.fields.blueprint;
            Fields::require(!plan.fewest || plan.lanes == self.lanes, "plan");
            const cpu::Bundling bundling{plan.bundle.layout, plan.bundle.layers.data(),
                                         plan.fewest};
            job.call(self.train, first, last, state, slices, bundling);
          },
          arg("job"), arg("first"), arg("last"), arg("state").noconvert(), arg("slices"))
      .def(
          "evaluate",
          [](const cpu::Kernels& self, const CheckedJob<Evaluation>& job, long long first,
             long long last, Array<float> state, int begin, int end) {
            Fields::require(0 <= begin, "range of rows");
            job.call(self.evaluate, first, last, state, begin, end);
          },
          arg("job"), arg("first"), arg("last"), arg("state").noconvert(), arg("begin"),
          arg("end"));
  module.def("instruction_sets", &cpu::supported, py::return_value_policy::reference);

  module.def("stream_keys", py::vectorize(stream_key));
  module.def(
      "draw",
      [](const Array<unsigned long long>& keys, bool normal, Array<float> out) {
        Fields::require(out.ndim() == 2 && out.shape(0) == keys.size(), "array of draws");
        float* values = out.mutable_data();
        const py::gil_scoped_release released;
        for (py::ssize_t i = 0; i < keys.size(); ++i)
          draw(keys.data()[i], normal, values + i * out.shape(1), out.shape(1));
      },
      arg("keys"), arg("normal"), arg("out").noconvert());
}
