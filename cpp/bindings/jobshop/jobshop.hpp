#pragma once

#include "bindings/common.hpp"
#include "core/jobshop/goals.hpp"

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

template <class... Vectors>
void check_sizes(const jobshop::Shop& shop, const Vectors&... vectors) {
  if (((std::ssize(vectors) != shop.operations()) || ...))
    fail("A plan needs one value per operation.");
}

inline void check_previous(const jobshop::Shop& shop, const jobshop::Previous& previous) {
  check_sizes(shop, previous.machine, previous.start);
  if (!previous.worker.empty()) check_sizes(shop, previous.worker);
}

inline int checked_threads(int threads) {
  if (threads < 1 || threads > 1024) fail("workers must be from 1 to 1024, not ", threads, ".");
  return threads;
}

void bind_jobshop_plans(py::module_ module);
void bind_jobshop_search(py::module_ module);
void bind_dispatch(py::module_ module);

}  // namespace forestep::bindings
