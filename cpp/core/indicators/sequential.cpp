// Indicators that are computed in one walk over the bars.

#include "core/indicators/run.hpp"
#include "core/indicators/smoothing.hpp"
#include "core/indicators/stream.hpp"

namespace forestep::indicators {
namespace {

// The formulas take one bar during a warm-up, and four after it.

constexpr auto percent = [](auto part, auto whole)
                             FORESTEP_LAMBDA { return only(whole != 0, part / whole * 100); };

constexpr auto true_range = [](const auto& at) FORESTEP_LAMBDA {
  const auto high = at(0), low = at(1), close = at(2, 1);
  return larger(high - low, larger(magnitude(high - close), magnitude(low - close)));
};

constexpr auto gain_and_move = [](const auto& at) FORESTEP_LAMBDA {
  const auto change = at(0) - at(0, 1);
  return std::array{only(change > 0, change), magnitude(change)};
};

constexpr auto relative_strength = [](const auto& sums) FORESTEP_LAMBDA {
  const auto [gains, moves] = sums;
  return percent(gains, moves) + only(moves == 0, moves + 50);
};

// Wilder's directional movement, up and down.
constexpr auto up_and_down = [](const auto& at) FORESTEP_LAMBDA {
  const auto rise = at(0) - at(0, 1), fall = at(1, 1) - at(1);
  return std::array{only(rise > only(fall > 0, fall), rise),
                    only(fall > only(rise > 0, rise), fall)};
};

// The same with its sign, and without.
constexpr auto directional_move = [](const auto& at) FORESTEP_LAMBDA {
  const auto [up, down] = up_and_down(at);
  return std::array{up - down, up + down};
};

// Both directional indicators have the true range as their divisor, so it cancels here.
constexpr auto directional_index = [](const auto& sums) FORESTEP_LAMBDA {
  return percent(magnitude(sums[0]), sums[1]);
};

template <std::size_t In, class Formula>
std::array<double, 2> summed_moves(const Columns<In, 1>& columns, std::size_t last, Formula moves) {
  std::array<double, 2> sums{};
  for (std::size_t bar = 1; bar <= last; ++bar) {
    const auto [part, whole] = moves(bar_at(columns, bar));
    sums = {sums[0] + part, sums[1] + whole};
  }
  return sums;
}

Seed seed_of(const double* values, std::size_t count) {
  Seed seed;
  for (std::size_t bar = 0; bar < count; ++bar) seed.add(values[bar]);
  return seed;
}

// Gives `formula(now, before)` of each bar and the one `period` bars earlier.
template <class Formula>
void compare_with_earlier(Columns<1, 1> all, std::size_t period, const Formula& formula) {
  run_windowed(all, period, kBatchBars, [&](auto columns) FORESTEP_LAMBDA {
    return stream(columns, period, [&formula, period](const auto& at) FORESTEP_LAMBDA {
      return formula(at(0), at(0, period));
    });
  });
}

// The lags, at bar `last`, of exponential averages of which each smooths the one before it.
template <std::size_t Depth>
std::array<double, Depth> chained_lags(const double* values, std::size_t last, std::size_t period) {
  std::array<Seed, Depth> seeds;
  std::array<double, Depth> lags{}, inputs{};
  for (std::size_t bar = 0; bar <= last; ++bar) {
    double input = values[bar];
    for (std::size_t k = 0; k < Depth && bar >= k * (period - 1); ++k) {
      const std::size_t seeded = (k + 1) * (period - 1);
      if (bar <= seeded) seeds[k].add(input);
      if (bar == seeded) lags[k] = seeds[k].lag();
      if (bar > seeded) lags[k] = ema_decay(period) * (lags[k] + (input - inputs[k]));
      inputs[k] = input;
      input -= lags[k];
    }
  }
  return lags;
}

// Mulloy's double or triple average. The lag of each later average in the chain is itself the
// average of the lag before it.
template <std::size_t Depth>
void chained_average(Columns<1, 1> all, std::size_t period) {
  const std::size_t lookback = Depth * (period - 1);
  run_recursive(all, lookback, [&](auto columns) FORESTEP_LAMBDA {
    std::array<double, 3> lags{};
    std::ranges::copy(chained_lags<Depth>(columns.in[0], lookback, period), lags.begin());
    columns.out[0][lookback] = columns.in[0][lookback] - lags[0] + (Depth - 1) * lags[1] - lags[2];
    const double decay = ema_decay(period);
    Lag first(decay, lags[0]);
    const double weight = 2.0 / (period + 1);
    DecayingSum second(decay, lags[1]), third(decay, lags[2]);
    const auto settle = [&]() FORESTEP_LAMBDA { clear_faded(first, second, third); };
    const auto once = [&](const auto& at) FORESTEP_LAMBDA {
      const Vec lag = first.after(at(0) - at(0, 1));
      return Row<2>{at(0) - lag, lag};
    };
    const auto twice = [&](const Row<2>& row) FORESTEP_LAMBDA {
      const Vec lag = second.add(row[1] * weight);
      if constexpr (Depth == 2) {
        return row[0] + lag;
      } else {
        return row[0] + (lag + lag) - third.add(lag * weight);
      }
    };
    return stream_settling(columns, lookback + 1, settle, once, twice);
  });
}

// Gives `output(average true range, close)`.
template <class Output>
void average_range(Columns<3, 1> all, std::size_t period, const Output& output) {
  run_recursive(all, period, [&](auto columns) FORESTEP_LAMBDA {
    Seed seed;
    for (std::size_t bar = 1; bar <= period; ++bar) seed.add(true_range(bar_at(columns, bar)));
    columns.out[0][period] = output(seed.mean(), columns.in[2][period]);
    Average average(wilder_decay(period), seed.mean());
    const auto settle = [&]() FORESTEP_LAMBDA { average.settle(); };
    const auto step = [&](const auto& at)
                          FORESTEP_LAMBDA { return output(average.add(true_range(at)), at(2)); };
    return stream_settling(columns, period + 1, settle, step);
  });
}

// The movement up (0) or down (1), in percent of the true range.
template <std::size_t Side>
void directional_indicator(Columns<3, 1> all, std::size_t period) {
  constexpr auto move_and_range = [](const auto& at) FORESTEP_LAMBDA {
    return std::array{up_and_down(at)[Side], true_range(at)};
  };
  run_recursive(all, period, [&](auto columns) FORESTEP_LAMBDA {
    Moves moves(wilder_decay(period), summed_moves(columns, period - 1, move_and_range));
    const auto settle = [&]() FORESTEP_LAMBDA { moves.settle(); };
    const auto add = [&](const Row<2>& move) FORESTEP_LAMBDA { return moves.add(move); };
    const auto share = [](const Row<2>& sums) FORESTEP_LAMBDA { return percent(sums[0], sums[1]); };
    return stream_settling(columns, period, settle, move_and_range, add, share);
  });
}

}  // namespace

void ema(Columns<1, 1> all, Period period) {
  run_recursive(all, period - 1, [&](auto columns) FORESTEP_LAMBDA {
    const Seed seed = seed_of(columns.in[0], period);
    columns.out[0][period - 1] = seed.mean();
    Lag lag(ema_decay(period), seed.lag());
    const auto settle = [&]() FORESTEP_LAMBDA { clear_faded(lag); };
    const auto average = [&](const auto& at)
                             FORESTEP_LAMBDA { return at(0) - lag.after(at(0) - at(0, 1)); };
    return stream_settling(columns, period, settle, average);
  });
}

void dema(Columns<1, 1> all, Period period) { chained_average<2>(all, period); }

void tema(Columns<1, 1> all, Period period) { chained_average<3>(all, period); }

void macd(Columns<1, 3> all, Period fast, Period slow, Period signal) {
  if (slow < fast) std::swap(fast, slow);
  const std::size_t lookback = slow - 1 + signal - 1;
  run_recursive(all, lookback, [&](auto columns) FORESTEP_LAMBDA {
    const double* prices = columns.in[0];
    double fast_start = seed_of(prices + slow - fast, fast).lag();
    double slow_start = seed_of(prices, slow).lag();
    Seed seed;
    seed.add(slow_start - fast_start);
    for (std::size_t bar = slow; bar <= lookback; ++bar) {
      fast_start = ema_decay(fast) * (fast_start + (prices[bar] - prices[bar - 1]));
      slow_start = ema_decay(slow) * (slow_start + (prices[bar] - prices[bar - 1]));
      seed.add(slow_start - fast_start);
    }
    columns.out[0][lookback] = seed.last();
    columns.out[1][lookback] = seed.mean();
    columns.out[2][lookback] = seed.last() - seed.mean();

    Lag fast_lag(ema_decay(fast), fast_start), slow_lag(ema_decay(slow), slow_start);
    DecayingSum trigger(ema_decay(signal), seed.mean());
    const double weight = 2.0 / (signal + 1);
    const auto settle = [&]() FORESTEP_LAMBDA { clear_faded(slow_lag, fast_lag, trigger); };
    const auto difference = [&](const auto& at) FORESTEP_LAMBDA {
      const Vec moves = at(0) - at(0, 1);
      return slow_lag.after(moves) - fast_lag.after(moves);
    };
    const auto outputs = [&](Vec line) FORESTEP_LAMBDA {
      const Vec average = trigger.add(line * weight);
      return Row<3>{line, average, line - average};
    };
    return stream_settling(columns, lookback + 1, settle, difference, outputs);
  });
}

void rsi(Columns<1, 1> all, Period period) {
  run_recursive(all, period, [&](auto columns) FORESTEP_LAMBDA {
    const auto sums = summed_moves(columns, period, gain_and_move);
    columns.out[0][period] = relative_strength(sums);
    Moves moves(wilder_decay(period), sums);
    const auto settle = [&]() FORESTEP_LAMBDA { moves.settle(); };
    const auto add = [&](const auto& at) FORESTEP_LAMBDA { return moves.add(gain_and_move(at)); };
    return stream_settling(columns, period + 1, settle, add, relative_strength);
  });
}

void trange(Columns<3, 1> all) {
  run_windowed(all, 1, kBatchBars,
               [](auto columns) FORESTEP_LAMBDA { return stream(columns, 1, true_range); });
}

void atr(Columns<3, 1> all, Period period) {
  average_range(all, period, [](auto range, auto) FORESTEP_LAMBDA { return range; });
}

void natr(Columns<3, 1> all, Period period) { average_range(all, period, percent); }

void plus_di(Columns<3, 1> all, Period period) { directional_indicator<0>(all, period); }

void minus_di(Columns<3, 1> all, Period period) { directional_indicator<1>(all, period); }

void adx(Columns<3, 1> all, Period period) {
  const std::size_t lookback = 2 * period - 1;
  run_recursive(all, lookback, [&](auto columns) FORESTEP_LAMBDA {
    const double decay = wilder_decay(period);
    auto sums = summed_moves(columns, period - 1, directional_move);
    Seed seed;
    for (std::size_t bar = period; bar <= lookback; ++bar) {
      const auto [net, move] = directional_move(bar_at(columns, bar));
      sums = {decay * sums[0] + net, decay * sums[1] + move};
      seed.add(directional_index(sums));
    }
    columns.out[0][lookback] = seed.mean();
    Moves moves(decay, sums);
    Average average(decay, seed.mean());
    const auto settle = [&]() FORESTEP_LAMBDA {
      average.settle();
      moves.settle();
    };
    const auto add = [&](const Row<2>& move) FORESTEP_LAMBDA { return moves.add(move); };
    const auto smooth = [&](Vec index) FORESTEP_LAMBDA { return average.add(index); };
    return stream_settling(columns, lookback + 1, settle, directional_move, add, directional_index,
                           smooth);
  });
}

void mom(Columns<1, 1> all, Period period) {
  compare_with_earlier(all, period,
                       [](Vec now, Vec before) FORESTEP_LAMBDA { return now - before; });
}

void roc(Columns<1, 1> all, Period period) {
  compare_with_earlier(all, period, [](Vec now, Vec before) FORESTEP_LAMBDA {
    return only(before != 0, (now / before - 1) * 100);
  });
}

void rocp(Columns<1, 1> all, Period period) {
  compare_with_earlier(all, period, [](Vec now, Vec before) FORESTEP_LAMBDA {
    return only(before != 0, (now - before) / before);
  });
}

void rocr(Columns<1, 1> all, Period period) {
  compare_with_earlier(all, period, [](Vec now, Vec before) FORESTEP_LAMBDA {
    return only(before != 0, now / before);
  });
}

void obv(Columns<2, 1> all) {
  run_recursive(all, 0, [](auto columns) FORESTEP_LAMBDA {
    double balance = columns.out[0][0] = columns.in[1][0];
    return stream(columns, 1, [&](const auto& at) FORESTEP_LAMBDA {
      const Vec flow = only(at(0) > at(0, 1), at(1)) - only(at(0) < at(0, 1), at(1));
      // One bar after another: regrouped sums would let rounding move the balance of a flat bar.
      const double first = balance + flow[0], second = first + flow[1], third = second + flow[2];
      balance = third + flow[3];
      return Vec{first, second, third, balance};
    });
  });
}

bool may_have_gap(const double* values, std::size_t size) {
  return dispatched([=]() FORESTEP_LAMBDA {
    // Several sums at once, as each addition waits for the one before it.
    constexpr std::size_t kSums = 4;
    Row<kSums> sums{};
    std::size_t bar = 0;
    for (; bar + kSums * kLanes <= size; bar += kSums * kLanes) {
      for (std::size_t k = 0; k < kSums; ++k) sums[k] += load(values + bar + k * kLanes);
    }
    GapProbe probe;
    probe.see(sums);
    for (; bar < size; ++bar) probe.sum += splat(values[bar]);
    return !probe.clean();
  });
}

}  // namespace forestep::indicators
