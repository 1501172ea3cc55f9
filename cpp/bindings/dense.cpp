#include <pybind11/stl.h>

#include <optional>

#include "bindings/common.hpp"
#include "core/dense/product.hpp"

namespace forestep::bindings {
namespace {

using Strided = py::array_t<float, 0>;

// Copies `matrix` where neither its rows nor its columns are contiguous.
dense::View view_of(Strided& matrix) {
  if (matrix.ndim() != 2) fail("A product needs two matrices.");
  constexpr py::ssize_t kSize = sizeof(float);
  const auto runs_along = [&](int axis) {
    return matrix.strides(axis) == kSize && matrix.strides(1 - axis) % kSize == 0;
  };
  const bool transposed = !runs_along(1) && runs_along(0);
  if (!transposed && !runs_along(1)) {
    matrix = Array<float>(matrix);
    return {matrix.data(), matrix.shape(0), matrix.shape(1), matrix.shape(1)};
  }
  return {matrix.data(), matrix.shape(0), matrix.shape(1), matrix.strides(transposed) / kSize,
          transposed};
}

Array<float> product(Strided left_array, Strided right_array,
                     const std::optional<Array<float>>& bias, bool rectify,
                     const std::optional<Array<float>>& gate) {
  const dense::View left = view_of(left_array), right = view_of(right_array);
  if (left.columns != right.rows)
    fail("A layer of ", right.rows, " inputs cannot take ", left.columns, " values.");
  Array<float> out({left.rows, right.columns});
  if ((bias && bias->size() != right.columns) || (gate && gate->size() != out.size()))
    fail("The bias or the gate does not fit the layer.");
  const dense::Finish finish{bias ? bias->data() : nullptr, rectify, gate ? gate->data() : nullptr};
  float* values = out.mutable_data();
  {
    py::gil_scoped_release released;
    dense::product(left, right, finish, values);
  }
  return out;
}

}  // namespace

void bind_dense(py::module_ module) {
  module.attr("IS_WIDE") = dense::is_wide();
  module.def("product", &product);
}

}  // namespace forestep::bindings
