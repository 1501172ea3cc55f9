// Reading the keywords of orders and rules, as a strategy wrote them.
#pragma once

#include <string_view>
#include <vector>

#include "bindings/common.hpp"
#include "core/trading/rules.hpp"

namespace forestep::bindings {

// Calls `visit(name, value)` for each keyword that is not None.
template <class Visit>
void for_each(const py::dict& keywords, Visit visit) {
  for (const auto [key, value] : keywords) {
    if (value.is_none()) continue;
    Py_ssize_t length = 0;
    const char* name = PyUnicode_AsUTF8AndSize(key.ptr(), &length);
    if (!name) throw py::error_already_set();
    visit(std::string_view(name, length), value);
  }
}

double read_number(py::handle value, const char* name);

// The keywords of `buy`, `sell`, `modify` or `set_exits`.
trading::Request read_request(const py::dict& keywords);

// One symbol's `Rules`. The arrays that they borrow are added to `arrays`.
trading::Rules read_rules(const py::dict& keywords, int bars, std::vector<py::object>& arrays);

template <class T>
const T* borrow(py::handle values, py::ssize_t length, const char* name,
                std::vector<py::object>& arrays) {
  const auto array = py::isinstance<Array<T>>(values) ? py::reinterpret_borrow<Array<T>>(values)
                                                      : Array<T>::ensure(values);
  if (!array || array.size() != length) fail(name, " needs ", length, " values.");
  arrays.push_back(array);
  return array.data();
}

}  // namespace forestep::bindings
