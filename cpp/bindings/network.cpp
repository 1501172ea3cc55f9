#include "core/network/network.hpp"

#include <pybind11/stl.h>

#include "bindings/common.hpp"

namespace forestep::bindings {
namespace {

using network::Activation;
using network::Network;

Network make_network(const std::vector<Array<float>>& arrays, bool tanh) {
  if (arrays.size() % 2) fail("Every layer needs weights and a bias.");
  std::vector<Network::Layer> layers;
  for (std::size_t at = 0; at < arrays.size(); at += 2) {
    const Array<float>&matrix = arrays[at], &bias = arrays[at + 1];
    if (matrix.ndim() != 2) fail("A layer's weights must have the shape (outputs, inputs).");
    layers.push_back({static_cast<std::size_t>(matrix.shape(1)),
                      static_cast<std::size_t>(matrix.shape(0)),
                      {matrix.data(), matrix.data() + matrix.size()},
                      {bias.data(), bias.data() + bias.size()}});
  }
  return {layers, tanh ? Activation::kTanh : Activation::kRelu};
}

Array<float> forward(const Network& network, const Array<float>& values) {
  if (values.ndim() != 2 || std::cmp_not_equal(values.shape(1), network.inputs()))
    fail("This network takes rows of ", network.inputs(), " values.");
  Array<float> result({values.shape(0), static_cast<py::ssize_t>(network.outputs())});
  float* out = result.mutable_data();
  {
    const py::gil_scoped_release released;
    network.forward(values.data(), values.shape(0), out);
  }
  return result;
}

}  // namespace

void bind_network(py::module_ module) {
  py::class_<Network>(module, "Dense")
      .def(py::init(&make_network), py::arg("arrays"), py::arg("tanh") = false)
      .def_property_readonly("inputs", &Network::inputs)
      .def_property_readonly("outputs", &Network::outputs)
      .def("forward", &forward);
}

}  // namespace forestep::bindings
