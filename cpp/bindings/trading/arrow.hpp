#pragma once

#include "bindings/common.hpp"

namespace forestep::bindings {

// The capsules of Arrow's C data interface for a table. A column is an array of floats, whole
// numbers or flags; a pair of microsecond times and their zone; or a pair of codes and a tuple of
// the texts that they stand for. NaN, NaT and None become nulls.
py::tuple arrow_table(const py::dict& columns);

}  // namespace forestep::bindings
