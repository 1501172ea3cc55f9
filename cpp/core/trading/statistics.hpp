#pragma once

#include <span>

#include "core/trading/broker.hpp"

namespace forestep::trading {

// Per step, from the simple returns of a curve. They end where it first reaches zero.
struct CurveStatistics {
  double growth;  // the last value over the first
  double mean, deviation, downside;
  double max_drawdown;
  int longest_drawdown;
};

// `floor` is the return per step below which a step counts as downside.
CurveStatistics measure_curve(std::span<const double> curve, double floor);

// Python's `Totals`, which says what each is, has the same fields in the same order.
struct Totals {
  double equity, cash, fees, spread, slippage, carry, funding, interest, dividends, deposits;
  bool sized_by_equity;
  int ambiguous_bars, exposed_steps, refusals, open_trades, closed_trades, wins;
  double won, lost, best, worst, steps_held;
};

// `equity` is that of the last step taken.
Totals totals_of(const Broker& broker, double equity);

}  // namespace forestep::trading
