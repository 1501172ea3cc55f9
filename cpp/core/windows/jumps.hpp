#pragma once

#include <cstdint>
#include <span>

namespace forestep::windows {

enum Jump : std::int8_t { kNoJump, kOutlier, kShift };

// Tells outliers and level shifts from a series' seasons, looking only backwards.
//
// A jump is a change many times the usual size that no earlier season showed at the same point. It
// is an outlier if the next value comes back, and a level shift if that one stays.
//
// `smooth` gets the series without its jumps, and `level` the sum of the shifts that are known at
// each row. So `smooth[0..t] + level[t]` is the history up to row t, moved to that row's level,
// and it depends on no later value. Rows that are `explained` are never jumps.
void find_jumps(std::span<const double> values, std::span<const bool> explained,
                std::span<const std::int64_t> seasons, double* smooth, double* level,
                std::int8_t* jumps);

}  // namespace forestep::windows
