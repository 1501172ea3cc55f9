#pragma once

#include "bindings/common.hpp"
#include "core/windows/windows.hpp"

namespace forestep::bindings {

template <class T>
windows::Matrix<T> matrix_of(const Array<T>& values) {
  if (values.ndim() != 2 || values.shape(1) < 1)
    fail("A feature matrix has a row per time step and at least one column.");
  return {values.data(), values.shape(0), values.shape(1)};
}

inline void check_batch(std::int64_t count, windows::Extent extent, std::int64_t columns) {
  constexpr double kMaxValues = 1e9;
  if (count < 0 || 1.0 * count * extent.length() * columns > kMaxValues)
    fail("A batch holds at most a billion values, not ", count, " windows of ", extent.length(),
         " x ", columns, ".");
}

void bind_forecasts(py::module_& module);

}  // namespace forestep::bindings
