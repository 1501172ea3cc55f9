#include "core/trading/data/bar_flaws.hpp"

#include <limits>

#include "core/dispatch.hpp"

namespace forestep::trading {

FORESTEP_KERNEL std::uint8_t find_flaws(BarColumns bars, std::uint8_t* __restrict flaws) {
  const auto own_flaws = [bars](std::size_t bar) FORESTEP_LAMBDA {
    const double open = bars.open[bar], high = bars.high[bar], low = bars.low[bar],
                 close = bars.close[bar];
    const auto plain = [](double price) FORESTEP_LAMBDA {
      return -std::int64_t{price > 0} &
             -std::int64_t{price < std::numeric_limits<double>::infinity()};
    };
    // Whole masks, so that a vector of bars needs no branch.
    const auto mask = [](bool holds) FORESTEP_LAMBDA { return -std::int64_t{holds}; };
    return (mask(bars.time[bar] == std::numeric_limits<std::int64_t>::min()) & kNoTime) |
           (~(plain(open) & plain(high) & plain(low) & plain(close)) & kOddPrice) |
           (mask(high < low) & kInverted) |
           ((mask(open > high) | mask(open < low)) & kOpenOutside) |
           ((mask(close > high) | mask(close < low)) & kCloseOutside);
  };
  if (bars.size == 0) return 0;
  std::uint8_t all = flaws[0] = static_cast<std::uint8_t>(own_flaws(0));
  for (std::size_t bar = 1; bar < bars.size; ++bar) {
    const std::int64_t order = bars.time[bar] <= bars.time[bar - 1] ? kUnordered : 0;
    all |= flaws[bar] = static_cast<std::uint8_t>(own_flaws(bar) | order);
  }
  return all;
}

}  // namespace forestep::trading
