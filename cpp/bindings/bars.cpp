#include <pybind11/stl.h>

#include "bindings/common.hpp"
#include "core/tasks.hpp"
#include "core/trading/data/grouping.hpp"

namespace forestep::bindings {
namespace {

constexpr py::ssize_t kRowsWorthThreads = 200'000;

py::tuple group_rows(const Array<std::int32_t>& codes, std::size_t groups,
                     const std::vector<Array<std::int64_t>>& columns) {
  const trading::Grouping grouping(view(codes), groups);
  std::vector<Array<std::int64_t>> grouped;
  std::vector<std::int64_t*> outputs;
  for (const auto& column : columns) {
    if (column.size() != codes.size()) fail("The columns differ in length.");
    outputs.push_back(grouped.emplace_back(column.size()).mutable_data());
  }
  const int threads = codes.size() < kRowsWorthThreads ? 1 : static_cast<int>(usable_threads(4));
  {
    py::gil_scoped_release released;
    each_task(static_cast<int>(columns.size()), threads,
              [&](int k) { grouping.arrange(columns[k].data(), outputs[k]); });
  }
  return py::make_tuple(grouping.starts(), grouped);
}

}  // namespace

void bind_bars(py::module_ module) { module.def("group_rows", group_rows); }

}  // namespace forestep::bindings
