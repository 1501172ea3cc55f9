#include "core/trading/learning/features.hpp"

#include <chrono>

#include "core/dispatch.hpp"
#include "core/stretches.hpp"

namespace forestep::learning {
namespace {

constexpr std::int64_t kHour = 3'600'000'000;
constexpr std::int64_t kDay = 24 * kHour;
constexpr std::int64_t kStretch = 65'536, kRowsPerThread = 2 * kStretch;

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

FORESTEP_KERNEL void add_block(const float* values, std::size_t count, const float* origin,
                               double* __restrict sums, double* __restrict squares) {
  for (std::size_t i = 0; i < count; ++i) {
    const double offset = double{values[i]} - origin[i];
    sums[i] += offset;
    squares[i] += offset * offset;
  }
}

// A row repeated, so that a block of rows is one long loop whatever the number of columns.
template <class T>
std::vector<float> tiled(std::span<const T> row) {
  std::vector<float> block;
  while (block.size() < 256) block.insert(block.end(), row.begin(), row.end());
  return block;
}

void assemble_rows(const Candles& candles, std::span<const double* const> indicators,
                   std::int64_t first, std::int64_t stop, float* out) {
  Calendar calendar;
  out += first * (kCandleFeatures + std::ssize(indicators));
  for (std::int64_t bar = first; bar < stop; ++bar) {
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

}  // namespace

void assemble(const Candles& candles, std::span<const double* const> indicators, float* out) {
  in_stretches(candles.count, kStretch, kRowsPerThread, [&](std::int64_t first, std::int64_t stop) {
    assemble_rows(candles, indicators, first, stop, out);
  });
}

Moments moments(windows::Matrix<float> matrix) {
  const auto columns = static_cast<std::size_t>(matrix.columns);
  // Offsets from a real row keep the sums small, and a constant column's exactly 0.
  std::vector<float> origin;
  std::vector<double> sums, squares;
  double count = 0;
  // A few rows at a time, so that they are still in the cache once they have been checked.
  constexpr std::int64_t kRows = 512;
  for (std::int64_t row = 0; row < matrix.rows; row += kRows) {
    const windows::Matrix<float> part{matrix.row(row), std::min(kRows, matrix.rows - row),
                                      matrix.columns};
    for_each_complete_run(part, [&](std::int64_t first, std::int64_t stop) {
      if (origin.empty()) {
        origin = tiled(std::span(part.row(first), columns));
        sums = squares = std::vector<double>(origin.size());
      }
      const std::span run(part.row(first), part.row(stop));
      for (std::size_t at = 0; at < run.size(); at += origin.size())
        add_block(&run[at], std::min(origin.size(), run.size() - at), origin.data(), sums.data(),
                  squares.data());
      count += static_cast<double>(stop - first);
    });
  }
  Moments found{std::vector<double>(columns, NAN), std::vector<double>(columns, NAN)};
  for (std::size_t column = 0; count > 0 && column < columns; ++column) {
    double mean = 0, square = 0;
    for (std::size_t at = column; at < origin.size(); at += columns) {
      mean += sums[at] / count;
      square += squares[at] / count;
    }
    found.mean[column] = origin[column] + mean;
    found.deviation[column] = std::sqrt(std::max(square - mean * mean, 0.0));
  }
  return found;
}

void standardise(std::span<float> values, std::span<const double> mean,
                 std::span<const double> gain, float limit) {
  const std::vector<float> means = tiled(mean), gains = tiled(gain);
  const std::int64_t rows = std::ssize(values) / std::ssize(mean);
  in_stretches(rows, kStretch, kRowsPerThread, [&](std::size_t first, std::size_t stop) {
    const std::size_t end = stop * mean.size();
    for (std::size_t at = first * mean.size(); at < end; at += means.size())
      scale_block(&values[at], std::min(means.size(), end - at), means.data(), gains.data(), limit);
  });
}

}  // namespace forestep::learning
