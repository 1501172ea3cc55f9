#include "bindings/windows/windows.hpp"

#include <pybind11/stl.h>

#include <optional>

#include "core/windows/sampler.hpp"
#include "core/windows/sum_tree.hpp"

namespace forestep::bindings {
namespace {

using namespace windows;

template <class T>
void bind_gathering(py::module_& module) {
  module.def(
      "complete_windows",
      [](const Array<T>& values, std::int64_t before, std::int64_t after,
         const std::optional<Array<bool>>& breaks) {
        const Matrix<T> matrix = matrix_of(values);
        if (breaks && breaks->size() != matrix.rows) fail("breaks needs a value for each row.");
        return to_numpy(
            complete_windows(matrix, {before, after}, breaks ? view(*breaks) : std::span<bool>{}));
      },
      py::arg("matrix").noconvert(), py::arg("before"), py::arg("after") = 0,
      py::arg("breaks") = py::none());

  module.def(
      "gather",
      [](const Array<T>& values, const Array<std::int64_t>& rows, std::int64_t before,
         std::int64_t after) {
        const Matrix<T> matrix = matrix_of(values);
        const Extent extent(before, after);
        check_batch(rows.size(), extent, matrix.columns);
        Array<T> windows(std::vector<std::int64_t>{rows.size(), extent.length(), matrix.columns});
        gather(matrix, view(rows), extent, windows.mutable_data());
        return windows;
      },
      py::arg("matrix").noconvert(), py::arg("rows").noconvert(), py::arg("before"),
      py::arg("after") = 0);
}

void bind_replay(py::module_& module) {
  module.def(
      "draw",
      [](std::int64_t range, std::int64_t size, bool recent, std::uint64_t seed,
         std::uint64_t first, std::int64_t batches) {
        if (range < 1 || range > std::int64_t{1} << 53 || size < 0 || batches < 1 ||
            size > 10'000'000 / batches)
          fail("Cannot draw ", size, " of ", range, " states.");
        Array<std::int64_t> places(size * batches);
        for (std::int64_t batch = 0; batch < batches; ++batch) {
          Sampler(seed, first + batch)
              .draw(range, recent, std::span(places.mutable_data() + batch * size, size));
        }
        return places;
      },
      py::arg(), py::arg(), py::arg(), py::arg(), py::arg(), py::arg("batches") = 1);
  py::class_<SumTree>(module, "SumTree")
      .def(py::init<std::int64_t>())
      .def("set",
           [](SumTree& tree, const Array<std::int64_t>& slots, const Array<double>& priorities) {
             if (slots.size() != priorities.size()) fail("Each slot needs one priority.");
             for (py::ssize_t i = 0; i < slots.size(); ++i)
               tree.set(slots.data()[i], priorities.data()[i]);
           })
      .def("find", [](const SumTree& tree, const Array<double>& shares) {
        std::vector<std::int64_t> slots;
        std::vector<double> priorities;
        for (const double share : view(shares)) {
          slots.push_back(tree.find(share));
          priorities.push_back(tree.priority(slots.back()));
        }
        return py::make_tuple(to_numpy(std::move(slots)), to_numpy(std::move(priorities)));
      });
}

}  // namespace

void bind_windows(py::module_ module) {
  bind_gathering<float>(module);
  bind_gathering<double>(module);
  bind_forecasts(module);
  bind_replay(module);
}

}  // namespace forestep::bindings
