#include <pybind11/stl.h>

#include "bindings/common.hpp"
#include "core/tasks.hpp"
#include "core/trading/data/grouping.hpp"
#include "core/trading/data/runs.hpp"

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

py::tuple merge_bars(const Array<double>& high, const Array<double>& low,
                     const Array<double>& volume, const Array<std::int64_t>& starts) {
  if (low.size() != high.size() || volume.size() != high.size())
    fail("The columns differ in length.");
  Array<double> highest(starts.size()), lowest(starts.size()), total(starts.size());
  trading::merge_runs({high.data(), low.data(), volume.data()}, high.size(), view(starts),
                      {highest.mutable_data(), lowest.mutable_data(), total.mutable_data()});
  return py::make_tuple(highest, lowest, total);
}

}  // namespace

void bind_bars(py::module_ module) {
  module.def("group_rows", group_rows);
  module.def("merge_runs", merge_bars);
  module.def("period_starts", [](const Array<std::int64_t>& stamps, std::int64_t length) {
    return to_numpy(trading::period_starts(view(stamps), length));
  });
}

}  // namespace forestep::bindings
