#include "core/windows/linear.hpp"

#include <pybind11/stl.h>

#include <cmath>
#include <tuple>

#include "bindings/windows/windows.hpp"
#include "core/windows/jumps.hpp"

namespace forestep::bindings {
namespace {

using namespace windows;

Array<double> products(
    const std::vector<std::tuple<Array<double>, std::int64_t, std::int64_t>>& given,
    const Array<std::int64_t>& rows) {
  constexpr std::int64_t kWidest = 20'000;
  std::vector<Lags> parts;
  std::int64_t width = 0;
  for (const auto& [column, first, count] : given) {
    if (count < 1 || count > kWidest - width) fail("A window holds 1 to ", kWidest, " values.");
    width += count;
    parts.push_back({view(column), first, count});
  }
  if (parts.empty()) fail("A window needs a column.");
  Array<double> sums({width, width});
  double* out = sums.mutable_data();
  {
    const py::gil_scoped_release released;
    lagged_products(parts, view(rows), out, check_signals);
  }
  return sums;
}

Array<double> weigh(const Array<double>& series, const Array<std::int64_t>& origins,
                    const Array<double>& given, const Array<double>& bias) {
  const Matrix<double> weights = matrix_of(given);
  if (bias.size() != weights.columns) fail("Each column of weights needs a bias.");
  check_batch(origins.size(), {1, 0}, weights.columns);
  Array<double> sums({std::int64_t{origins.size()}, weights.columns});
  double* out = sums.mutable_data();
  {
    const py::gil_scoped_release released;
    weigh_windows(view(series), view(origins), weights, bias.data(), out);
  }
  return sums;
}

bool unscale(const Array<double>& scaled, const Array<std::int64_t>& origins,
             const Array<double>& latest, const Array<double>& series, std::int64_t window,
             double deviation, double scaled_zero, Array<double>& out) {
  const Matrix<double> matrix = matrix_of(scaled);
  if (origins.size() != matrix.rows || latest.size() != matrix.rows || out.size() != scaled.size())
    fail("Each forecast needs an origin, a latest value and room.");
  return Unscaler{view(series), window, deviation, scaled_zero}(matrix, view(origins),
                                                                latest.data(), out.mutable_data());
}

py::tuple jumps(const Array<double>& values, const Array<bool>& explained,
                const Array<std::int64_t>& starts, const Array<std::int64_t>& lengths,
                const Array<std::int64_t>& seasons) {
  const std::int64_t rows = values.size();
  if (explained.size() != rows || starts.size() != lengths.size())
    fail("The arrays differ in size.");
  for (const std::int64_t season : view(seasons)) {
    if (season < 1 || season > 1'000'000'000) fail("A season cannot be ", season, " steps long.");
  }
  std::vector<double> smooth(rows, std::nan("")), level(rows);
  std::vector<std::int8_t> kinds(rows);
  for (py::ssize_t series = 0; series < starts.size(); ++series) {
    const std::int64_t start = starts.data()[series], length = lengths.data()[series];
    if (start < 0 || length < 0 || length > rows - start) fail("A series lies outside the rows.");
    find_jumps(view(values).subspan(start, length), view(explained).subspan(start, length),
               view(seasons), smooth.data() + start, level.data() + start, kinds.data() + start);
  }
  return py::make_tuple(to_numpy(std::move(smooth)), to_numpy(std::move(level)),
                        to_numpy(std::move(kinds)));
}

}  // namespace

void bind_forecasts(py::module_& module) {
  module.def("lagged_products", &products);
  module.def("find_jumps", &jumps);
  module.def("weigh_windows", &weigh);
  module.def("unscale_forecasts", &unscale, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg(), py::arg(), py::arg().noconvert());
}

}  // namespace forestep::bindings
