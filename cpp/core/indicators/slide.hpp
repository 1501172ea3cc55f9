#pragma once

#include <memory>

#include "core/indicators/stream.hpp"

// Sliding windows at a cost that does not grow with the period.
//
// The bars are cut into blocks no longer than the period, so that every window that ends in a block
// holds that block's first bar, the anchor. A window is then an older part, summed backwards from
// the anchor, and a newer part, summed forwards. Nothing is ever subtracted out again, so nothing
// drifts and no bar outside a window touches its value. Sums are of distances from the anchor,
// which are exactly zero on a flat stretch and keep a variance from cancelling. Each lane takes a
// block.
//
// A Window has a type Part and
//   Part begin(anchor row)       the part that holds nothing, or the anchor alone
//   Part older(Part, row)        one bar more at the old end
//   Part newer(Part, row)        one bar more at the new end
//   finish(older, newer, row)    the outputs of the window that ends with `row`
namespace forestep::indicators {

// Up to this period, summing every window afresh is faster.
inline constexpr std::size_t kShortPeriod = 5;

// Bars move between memory and lanes in pairs, so a block's length is even.
constexpr std::size_t block_of(std::size_t period) { return period - period % 2; }

// The bars that the four lanes cover at once.
constexpr std::size_t span_of(std::size_t period) {
  return kLanes * std::max<std::size_t>(block_of(period), 1);
}

template <class Window>
struct alignas(32) OlderPart {
  typename Window::Part part;
};

// The first `steps` bars of four blocks, which start at bar `anchor`. Returns the probe's sum.
template <std::size_t In, std::size_t Out, class Window>
FORESTEP_INLINE Vec slide_blocks(const Columns<In, Out> columns, std::size_t anchor,
                                 std::size_t steps, std::size_t period, Window& window,
                                 OlderPart<Window>* older) {
  const std::size_t block = block_of(period);
  Row<In> first, second;
  const auto read = [&](std::size_t bar) FORESTEP_LAMBDA {
    for (std::size_t k = 0; k < In; ++k) {
      load_across(columns.in[k] + bar, block, first[k], second[k]);
    }
  };
  read(anchor);
  const auto empty = window.begin(first);
  auto part = empty;
  for (std::size_t step = block; step > 0; step -= 2) {
    read(anchor + step - 1 - period);
    older[step - 1].part = part = window.older(part, second);
    older[step - 2].part = part = window.older(part, first);
  }
  part = empty;
  GapProbe probe;
  for (std::size_t step = 0; step < steps; step += 2) {
    read(anchor + step);
    // Four short runs at once defeat the processor's own prefetching.
    prefetch_bar(columns, anchor + kLanes * (block + step));
    Row<In> both;
    for (std::size_t k = 0; k < In; ++k) both[k] = first[k] + second[k];
    probe.see(both);
    part = window.newer(part, first);
    const Row<Out> early{window.finish(older[step].part, part, first)};
    part = window.newer(part, second);
    const Row<Out> late{window.finish(older[step + 1].part, part, second)};
    for (std::size_t k = 0; k < Out; ++k) {
      store_across(columns.out[k] + anchor + step, block, early[k], late[k]);
    }
  }
  return probe.sum;
}

// Writes the bars from `period - 1` on. Returns whether the inputs had no gap there.
template <std::size_t In, std::size_t Out, class Window>
FORESTEP_INLINE bool slide(const Columns<In, Out> columns, std::size_t period, Window window) {
  const std::size_t lookback = period - 1;
  if (period <= kShortPeriod) {
    return stream(columns, lookback, [&](const auto& at) FORESTEP_LAMBDA {
      const auto row = [&](std::size_t back) FORESTEP_LAMBDA {
        Row<In> values;
        for (std::size_t k = 0; k < In; ++k) values[k] = at(k, back);
        return values;
      };
      const auto empty = window.begin(row(0));
      auto part = empty;
      for (std::size_t back = 1; back < period; ++back) part = window.older(part, row(back));
      return window.finish(part, empty, row(0));
    });
  }
  const std::size_t span = span_of(period), block = block_of(period);
  const std::unique_ptr<OlderPart<Window>[]> older(new OlderPart<Window>[block]);
  GapProbe probe;
  std::size_t anchor = lookback;
  for (; anchor + span <= columns.size; anchor += span) {
    probe.sum += slide_blocks(columns, anchor, block, period, window, older.get());
  }
  if (const std::size_t rest = columns.size - anchor) {
    // The last bars go the same way, in a copy padded with zeros, so that they round the same way.
    Columns<In, Out> padded{{}, {}, lookback + span};
    const std::unique_ptr<double[]> memory(new double[(In + Out) * padded.size]);
    for (std::size_t k = 0; k < In; ++k) {
      double* copy = &memory[k * padded.size];
      padded.in[k] = copy;
      std::copy_n(columns.in[k] + anchor - lookback, lookback + rest, copy);
      std::fill(copy + lookback + rest, copy + padded.size, 0.0);
    }
    for (std::size_t k = 0; k < Out; ++k) padded.out[k] = &memory[(In + k) * padded.size];
    probe.sum += slide_blocks(padded, lookback, std::min(rest, block), period, window, older.get());
    for (std::size_t k = 0; k < Out; ++k) {
      std::copy_n(padded.out[k] + lookback, rest, columns.out[k] + anchor);
    }
  }
  return probe.clean();
}

}  // namespace forestep::indicators
