#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/windows/windows.hpp"

namespace forestep::learning {

struct Candles {
  const std::int64_t* microseconds;
  const double *open, *high, *low, *close, *volume;
  std::int64_t count;
};

// Close, high and low less the open, volume / 1000, hour, day of the week (Sunday 0) and month.
constexpr std::int64_t kCandleFeatures = 7;

// Writes a row per bar: the candle's own features, then one value from each of `indicators`.
void assemble(const Candles& candles, std::span<const double* const> indicators, float* out);

struct Moments {
  std::vector<double> mean, deviation;
};

// Of each column, over the rows that miss no value. NaN if there is no such row.
Moments moments(windows::Matrix<float> matrix);

// In place: (value - mean) x gain, held within plus and minus `limit`. Missing values stay so.
void standardise(std::span<float> values, std::span<const double> mean,
                 std::span<const double> gain, float limit);

}  // namespace forestep::learning
