#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "core/error.hpp"

namespace forestep::learning {

// A decision earns a multiple of the body of the candle `distance` bars after it.
struct CandleRule {
  std::int64_t distance;
  double right, wrong, flat;

  double reward(std::span<const double> open, std::span<const double> close, std::int64_t decided,
                int side) const {
    if (distance < 0 || decided < 0 || decided >= std::ssize(close) - distance)
      fail("There is no candle ", distance, " after bar ", decided, ".");
    const double body = close[decided + distance] - open[decided + distance];
    const int agreement = ((side > 0) - (side < 0)) * (1 - 2 * std::signbit(body));
    return std::array{wrong, flat, right}[1 + agreement] * std::abs(body);
  }
};

}  // namespace forestep::learning
