#pragma once

#include "bindings/common.hpp"
#include "core/jobshop/shop.hpp"

namespace forestep::bindings {

// The arrays (machine, start, end) that Python's `Plan` takes.
inline py::tuple to_python(jobshop::Plan&& plan) {
  return py::make_tuple(to_numpy(std::move(plan.machine)), to_numpy(std::move(plan.start)),
                        to_numpy(std::move(plan.end)));
}

void bind_jobshop_search(py::module_ module);
void bind_dispatch(py::module_ module);

}  // namespace forestep::bindings
