#pragma once

#include <algorithm>
#include <cmath>

#include "core/indicators/indicators.hpp"
#include "core/indicators/vector.hpp"

// The walk over the bars, four at a time.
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

// Asks for the memory of a bar, which need not exist.
template <std::size_t In, std::size_t Out>
FORESTEP_INLINE void prefetch_bar(const Columns<In, Out>& columns, std::size_t bar) {
  const auto fetch = [bar](const double* column) FORESTEP_LAMBDA {
    const auto address = reinterpret_cast<std::uintptr_t>(column) + bar * sizeof(double);
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  };
  for (const double* column : columns.in) fetch(column);
  for (const double* column : columns.out) fetch(column);
}

inline constexpr std::size_t kBatchBars = 64;
inline constexpr std::size_t kAheadBars = 128;

// Calls `finish(k, result)` for each of `Count` vectors, with `source(k)` put through the stages.
// A loop to a stage keeps each chain of operations short enough for the processor to overlap them.
template <std::size_t Count, class Source, class Finish>
FORESTEP_INLINE void run_stages(const Source& source, const Finish& finish) {
  for (std::size_t k = 0; k < Count; ++k) finish(k, source(k));
}

template <std::size_t Count, class Source, class Finish, class Stage, class... Later>
FORESTEP_INLINE void run_stages(const Source& source, const Finish& finish, const Stage& stage,
                                const Later&... later) {
  alignas(32) decltype(source(0)) results[Count];
  run_stages<Count>(
      source, [&](std::size_t k, const auto& result) FORESTEP_LAMBDA { results[k] = result; });
  run_stages<Count>([&](std::size_t k) FORESTEP_LAMBDA { return stage(results[k]); }, finish,
                    later...);
}

// Computes the bars from `first` on, four at a time, and returns whether they had no gap.
// `step(at)` comes first, where `at(input, back)` reads those bars or the ones `back` earlier. Each
// later stage takes the result of the one before. `settle()` follows each full batch.
template <std::size_t In, std::size_t Out, class Settle, class Step, class... Stages>
FORESTEP_INLINE bool stream_settling(const Columns<In, Out> columns, std::size_t first,
                                     const Settle& settle, const Step& step,
                                     const Stages&... stages) {
  GapProbe probe;
  const auto begin = [&](const auto& at) FORESTEP_LAMBDA {
    Row<In> row;
    for (std::size_t k = 0; k < In; ++k) row[k] = at(k);
    probe.see(row);
    return step(at);
  };
  std::size_t bar = first;
  for (; bar + kBatchBars <= columns.size; bar += kBatchBars) {
    const auto source = [&](std::size_t vector) FORESTEP_LAMBDA {
      const std::size_t from = bar + vector * kLanes;
      prefetch_bar(columns, from + kAheadBars);
      return begin([&](std::size_t input, std::size_t back = 0)
                       FORESTEP_LAMBDA { return load(columns.in[input] + from - back); });
    };
    const auto finish = [&](std::size_t vector, const auto& result) FORESTEP_LAMBDA {
      const Row<Out> row{result};
      for (std::size_t k = 0; k < Out; ++k) store(columns.out[k] + bar + vector * kLanes, row[k]);
    };
    run_stages<kBatchBars / kLanes>(source, finish, stages...);
    settle();
  }
  for (; bar < columns.size; bar += kLanes) {
    const std::size_t last = std::min(kLanes, columns.size - bar) - 1;
    const auto source = [&](std::size_t) FORESTEP_LAMBDA {
      return begin([&](std::size_t input, std::size_t back = 0) FORESTEP_LAMBDA {
        const double* from = columns.in[input] + bar - back;
        return last == kLanes - 1 ? load(from)
                                  : Vec{from[0], from[last > 0], from[last], from[last]};
      });
    };
    const auto finish = [&](std::size_t, const auto& result) FORESTEP_LAMBDA {
      const Row<Out> row{result};
      for (std::size_t k = 0; k < Out; ++k) {
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
          if (lane <= last) columns.out[k][bar + lane] = row[k][lane];
        }
      }
    };
    run_stages<1>(source, finish, stages...);
  }
  return probe.clean();
}

template <std::size_t In, std::size_t Out, class... Stages>
FORESTEP_INLINE bool stream(const Columns<In, Out> columns, std::size_t first,
                            const Stages&... stages) {
  return stream_settling(columns, first, [] {}, stages...);
}

}  // namespace forestep::indicators
