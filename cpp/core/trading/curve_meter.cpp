#include "core/trading/curve_meter.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/trading/market.hpp"

namespace forestep::trading {

namespace {

using Sums = CurveMeter::Sums;
using Lanes = double __attribute__((vector_size(32)));
constexpr int kLanes = CurveMeter::kLanes, kBlock = 32;

FORESTEP_INLINE double deepest_fall(const Sums& sums) {
  if (sums.trough == sums.peak) return sums.deepest;
  return std::max(sums.deepest, (sums.peak - sums.trough) / sums.peak);
}

FORESTEP_INLINE void follow_drawdown(Sums& sums, double value, int step) {
  if (value >= sums.peak) {
    sums.deepest = deepest_fall(sums);
    sums.longest = std::max(sums.longest, step - sums.peak_step - 1);
    sums.trough = sums.peak = value;
    sums.peak_step = step;
  } else {
    sums.trough = std::min(sums.trough, value);
  }
}

FORESTEP_INLINE void add_value(Sums& sums, double value) {
  if (sums.steps == 0) {
    sums.first = sums.peak = sums.trough = value;
  } else if (!sums.ruined) {
    const double change = (value - sums.last) / sums.last,
                 loss = std::min(change - sums.floor, 0.0);
    const int lane = sums.steps % kLanes;
    sums.changes[lane] += change;
    sums.squares[lane] += change * change;
    sums.downside[lane] += loss * loss;
    ++sums.returns;
  }
  follow_drawdown(sums, value, sums.steps++);
  sums.last = value;
  sums.ruined |= value <= 0;
}

// Adds whole blocks of values, up to one that reaches zero, and returns how many values that was.
// The value before them is at `values[-1]`.
FORESTEP_KERNEL int add_blocks(Sums& kept, const double* values, int count) {
  Sums sums = kept;
  Lanes changes, squares, downside;
  std::memcpy(&changes, &sums.changes, sizeof changes);
  std::memcpy(&squares, &sums.squares, sizeof squares);
  std::memcpy(&downside, &sums.downside, sizeof downside);
  int done = 0;
  for (; done + kBlock <= count; done += kBlock) {
    const double* block = values + done;
    Lanes low, high, before, after;
    std::memcpy(&low, block, sizeof low);
    high = low;
    for (int at = kLanes; at < kBlock; at += kLanes) {
      std::memcpy(&after, block + at, sizeof after);
      low = after < low ? after : low;
      high = after > high ? after : high;
    }
    const double lowest = std::min(std::min(low[0], low[1]), std::min(low[2], low[3]));
    const double highest = std::max(std::max(high[0], high[1]), std::max(high[2], high[3]));
    if (!(lowest > 0)) break;
    // Out of the market a curve stands still, and its returns would add nothing.
    const bool still = lowest == highest && lowest == block[-1] && sums.floor <= 0;
    for (int at = 0; at < kBlock && !still; at += kLanes) {
      std::memcpy(&before, block + at - 1, sizeof before);
      std::memcpy(&after, block + at, sizeof after);
      const Lanes change = (after - before) / before, excess = change - sums.floor;
      const Lanes loss = excess < 0 ? excess : Lanes{};
      changes += change;
      squares += change * change;
      downside += loss * loss;
    }
    // Most of a curve lies below its peak, where only the lowest value of a block matters.
    if (highest < sums.peak) {
      sums.trough = std::min(sums.trough, lowest);
    } else {
      for (int at = 0; at < kBlock; ++at) follow_drawdown(sums, block[at], sums.steps + done + at);
    }
  }
  std::memcpy(&sums.changes, &changes, sizeof changes);
  std::memcpy(&sums.squares, &squares, sizeof squares);
  std::memcpy(&sums.downside, &downside, sizeof downside);
  sums.steps += done;
  sums.returns += done;
  sums.last = values[done - 1];
  kept = sums;
  return done;
}

}  // namespace

void CurveMeter::restart() {
  sums_.changes = sums_.squares = sums_.downside = {};
  sums_.steps = sums_.returns = sums_.peak_step = sums_.longest = 0;
  sums_.deepest = 0;
  sums_.ruined = false;
  samples_.clear();
}

void CurveMeter::add(std::span<const double> piece) {
  const int count = static_cast<int>(piece.size());
  for (const std::ptrdiff_t step : sampled_.subspan(samples_.size())) {
    if (step >= sums_.steps + count) break;
    samples_.push_back(piece[step - sums_.steps]);
  }
  int at = 0;
  while (at < count && (at == 0 || sums_.steps % kLanes)) add_value(sums_, piece[at++]);
  if (at < count && !sums_.ruined) at += add_blocks(sums_, piece.data() + at, count - at);
  while (at < count) add_value(sums_, piece[at++]);
}

CurveStatistics CurveMeter::statistics() const {
  const double growth = sums_.steps ? sums_.last / sums_.first : kNone;
  if (sums_.steps < 2 || !(sums_.first > 0)) return {growth, kNone, kNone, kNone, 0, 0};
  const auto total = [](const auto& lanes) {
    return std::accumulate(lanes.begin(), lanes.end(), 0.0);
  };
  const int returns = sums_.returns;
  const double sum = total(sums_.changes), squares = total(sums_.squares);
  const double mean = sum / returns, spread = squares - sum * mean;
  const double variance = spread > 1e-12 * squares ? spread / (returns - 1) : 0;
  return {growth,
          mean,
          returns > 1 ? std::sqrt(variance) : kNone,
          std::sqrt(total(sums_.downside) / returns),
          deepest_fall(sums_),
          std::max(sums_.longest, sums_.steps - 1 - sums_.peak_step)};
}

}  // namespace forestep::trading
