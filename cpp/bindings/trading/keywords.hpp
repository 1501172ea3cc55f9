// Reading the keywords of orders and rules, as a strategy wrote them.
#pragma once

#include <vector>

#include "bindings/common.hpp"
#include "core/trading/rules.hpp"

namespace forestep::bindings {

double read_number(py::handle value, const char* name);

// The keywords of `buy`, `sell`, `modify` or `set_exits`.
trading::Request read_request(const py::dict& keywords);

// One symbol's `Rules`. The arrays that they borrow are added to `arrays`.
trading::Rules read_rules(const py::dict& keywords, int bars, std::vector<py::object>& arrays);

template <class T>
const T* borrow(py::handle values, py::ssize_t length, const char* name,
                std::vector<py::object>& arrays) {
  const auto array = Array<T>::ensure(values);
  if (!array || array.size() != length) fail(name, " needs ", length, " values.");
  arrays.push_back(array);
  return array.data();
}

}  // namespace forestep::bindings
