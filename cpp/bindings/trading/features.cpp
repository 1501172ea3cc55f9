#include "core/trading/learning/features.hpp"

#include <pybind11/stl.h>

#include "bindings/windows/windows.hpp"
#include "core/trading/learning/candle.hpp"

namespace forestep::bindings {
namespace {

using namespace learning;
using namespace windows;

Array<float> assemble_features(const Array<std::int64_t>& time,
                               const std::vector<Array<double>>& series) {
  constexpr std::size_t kPrices = 5;
  if (series.size() < kPrices) fail("Features need open, high, low, close and volume.");
  std::vector<const double*> data;
  for (const auto& one : series) {
    if (one.size() != time.size()) fail("A feature needs one value for each bar.");
    data.push_back(one.data());
  }
  const auto indicators = std::span(data).subspan(kPrices);
  Array<float> features(
      std::vector<std::int64_t>{time.size(), kCandleFeatures + std::ssize(indicators)});
  assemble({time.data(), data[0], data[1], data[2], data[3], data[4], time.size()}, indicators,
           features.mutable_data());
  return features;
}

// A state and the next one overlap in all but a row, so both are views of one block.
py::tuple transitions(const Array<float>& features, const Array<std::int64_t>& rows,
                      const Array<float>& rewards, std::int64_t history,
                      const Array<std::int64_t>& chosen) {
  const auto places = view(chosen);
  const Matrix<float> matrix = matrix_of(features), payoffs = matrix_of(rewards);
  const Extent extent(history, 1);
  const std::int64_t count = std::ssize(places), size = history * matrix.columns;
  check_batch(count, extent, matrix.columns);
  if (payoffs.rows != rows.size()) fail("Each state needs a row of rewards.");
  Array<float> reward(std::vector<std::int64_t>{count, payoffs.columns});
  gather(payoffs, places, {1, 0}, reward.mutable_data());
  std::vector<std::int64_t> ends;
  ends.reserve(count);
  for (const std::int64_t place : places) ends.push_back(rows.data()[place]);
  Array<float> block(count * (size + matrix.columns) + matrix.columns);
  gather(matrix, ends, extent, block.mutable_data());
  const std::vector<std::int64_t> shape{count, size}, strides{4 * (size + matrix.columns), 4};
  return py::make_tuple(py::array_t<float>(shape, strides, block.data(), block),
                        py::array_t<float>(shape, strides, block.data() + matrix.columns, block),
                        reward);
}

Array<double> candle_rewards(const CandleRule& rule, const Array<double>& open,
                             const Array<double>& close, const Array<std::int64_t>& decided,
                             const Array<std::int8_t>& sides) {
  if (open.size() != close.size()) fail("Each candle needs an open and a close.");
  if (sides.size() != decided.size()) fail("Each decision needs one side.");
  const auto opens = view(open), closes = view(close);
  Array<double> rewards(decided.size());
  double* out = rewards.mutable_data();
  const std::int8_t* side = sides.data();
  for (const std::int64_t bar : view(decided)) *out++ = rule.reward(opens, closes, bar, *side++);
  return rewards;
}

}  // namespace

void bind_features(py::module_& module) {
  module.def("assemble", &assemble_features);
  module.def("moments", [](const Array<float>& features) {
    Moments found = moments(matrix_of(features));
    return py::make_tuple(to_numpy(std::move(found.mean)), to_numpy(std::move(found.deviation)));
  });
  module.def(
      "standardise",
      [](Array<float>& features, const Array<double>& mean, const Array<double>& gain,
         float limit) {
        if (mean.size() != matrix_of(features).columns || gain.size() != mean.size())
          fail("The scaler has ", mean.size(), " features, not ", features.shape(1), ".");
        standardise({features.mutable_data(), view(features).size()}, view(mean), view(gain),
                    limit);
      },
      py::arg().noconvert(), py::arg(), py::arg(), py::arg());
  py::class_<CandleRule>(module, "CandleRule")
      .def(py::init<std::int64_t, double, double, double>())
      .def("rewards", &candle_rewards);
  module.def("transitions", &transitions);
}

}  // namespace forestep::bindings
