#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/error.hpp"

namespace forestep::state {

// A decision earns a multiple of the body of the candle `distance` bars after it.
struct CandleRule {
  std::int64_t distance;
  double right, wrong, flat;

  void reward(std::span<const double> open, std::span<const double> close,
              std::span<const std::int64_t> decided, const std::int8_t* sides, double* out) const {
    if (distance < 0 || open.size() != close.size()) fail("The candles or their distance are off.");
    const std::array multipliers{wrong, flat, right};
    for (const std::int64_t bar : decided) {
      if (bar < 0 || bar >= std::ssize(close) - distance)
        fail("There is no candle ", distance, " after bar ", bar, ".");
      const double body = close[bar + distance] - open[bar + distance];
      const int side = (*sides > 0) - (*sides < 0), direction = 1 - 2 * std::signbit(body);
      *out++ = multipliers[1 + side * direction] * std::abs(body);
      ++sides;
    }
  }
};

}  // namespace forestep::state
