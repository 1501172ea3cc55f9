#include "core/state/features.hpp"

#include <chrono>

#include "core/dispatch.hpp"

namespace forestep::state {
namespace {

constexpr std::int64_t kHour = 3'600'000'000;
constexpr std::int64_t kDay = 24 * kHour;

// Remembers the last date, because most bars share theirs with the bar before.
struct Calendar {
  std::int64_t day = INT64_MIN;
  float weekday = 0, month = 0;

  void turn_to(std::int64_t today) {
    if (today == day) return;
    day = today;
    // The calendar repeats every 400 years, which keeps any stamp within chrono's range.
    const std::chrono::sys_days date{std::chrono::days{today % 146'097}};
    weekday = static_cast<float>(std::chrono::weekday{date}.c_encoding());
    month = static_cast<float>(unsigned{std::chrono::year_month_day{date}.month()});
  }
};

FORESTEP_KERNEL void scale_block(float* __restrict values, std::size_t count, const float* mean,
                                 const float* gain, float limit) {
  for (std::size_t i = 0; i < count; ++i) {
    // Adding value - value turns an infinity into NaN, which the comparisons then let through.
    float scaled = (values[i] - mean[i]) * gain[i] + (values[i] - values[i]);
    scaled = scaled > limit ? limit : scaled;
    values[i] = scaled < -limit ? -limit : scaled;
  }
}

FORESTEP_KERNEL void add_rows(const float* __restrict values, std::int64_t rows,
                              std::int64_t columns, const float* __restrict origin,
                              double* __restrict sums, double* __restrict squares) {
  for (std::int64_t row = 0; row < rows; ++row, values += columns) {
    for (std::int64_t column = 0; column < columns; ++column) {
      const double offset = double{values[column]} - origin[column];
      sums[column] += offset;
      squares[column] += offset * offset;
    }
  }
}

}  // namespace

void assemble(const Candles& candles, std::span<const double* const> indicators, float* out) {
  Calendar calendar;
  for (std::int64_t bar = 0; bar < candles.count; ++bar) {
    const std::int64_t stamp = candles.microseconds[bar];
    const bool before_epoch = stamp % kDay < 0;
    calendar.turn_to(stamp / kDay - before_epoch);
    const double open = candles.open[bar];
    *out++ = static_cast<float>(candles.close[bar] - open);
    *out++ = static_cast<float>(candles.high[bar] - open);
    *out++ = static_cast<float>(candles.low[bar] - open);
    *out++ = static_cast<float>(candles.volume[bar] / 1000);
    *out++ = static_cast<float>((stamp % kDay + (before_epoch ? kDay : 0)) / kHour);
    *out++ = calendar.weekday;
    *out++ = calendar.month;
    for (const double* indicator : indicators) *out++ = static_cast<float>(indicator[bar]);
  }
}

Moments moments(Matrix<float> matrix) {
  std::vector<double> sums(matrix.columns), squares(matrix.columns);
  // Offsets from a real row keep the sums small, and a constant column's exactly 0.
  const float* origin = nullptr;
  double count = 0;
  for_each_complete_run(matrix, [&](std::int64_t first, std::int64_t stop) {
    if (!origin) origin = matrix.row(first);
    add_rows(matrix.row(first), stop - first, matrix.columns, origin, sums.data(), squares.data());
    count += static_cast<double>(stop - first);
  });
  Moments found;
  for (std::int64_t column = 0; column < matrix.columns; ++column) {
    const double offset = sums[column] / count;
    found.mean.push_back(origin ? origin[column] + offset : NAN);
    found.deviation.push_back(std::sqrt(std::max(squares[column] / count - offset * offset, 0.0)));
  }
  return found;
}

void standardise(std::span<float> values, std::span<const double> mean,
                 std::span<const double> gain, float limit) {
  // Repeating the constants over many rows gives one long loop, whatever the number of columns.
  std::vector<float> means, gains;
  while (means.size() < std::min<std::size_t>(values.size(), 512)) {
    means.insert(means.end(), mean.begin(), mean.end());
    gains.insert(gains.end(), gain.begin(), gain.end());
  }
  for (std::size_t first = 0; first < values.size(); first += means.size())
    scale_block(&values[first], std::min(means.size(), values.size() - first), means.data(),
                gains.data(), limit);
}

}  // namespace forestep::state
