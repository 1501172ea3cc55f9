#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/indicators/indicators.hpp"
#include "core/indicators/vector.hpp"

// What every kernel shares: the walk over the bars, the warm-up and the rule for gaps.
namespace forestep::indicators {

// Adds up the inputs in passing, which is cheaper than a pass of its own to look for gaps.
// An overflow is a false alarm that only costs time.
struct GapProbe {
  Vec sum{};

  template <std::size_t In>
  FORESTEP_INLINE void see(const Row<In>& row) {
    Vec part = row[0];
    for (std::size_t k = 1; k < In; ++k) part += row[k];
    sum += part;
  }
  FORESTEP_INLINE bool clean() const { return std::isfinite(total(sum)); }
};

// Reads one bar the way `stream` reads four, so that a formula serves the warm-up too.
template <std::size_t In, std::size_t Out>
auto bar_at(const Columns<In, Out>& columns, std::size_t bar) {
  return [&columns, bar](std::size_t input, std::size_t back = 0) {
    return columns.in[input][bar - back];
  };
}

inline constexpr std::size_t kSettleEvery = 64;

// Stores `step(at)` for the bars from `first` on, four at a time, where `at(input, back)` reads
// those bars, or the ones `back` earlier. Returns whether the inputs had no gap there.
template <std::size_t In, std::size_t Out, class Step, class Settle>
FORESTEP_INLINE bool stream(const Columns<In, Out> columns, std::size_t first, const Step& step,
                            const Settle& settle) {
  GapProbe probe;
  const auto compute = [&](const auto& at) FORESTEP_LAMBDA {
    Row<In> row;
    for (std::size_t k = 0; k < In; ++k) row[k] = at(k);
    probe.see(row);
    return Row<Out>{step(at)};
  };
  const std::size_t rest = (columns.size - first) % kLanes;
  const std::size_t whole = columns.size - rest;
  std::size_t bar = first;
  while (bar < whole) {
    const std::size_t pause = bar + kSettleEvery;
    for (const std::size_t stop = std::min(pause, whole); bar < stop; bar += kLanes) {
      const Row<Out> row = compute([&](std::size_t input, std::size_t back = 0) FORESTEP_LAMBDA {
        return load(columns.in[input] + bar - back);
      });
      for (std::size_t k = 0; k < Out; ++k) store(columns.out[k] + bar, row[k]);
    }
    if (bar == pause) settle();
  }
  if (rest) {
    const Row<Out> row = compute([&](std::size_t input, std::size_t back = 0) FORESTEP_LAMBDA {
      const double* from = columns.in[input] + bar - back;
      return Vec{from[0], from[rest / 2], from[rest - 1], from[0]};
    });
    for (std::size_t k = 0; k < Out; ++k) {
      const Vec values = row[k];
      std::memcpy(columns.out[k] + bar, &values, rest * sizeof(double));
    }
  }
  return probe.clean();
}

template <std::size_t In, std::size_t Out, class Step>
FORESTEP_INLINE bool stream(const Columns<In, Out> columns, std::size_t first, const Step& step) {
  return stream(columns, first, step, [] {});
}

// The first bar from `start` on that is a gap (or, with `gap` false, is none), or the size.
template <std::size_t In, std::size_t Out>
std::size_t next_bar(const Columns<In, Out>& columns, std::size_t start, bool gap) {
  for (; start < columns.size; ++start) {
    bool known = true;
    for (const double* column : columns.in) known &= std::isfinite(column[start]);
    if (known != gap) break;
  }
  return start;
}

template <std::size_t In, std::size_t Out>
void blank(const Columns<In, Out>& columns, std::size_t start, std::size_t stop) {
  for (double* column : columns.out) {
    std::fill(column + start, column + stop, std::numeric_limits<double>::quiet_NaN());
  }
}

enum class Memory { kWindow, kForever };

// Runs `kernel` from the first known bar. It must write the bars from `lookback` on, and return
// false if they hold a gap; what it computed from a gap is then overwritten with NaN.
template <std::size_t In, std::size_t Out, class Kernel>
void run(const Columns<In, Out>& all, std::size_t lookback, Memory memory, const Kernel& kernel) {
  const std::size_t start = next_bar(all, 0, false);
  blank(all, 0, std::min(start + lookback, all.size));
  if (start + lookback >= all.size) return;
  const auto columns = all.slice(start, all.size);
  const bool clean = dispatched([&]() FORESTEP_LAMBDA { return kernel(columns); });
  const auto suspect = clean ? columns.slice(0, lookback + 1) : columns;
  const std::size_t reach = memory == Memory::kWindow ? lookback + 1 : columns.size;
  std::size_t blanked = 0;
  for (std::size_t gap = 0; (gap = next_bar(suspect, gap, true)) < suspect.size; ++gap) {
    const std::size_t stop = std::min(gap + reach, columns.size);
    blank(columns, std::max(gap, blanked), stop);
    blanked = stop;
  }
}

}  // namespace forestep::indicators
