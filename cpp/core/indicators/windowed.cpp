// Indicators whose value depends on a window of bars and on nothing older.

#include <memory>

#include "core/indicators/run.hpp"
#include "core/indicators/slide.hpp"
#include "core/indicators/windows.hpp"

namespace forestep::indicators {
namespace {

template <std::size_t In, std::size_t Out, class Window>
void run_slide(const Columns<In, Out>& all, std::size_t period, const Window& window) {
  run_windowed(all, period - 1, span_of(period),
               [&](auto columns) FORESTEP_LAMBDA { return slide(columns, period, window); });
}

// For indicators of several stages: `kernel(piece, one, other)` gets a piece of the bars and two
// scratch columns as long, which stay in the processor's cache. Pieces hold whole sets of blocks.
template <std::size_t In, std::size_t Out, class Kernel>
void run_in_pieces(const Columns<In, Out>& all, std::size_t lookback, std::size_t period,
                   const Kernel& kernel, std::size_t most_threads = kMostThreads) {
  const std::size_t span = span_of(period);
  const std::size_t step = (std::max<std::size_t>(2048, 8 * lookback) / span + 1) * span;
  const auto pieces = [&](auto columns) FORESTEP_LAMBDA {
    const std::size_t longest = std::min(lookback + step, columns.size);
    const std::unique_ptr<double[]> scratch(new double[2 * longest]);
    bool clean = true;
    for (std::size_t start = 0; start + lookback < columns.size; start += step) {
      const auto piece = columns.slice(start, std::min(start + longest, columns.size));
      clean &= kernel(piece, &scratch[0], &scratch[longest]);
    }
    return clean;
  };
  run_windowed(all, lookback, step, pieces, most_threads);
}

void average(const double* values, double* means, std::size_t size, std::size_t period) {
  dispatched([&]() FORESTEP_LAMBDA {
    return slide(Columns<1, 1>{{values}, {means}, size}, period, Mean(period));
  });
}

// Three times the typical price.
template <class At>
FORESTEP_INLINE Vec summed_price(const At& at, std::size_t back = 0) {
  return at(0, back) + at(1, back) + at(2, back);
}

// The sum of the distances from `mean` over the window, in two chains that can overlap.
template <class At>
FORESTEP_INLINE Vec absolute_deviation(const At& at, Vec mean, std::size_t period) {
  Vec even = period % 2 ? magnitude(at(0, period - 1) - mean) : Vec{}, odd{};
  for (std::size_t back = 0; back + 1 < period; back += 2) {
    even += magnitude(at(0, back) - mean);
    odd += magnitude(at(0, back + 1) - mean);
  }
  return even + odd;
}

}  // namespace

void sma(Columns<1, 1> columns, Period period) { run_slide(columns, period, Mean(period)); }

void wma(Columns<1, 1> columns, Period period) { run_slide(columns, period, WeightedMean(period)); }

void sum(Columns<1, 1> columns, Period period) { run_slide(columns, period, Sum(period)); }

void var(Columns<1, 1> columns, Period period) {
  run_slide(columns, period,
            Spread(period, [](Vec, Vec variance) FORESTEP_LAMBDA { return variance; }));
}

void stddev(Columns<1, 1> columns, Period period, double deviations) {
  const auto scaled = [=](Vec, Vec variance)
                          FORESTEP_LAMBDA { return root(variance) * deviations; };
  run_slide(columns, period, Spread(period, scaled));
}

void bbands(Columns<1, 3> columns, Period period, double deviations_up, double deviations_down) {
  const auto bands = [=](Vec mean, Vec variance) FORESTEP_LAMBDA {
    const Vec spread = root(variance);
    return Row<3>{mean + spread * deviations_up, mean, mean - spread * deviations_down};
  };
  run_slide(columns, period, Spread(period, bands));
}

void rolling_max(Columns<1, 1> columns, Period period) {
  run_slide(columns, period, Extreme<true>());
}

void rolling_min(Columns<1, 1> columns, Period period) {
  run_slide(columns, period, Extreme<false>());
}

void midpoint(Columns<1, 1> columns, Period period) { run_slide(columns, period, Middle<1>()); }

void midprice(Columns<2, 1> columns, Period period) { run_slide(columns, period, Middle<2>()); }

void willr(Columns<3, 1> columns, Period period) {
  run_slide(columns, period, PlaceInRange<true>());
}

void stoch(Columns<3, 2> columns, Period fast_k, Period slow_k, Period slow_d) {
  const std::size_t first_fast = fast_k - 1, first_slow = first_fast + slow_k - 1;
  const std::size_t lookback = first_slow + slow_d - 1;
  const auto kernel = [&](auto piece, double* fast, double* slow) FORESTEP_LAMBDA {
    const std::size_t size = piece.size;
    const bool clean = slide(Columns<3, 1>{piece.in, {fast}, size}, fast_k, PlaceInRange<false>());
    average(fast + first_fast, slow + first_fast, size - first_fast, slow_k);
    average(slow + first_slow, piece.out[1] + first_slow, size - first_slow, slow_d);
    std::copy(slow + lookback, slow + size, piece.out[0] + lookback);
    return clean;
  };
  run_in_pieces(columns, lookback, fast_k, kernel);
}

void mfi(Columns<4, 1> columns, Period period) {
  const auto flows = [](const auto& at) FORESTEP_LAMBDA {
    const Vec price = summed_price(at), before = summed_price(at, 1);
    const Vec flow = price * at(3), rounding = tolerance(price, before);
    return Row<2>{only(price - before > rounding, flow), only(price - before < -rounding, flow)};
  };
  run_in_pieces(columns, period, period, [&](auto piece, double* up, double* down) FORESTEP_LAMBDA {
    const bool clean = stream(Columns<4, 2>{piece.in, {up, down}, piece.size}, 1, flows);
    const Columns<2, 1> sums{{up, down}, piece.out, piece.size};
    slide(sums.slice(1, piece.size), period, Share{static_cast<double>(period)});
    return clean;
  });
}

void cci(Columns<3, 1> columns, Period period, void (*poll)()) {
  constexpr std::size_t kTermsPerPoll = 100'000'000;
  std::size_t terms = 0;
  const auto count_terms = [&]() FORESTEP_LAMBDA {
    if ((terms += kBatchBars * period) > kTermsPerPoll) {
      terms = 0;
      poll();
    }
  };
  const auto kernel = [&](auto piece, double* prices, double* means) FORESTEP_LAMBDA {
    const std::size_t bars = period;
    const auto typical = [](const auto& at) FORESTEP_LAMBDA { return summed_price(at) / 3; };
    const auto index = [bars](const auto& at) FORESTEP_LAMBDA {
      const Vec mean = at(1), rounding = kRounding * magnitude(mean), distance = at(0) - mean;
      const Vec deviation = absolute_deviation(at, mean, bars) * (1.0 / bars);
      return only(smaller(deviation, magnitude(distance)) > rounding,
                  distance / (0.015 * deviation));
    };
    const bool clean = stream(Columns<3, 1>{piece.in, {prices}, piece.size}, 0, typical);
    average(prices, means, piece.size, bars);
    stream_settling(Columns<2, 1>{{prices, means}, piece.out, piece.size}, bars - 1, count_terms,
                    index);
    return clean;
  };
  // On one thread, so that an interruption waits for no other.
  run_in_pieces(columns, period - 1, period, kernel, 1);
}

}  // namespace forestep::indicators
