// Runs of consecutive bars, each of which becomes one longer bar.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace forestep::trading {

// The first of each run of stamps that lie in the same period. Periods count from stamp 0.
std::vector<std::int64_t> period_starts(std::span<const std::int64_t> stamps, std::int64_t length);

template <class Number>
struct RangeAndVolume {
  Number *high, *low, *volume;
};

// Each run lasts from its entry in `starts` to the next, and the last one to the end of the bars.
void merge_runs(RangeAndVolume<const double> bars, std::int64_t count,
                std::span<const std::int64_t> starts, RangeAndVolume<double> merged);

}  // namespace forestep::trading
