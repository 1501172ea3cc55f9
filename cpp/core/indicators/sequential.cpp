// Indicators that are computed in one walk over the bars.

#include "core/indicators/run.hpp"
#include "core/indicators/smoothing.hpp"
#include "core/indicators/stream.hpp"

namespace forestep::indicators {
namespace {

// The formulas take one bar during a warm-up, and four after it.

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
  return only(moves != 0, gains / moves * 100) + only(moves == 0, moves + 50);
};

// Wilder's directional movement, with its sign and without.
constexpr auto directional_move = [](const auto& at) FORESTEP_LAMBDA {
  const auto rise = at(0) - at(0, 1), fall = at(1, 1) - at(1);
  const auto up = only(rise > only(fall > 0, fall), rise),
             down = only(fall > only(rise > 0, rise), fall);
  return std::array{up - down, up + down};
};

// Both directional indicators have the true range as their divisor, so it cancels here.
constexpr auto directional_index = [](const auto& sums) FORESTEP_LAMBDA {
  const auto [net, moves] = sums;
  return only(moves != 0, magnitude(net) / moves * 100);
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

// Writes `seed` at bar `seeded`, and after it the exponential average of what the stages give: a
// value and its change since the bar before.
template <std::size_t In, class Settle, class... Stages>
FORESTEP_INLINE bool smooth(const Columns<In, 1>& columns, std::size_t seeded, const Seed& seed,
                            double decay, const Settle& settle, const Stages&... stages) {
  columns.out[0][seeded] = seed.mean();
  Lag lag(decay, seed.lag());
  const auto settle_all = [&]() FORESTEP_LAMBDA {
    if (lag.faded()) lag.clear();
    settle();
  };
  const auto average = [&](const Row<2>& row)
                           FORESTEP_LAMBDA { return row[0] - lag.after(row[1]); };
  return stream_settling(columns, seeded + 1, settle_all, stages..., average);
}

Seed seed_of(const double* values, std::size_t count) {
  Seed seed;
  for (std::size_t bar = 0; bar < count; ++bar) seed.add(values[bar]);
  return seed;
}

}  // namespace

void ema(Columns<1, 1> all, Period period) {
  run_recursive(all, period - 1, [&](auto columns) FORESTEP_LAMBDA {
    const Seed seed = seed_of(columns.in[0], period);
    columns.out[0][period - 1] = seed.mean();
    Lag lag(ema_decay(period), seed.lag());
    const auto settle = [&]() FORESTEP_LAMBDA {
      if (lag.faded()) lag.clear();
    };
    const auto average = [&](const auto& at)
                             FORESTEP_LAMBDA { return at(0) - lag.after(at(0) - at(0, 1)); };
    return stream_settling(columns, period, settle, average);
  });
}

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
    const auto settle = [&]() FORESTEP_LAMBDA {
      if (slow_lag.faded() && fast_lag.faded() && trigger.size() < kFaded) {
        fast_lag.clear();
        slow_lag.clear();
        trigger.scale(0);
      }
    };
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
  run_recursive(all, period, [&](auto columns) FORESTEP_LAMBDA {
    Seed seed;
    for (std::size_t bar = 1; bar <= period; ++bar) seed.add(true_range(bar_at(columns, bar)));
    Changes changes(seed.last());
    const auto range = [&](const auto& at)
                           FORESTEP_LAMBDA { return changes.beside(true_range(at)); };
    return smooth(columns, period, seed, wilder_decay(period), [] {}, range);
  });
}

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
    Moves moves(decay, sums);
    Changes changes(seed.last());
    const auto settle = [&]() FORESTEP_LAMBDA { moves.settle(); };
    const auto add = [&](const Row<2>& move) FORESTEP_LAMBDA { return moves.add(move); };
    const auto index = [&](const Row<2>& row)
                           FORESTEP_LAMBDA { return changes.beside(directional_index(row)); };
    return smooth(columns, lookback, seed, decay, settle, directional_move, add, index);
  });
}

void roc(Columns<1, 1> all, Period period) {
  run_windowed(all, period, kBatchBars, [&](auto columns) FORESTEP_LAMBDA {
    return stream(columns, period, [period](const auto& at) FORESTEP_LAMBDA {
      const Vec before = at(0, period);
      return only(before != 0, (at(0) / before - 1) * 100);
    });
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

bool has_gap(const double* values, std::size_t size) {
  return dispatched([=]() FORESTEP_LAMBDA {
    std::int64_t gaps = 0;
    for (std::size_t bar = 0; bar < size; ++bar) gaps += !(magnitude(values[bar]) < INFINITY);
    return gaps > 0;
  });
}

}  // namespace forestep::indicators
