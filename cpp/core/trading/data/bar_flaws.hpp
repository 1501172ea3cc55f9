#pragma once

#include <cstddef>
#include <cstdint>

namespace forestep::trading {

// What can be wrong with a bar, a bit each.
enum BarFlaw : std::uint8_t {
  kNoTime = 1,
  kUnordered = 2,  // It is no later than the bar before it.
  kOddPrice = 4,   // Some price is not both finite and above zero.
  kInverted = 8,   // The high is below the low.
  kOpenOutside = 16,
  kCloseOutside = 32,
};

struct BarColumns {
  const std::int64_t* time;
  const double *open, *high, *low, *close;
  std::size_t size;
};

// Writes each bar's flaws, and returns those that any bar has.
std::uint8_t find_flaws(BarColumns bars, std::uint8_t* flaws);

}  // namespace forestep::trading
