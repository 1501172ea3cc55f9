#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/dispatch.hpp"
#include "core/indicators/indicators.hpp"
#include "core/tasks.hpp"

// What surrounds every kernel: the warm-up, the rule for gaps, dispatch and threads.
namespace forestep::indicators {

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

// Runs `kernel` from the first known bar. It must write the bars from `lookback` on, and return
// false if they hold a gap. What it computed in the `reach` bars from a gap then becomes NaN.
template <std::size_t In, std::size_t Out, class Kernel>
void run_between_gaps(const Columns<In, Out>& all, std::size_t lookback, std::size_t reach,
                      const Kernel& kernel) {
  const std::size_t start = next_bar(all, 0, false);
  blank(all, 0, std::min(start + lookback, all.size));
  if (start + lookback >= all.size) return;
  const auto columns = all.slice(start, all.size);
  const bool clean = kernel(columns);
  const auto suspect = clean ? columns.slice(0, lookback + 1) : columns;
  std::size_t blanked = 0;
  for (std::size_t gap = 0; (gap = next_bar(suspect, gap, true)) < suspect.size; ++gap) {
    const std::size_t stop = std::min(gap + reach, columns.size);
    blank(columns, std::max(gap, blanked), stop);
    blanked = stop;
  }
}

// For a kernel that carries its state from the first bar to the last.
template <std::size_t In, std::size_t Out, class Kernel>
void run_recursive(const Columns<In, Out>& all, std::size_t lookback, const Kernel& kernel) {
  run_between_gaps(all, lookback, all.size, [&](const Columns<In, Out>& columns) {
    return dispatched([&]() FORESTEP_LAMBDA { return kernel(columns); });
  });
}

// Fewer bars do not pay for starting a thread, and more threads only wait for memory.
inline constexpr std::size_t kBarsPerThread = 250'000, kMostThreads = 4;
inline constexpr std::size_t kBarsPerTask = 32'768;

// For a kernel that looks no further back than `lookback`, and whose bits stay the same when it
// starts any multiple of `grain` bars later. Threads share a long series.
template <std::size_t In, std::size_t Out, class Kernel>
void run_windowed(const Columns<In, Out>& all, std::size_t lookback, std::size_t grain,
                  const Kernel& kernel, std::size_t most_threads = kMostThreads) {
  run_between_gaps(all, lookback, lookback + 1, [&](const Columns<In, Out>& columns) {
    const auto compute = [&](const Columns<In, Out>& part) {
      return dispatched([&]() FORESTEP_LAMBDA { return kernel(part); });
    };
    const std::size_t threads = std::min(columns.size / kBarsPerThread, most_threads);
    if (threads < 2) return compute(columns);
    const std::size_t step = (kBarsPerTask / grain + 1) * grain;
    return all_tasks((columns.size - lookback + step - 1) / step, threads, [&](std::size_t task) {
      return compute(
          columns.slice(task * step, std::min((task + 1) * step + lookback, columns.size)));
    });
  });
}

}  // namespace forestep::indicators
