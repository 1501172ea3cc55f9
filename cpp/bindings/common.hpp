#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <span>
#include <utility>
#include <vector>

#include "core/error.hpp"

namespace forestep::bindings {

namespace py = pybind11;

// Contiguous, and never converted with a loss. Outputs also need `py::arg().noconvert()`.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> view(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// Hands a vector's memory to numpy without a copy.
template <class T, class Allocator>
Array<T> to_numpy(std::vector<T, Allocator>&& values) {
  using Vector = std::vector<T, Allocator>;
  auto* owned = new Vector(std::move(values));
  py::capsule owner(owned, [](void* held) { delete static_cast<Vector*>(held); });
  return Array<T>(static_cast<py::ssize_t>(owned->size()), owned->data(), owner);
}

// Lets Ctrl-C through. Long kernels call it now and then, with or without the GIL.
inline void check_signals() {
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_network(py::module_ module);
void bind_indicators(py::module_ module);
void bind_windows(py::module_ module);
void bind_learning(py::module_ module);
void bind_trading(py::module_ module);
void bind_jobshop(py::module_ module);

}  // namespace forestep::bindings
