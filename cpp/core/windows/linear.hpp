#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "core/windows/windows.hpp"

// Linear work on the windows of a series, done without cutting them.
namespace forestep::windows {

// At row t, the `count` values of a finite `column` from t + `first` on.
struct Lags {
  std::span<const double> column;
  std::int64_t first, count;
};

// Writes Z'Z, where Z has a row for each of `rows` that holds the parts side by side. Moving both
// factors one lag on changes a sum only where a run of rows begins or ends. So only each part's
// first lag is multiplied out, and a row costs the width of Z, not its square.
void lagged_products(std::span<const Lags> parts, std::span<const std::int64_t> rows, double* out,
                     const std::function<void()>& poll);

// Writes window x weights + bias for the window that ends at each of `origins`.
void weigh_windows(std::span<const double> series, std::span<const std::int64_t> origins,
                   Matrix<double> weights, const double* bias, double* out);

// Takes scaled forecasts back to the units of their series.
struct Unscaler {
  std::span<const double> series;  // scaled
  std::int64_t window;
  double deviation;
  double scaled_zero;  // a window that stays above this gets no negative forecast

  // Each row was made at one of `origins`, whose value is `latest` in the series' units. Measured
  // from there, a forecast of no change is free of rounding errors. False if any is not finite.
  bool operator()(Matrix<double> scaled, std::span<const std::int64_t> origins,
                  const double* latest, double* out) const;
};

}  // namespace forestep::windows
