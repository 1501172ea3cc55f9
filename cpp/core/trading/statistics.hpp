#pragma once

#include <span>

#include "core/trading/order.hpp"

namespace forestep::trading {

// Per step, from the simple returns of a curve. They end where it first reaches zero.
struct CurveStatistics {
  double mean, deviation, downside;
  double max_drawdown;
  int longest_drawdown;
};

// `floor` is the return per step below which a step counts as downside.
CurveStatistics measure_curve(std::span<const double> curve, double floor);

struct TradeStatistics {
  int wins = 0;
  double won = 0, lost = 0, best = kNone, worst = kNone, steps = 0;
};

TradeStatistics measure_trades(std::span<const Trade> trades);

}  // namespace forestep::trading
