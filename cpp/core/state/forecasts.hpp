#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "core/dispatch.hpp"
#include "core/state/windows.hpp"

namespace forestep::state {

// Takes scaled forecasts back to the units of their series.
struct Unscaler {
  std::span<const double> series;  // scaled
  std::int64_t window;
  double deviation;
  double scaled_zero;  // a window that stays above this gets no negative forecast

  // Each row was made at one of `origins`, whose value is `latest` in the series' units. Measured
  // from there, a forecast of no change is free of rounding errors. False if any is not finite.
  FORESTEP_INLINE bool operator()(Matrix<double> scaled, const std::int64_t* origins,
                                  const double* latest, double* out) const {
    const std::int64_t horizon = scaled.columns;
    for (std::int64_t row = 0; row < scaled.rows; ++row) {
      const std::int64_t origin = origins[row];
      if (window < 1 || origin < window - 1 || origin >= std::ssize(series))
        fail("The window at row ", origin, " reaches outside the series.");
      const double last = series[origin], level = latest[row], factor = deviation;
      const double* given = scaled.row(row);
      double* forecast = out + row * horizon;
      std::uint64_t signs = 0;
      for (std::int64_t step = 0; step < horizon; ++step) {
        forecast[step] = level + (given[step] - last) * factor;
        signs |= std::bit_cast<std::uint64_t>(forecast[step]);
      }
      const auto above_zero = [&](double value) { return value > scaled_zero; };
      if (signs >> 63 &&
          std::ranges::all_of(series.subspan(origin + 1 - window, window), above_zero)) {
        for (double& value : std::span(forecast, horizon)) value = std::max(value, 0.0);
      }
    }
    return all_finite(scaled.values, scaled.rows * horizon);
  }
};

}  // namespace forestep::state
