#include <pybind11/stl.h>

#include <mutex>

#include "bindings/common.hpp"
#include "core/dense/network.hpp"
#include "core/dense/vectors.hpp"

namespace forestep::bindings {
namespace {

using dense::Network;
using Arrays = std::vector<Array<float>>;

dense::View view_of(const Array<float>& matrix) {
  if (matrix.ndim() != 2) fail("Expected a matrix, not an array of ", matrix.ndim(), " axes.");
  return {matrix.data(), matrix.shape(0), matrix.shape(1), matrix.shape(1)};
}

std::vector<Network::Layer> layers_of(const Arrays& arrays) {
  std::vector<Network::Layer> layers;
  for (std::size_t at = 0; at < arrays.size(); at += 2) {
    const dense::View weights = view_of(arrays[at]);
    if (at + 1 == arrays.size() || arrays[at + 1].size() != weights.rows)
      fail("A layer needs a bias for each output.");
    layers.push_back({weights, arrays[at + 1].data()});
  }
  return layers;
}

// A network together with the arrays that it borrows.
class HeldNetwork {
 public:
  HeldNetwork(Arrays arrays, bool tanh)
      : arrays_(std::move(arrays)), network_(layers_of(arrays_), tanh) {}

  Array<float> forward(const Array<float>& given) {
    const dense::View values = view_of(given);
    Array<float> result({values.rows, network_.outputs()});
    alone([&, out = result.mutable_data()] { network_.forward(values, out); });
    return result;
  }

  void gradients(const Array<float>& given, Arrays arrays) {
    const auto size = [](const Array<float>& array) { return array.size(); };
    if (!std::ranges::equal(arrays, arrays_, {}, size, size))
      fail("Each array needs a gradient of its size.");
    std::vector<Network::Gradient> out;
    for (std::size_t at = 0; at < arrays.size(); at += 2)
      out.push_back({arrays[at].mutable_data(), arrays[at + 1].mutable_data()});
    alone([&, slope = view_of(given)] { network_.gradients(slope, out); });
  }

  Array<float> input_gradient(const Array<float>& given, std::int64_t last) {
    if (last < 1 || last > network_.inputs()) fail("The network has no ", last, " inputs.");
    const dense::View slope = view_of(given);
    Array<float> result({slope.rows, last});
    alone([&, out = result.mutable_data()] { network_.input_gradient(slope, last, out); });
    return result;
  }

 private:
  template <class Work>
  void alone(const Work& work) {
    const py::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    work();
  }

  Arrays arrays_;
  Network network_;
  std::mutex mutex_;
};

}  // namespace

void bind_dense(py::module_ module) {
  module.attr("IS_WIDE") = dense::is_wide();
  py::class_<HeldNetwork>(module, "Dense")
      .def(py::init<Arrays, bool>(), py::arg("arrays").noconvert(), py::arg("tanh"))
      .def("forward", &HeldNetwork::forward)
      .def("gradients", &HeldNetwork::gradients, py::arg("slope"), py::arg("out").noconvert())
      .def("input_gradient", &HeldNetwork::input_gradient);
}

}  // namespace forestep::bindings
