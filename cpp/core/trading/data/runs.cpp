#include "core/trading/data/runs.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace forestep::trading {

std::vector<std::int64_t> period_starts(std::span<const std::int64_t> stamps, std::int64_t length) {
  if (length < 1) fail("A period needs a length.");
  std::vector<std::int64_t> starts;
  // Unsigned, so that a stamp before the period's beginning is far beyond its end too.
  const auto period = static_cast<std::uint64_t>(length);
  for (std::size_t row = 0; row < stamps.size();) {
    starts.push_back(static_cast<std::int64_t>(row));
    const std::int64_t rest = stamps[row] % length;
    const std::uint64_t begin =
        static_cast<std::uint64_t>(stamps[row]) - rest - period * (rest < 0);
    while (++row < stamps.size() && static_cast<std::uint64_t>(stamps[row]) - begin < period) {
    }
  }
  return starts;
}

void merge_runs(RangeAndVolume<const double> bars, std::int64_t count,
                std::span<const std::int64_t> starts, RangeAndVolume<double> merged) {
  for (std::size_t run = 0; run < starts.size(); ++run) {
    const std::int64_t first = starts[run], end = run + 1 < starts.size() ? starts[run + 1] : count;
    if (first < 0 || first >= end || end > count) fail("The runs must follow one another.");
    double high = bars.high[first], low = bars.low[first], volume = bars.volume[first];
    for (std::int64_t bar = first + 1; bar < end; ++bar) {
      high = std::max(high, bars.high[bar]);
      low = std::min(low, bars.low[bar]);
      volume += bars.volume[bar];
    }
    merged.high[run] = high;
    merged.low[run] = low;
    merged.volume[run] = volume;
  }
}

}  // namespace forestep::trading
