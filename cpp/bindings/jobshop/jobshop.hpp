#pragma once

#include "bindings/common.hpp"
#include "core/jobshop/shop.hpp"

namespace forestep::bindings {

template <class T>
std::vector<T> copy(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

// The getter of a vector in a bound struct, as an array that shares its memory.
template <class Owner, class T>
auto as_array(std::vector<T> Owner::* field) {
  return [field](const py::object& owner) {
    const std::vector<T>& values = owner.cast<const Owner&>().*field;
    return Array<T>(std::ssize(values), values.data(), owner);
  };
}

// The arrays (machine, start, end) that Python's `Plan` takes.
inline py::tuple to_python(jobshop::Plan&& plan) {
  return py::make_tuple(to_numpy(std::move(plan.machine)), to_numpy(std::move(plan.start)),
                        to_numpy(std::move(plan.end)));
}

void bind_jobshop_search(py::module_ module);
void bind_dispatch(py::module_ module);

}  // namespace forestep::bindings
