// Indicators that are computed in one walk over the bars.

#include "core/indicators/smoothing.hpp"
#include "core/indicators/stream.hpp"

namespace forestep::indicators {
namespace {

// The formulas take one bar during a warm-up, and four after it.

constexpr auto true_range = [](const auto& at) FORESTEP_LAMBDA {
  const auto high = at(0), low = at(1), close = at(2, 1);
  return larger(high - low, larger(magnitude(high - close), magnitude(low - close)));
};

constexpr auto gain_and_loss = [](const auto& at) FORESTEP_LAMBDA {
  const auto change = at(0) - at(0, 1);
  const auto gain = only(change > 0, change);
  return std::array{gain, gain - change};
};

constexpr auto directional_moves = [](const auto& at) FORESTEP_LAMBDA {
  const auto up = at(0) - at(0, 1), down = at(1, 1) - at(1);
  return std::array{only(up > only(down > 0, down), up), only(down > only(up > 0, up), down)};
};

template <class T>
FORESTEP_INLINE T relative_strength(T gains, T losses) {
  const T both = gains + losses;
  return only(both != 0, gains / both * 100) + only(both == 0, T{} + 50);
}

// Both directional indicators have the true range as their divisor, so it cancels here.
template <class T>
FORESTEP_INLINE T directional_index(T up, T down) {
  const T both = up + down;
  return only(both != 0, magnitude(up - down) / both * 100);
}

template <std::size_t In, class Formula>
std::array<double, 2> summed_moves(const Columns<In, 1>& columns, std::size_t last, Formula moves) {
  std::array<double, 2> sums{};
  for (std::size_t bar = 1; bar <= last; ++bar) {
    const auto [up, down] = moves(bar_at(columns, bar));
    sums = {sums[0] + up, sums[1] + down};
  }
  return sums;
}

// Writes `seed` at bar `seeded`, and the exponential average of `value(at)` after it.
template <std::size_t In, class Value, class Settle>
FORESTEP_INLINE bool smooth(const Columns<In, 1>& columns, std::size_t seeded, const Seed& seed,
                            double decay, const Value& value, const Settle& settle) {
  columns.out[0][seeded] = seed.mean();
  Lag lag(decay, seed.lag());
  Changes changes(seed.last());
  const auto step = [&](const auto& at) FORESTEP_LAMBDA {
    const Vec values = value(at);
    return values - lag.after(changes.of(values));
  };
  return stream(columns, seeded + 1, step, [&]() FORESTEP_LAMBDA {
    if (lag.faded()) lag.clear();
    settle();
  });
}

Seed seed_of(const double* values, std::size_t count) {
  Seed seed;
  for (std::size_t bar = 0; bar < count; ++bar) seed.add(values[bar]);
  return seed;
}

}  // namespace

void ema(Columns<1, 1> all, Period period) {
  run(all, period - 1, Memory::kForever, [&](auto columns) FORESTEP_LAMBDA {
    const auto price = [](const auto& at) FORESTEP_LAMBDA { return at(0); };
    const Seed seed = seed_of(columns.in[0], period);
    return smooth(columns, period - 1, seed, ema_decay(period), price, [] {});
  });
}

void macd(Columns<1, 3> all, Period fast, Period slow, Period signal) {
  if (slow < fast) std::swap(fast, slow);
  const std::size_t lookback = slow - 1 + signal - 1;
  run(all, lookback, Memory::kForever, [&](auto columns) FORESTEP_LAMBDA {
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
    Lag signal_lag(ema_decay(signal), seed.lag());
    Changes changes(seed.last());
    const auto step = [&](const auto& at) FORESTEP_LAMBDA {
      const Vec moves = at(0) - at(0, 1);
      const Vec line = slow_lag.after(moves) - fast_lag.after(moves);
      const Vec trigger = line - signal_lag.after(changes.of(line));
      return Row<3>{line, trigger, line - trigger};
    };
    return stream(columns, lookback + 1, step, [&]() FORESTEP_LAMBDA {
      if (slow_lag.faded() && fast_lag.faded() && signal_lag.faded()) {
        fast_lag.clear();
        slow_lag.clear();
        signal_lag.clear();
        changes = Changes(0);
      }
    });
  });
}

void rsi(Columns<1, 1> all, Period period) {
  run(all, period, Memory::kForever, [&](auto columns) FORESTEP_LAMBDA {
    const auto sums = summed_moves(columns, period, gain_and_loss);
    columns.out[0][period] = relative_strength(sums[0], sums[1]);
    Moves moves{{wilder_decay(period), sums[0]}, {wilder_decay(period), sums[1]}};
    const auto step = [&](const auto& at) FORESTEP_LAMBDA {
      const auto [gain, loss] = gain_and_loss(at);
      return relative_strength(moves.up.add(gain), moves.down.add(loss));
    };
    return stream(columns, period + 1, step, [&]() FORESTEP_LAMBDA { moves.settle(); });
  });
}

void trange(Columns<3, 1> all) {
  run(all, 1, Memory::kWindow,
      [](auto columns) FORESTEP_LAMBDA { return stream(columns, 1, true_range); });
}

void atr(Columns<3, 1> all, Period period) {
  run(all, period, Memory::kForever, [&](auto columns) FORESTEP_LAMBDA {
    Seed seed;
    for (std::size_t bar = 1; bar <= period; ++bar) seed.add(true_range(bar_at(columns, bar)));
    return smooth(columns, period, seed, wilder_decay(period), true_range, [] {});
  });
}

void adx(Columns<3, 1> all, Period period) {
  const std::size_t lookback = 2 * period - 1;
  run(all, lookback, Memory::kForever, [&](auto columns) FORESTEP_LAMBDA {
    const double decay = wilder_decay(period);
    auto sums = summed_moves(columns, period - 1, directional_moves);
    Seed seed;
    for (std::size_t bar = period; bar <= lookback; ++bar) {
      const auto [up, down] = directional_moves(bar_at(columns, bar));
      sums = {decay * sums[0] + up, decay * sums[1] + down};
      seed.add(directional_index(sums[0], sums[1]));
    }
    Moves moves{{decay, sums[0]}, {decay, sums[1]}};
    const auto index = [&](const auto& at) FORESTEP_LAMBDA {
      const auto [up, down] = directional_moves(at);
      return directional_index(moves.up.add(up), moves.down.add(down));
    };
    return smooth(columns, lookback, seed, decay, index, [&]() FORESTEP_LAMBDA { moves.settle(); });
  });
}

void roc(Columns<1, 1> all, Period period) {
  run(all, period, Memory::kWindow, [&](auto columns) FORESTEP_LAMBDA {
    return stream(columns, period, [period](const auto& at) FORESTEP_LAMBDA {
      const Vec before = at(0, period);
      return only(before != 0, (at(0) / before - 1) * 100);
    });
  });
}

void obv(Columns<2, 1> all) {
  run(all, 0, Memory::kForever, [](auto columns) FORESTEP_LAMBDA {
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

}  // namespace forestep::indicators
