#include "core/trading/statistics.hpp"

#include <algorithm>
#include <cstring>

#include "core/dispatch.hpp"

namespace forestep::trading {

namespace {

// A fixed width keeps the order of the sums, and so their bits, the same on every processor.
using Lanes = double __attribute__((vector_size(32)));
constexpr int kLanes = 4;

struct Moments {
  double sum, squares, downside;
};

FORESTEP_KERNEL Moments sum_returns(const double* curve, int returns, double floor) {
  Lanes sum{}, squares{}, downside{};
  int step = 0;
  for (; step + kLanes <= returns; step += kLanes) {
    Lanes before, after;
    std::memcpy(&before, curve + step, sizeof before);
    std::memcpy(&after, curve + step + 1, sizeof after);
    const Lanes change = (after - before) / before, excess = change - floor;
    const Lanes loss = excess < 0 ? excess : Lanes{};
    sum += change;
    squares += change * change;
    downside += loss * loss;
  }
  Moments total{};
  for (int lane = 0; lane < kLanes; ++lane) {
    total.sum += sum[lane];
    total.squares += squares[lane];
    total.downside += downside[lane];
  }
  for (; step < returns; ++step) {
    const double change = (curve[step + 1] - curve[step]) / curve[step];
    const double loss = std::min(change - floor, 0.0);
    total.sum += change;
    total.squares += change * change;
    total.downside += loss * loss;
  }
  return total;
}

struct Drawdowns {
  double deepest = 0;
  int longest = 0;
  int solvent = 0;  // the steps before the curve first reaches zero
};

FORESTEP_KERNEL Drawdowns find_drawdowns(const double* curve, int steps) {
  constexpr int kBlock = 32;
  Drawdowns found{.solvent = steps};
  double peak = curve[0], trough = peak;
  int peak_step = 0;
  const auto sink_to = [&](double value) FORESTEP_LAMBDA {
    trough = value;
    found.deepest = std::max(found.deepest, (peak - value) / peak);
  };
  for (int start = 0; start < steps; start += kBlock) {
    const int end = std::min(start + kBlock, steps);
    if (end - start == kBlock) {
      // Most of a curve lies below its peak, where only the lowest value of a block matters.
      Lanes low, high, next;
      std::memcpy(&low, curve + start, sizeof low);
      high = low;
      for (int step = kLanes; step < kBlock; step += kLanes) {
        std::memcpy(&next, curve + start + step, sizeof next);
        low = next < low ? next : low;
        high = next > high ? next : high;
      }
      const double lowest = std::min(std::min(low[0], low[1]), std::min(low[2], low[3]));
      if (std::max(std::max(high[0], high[1]), std::max(high[2], high[3])) < peak && lowest > 0) {
        sink_to(std::min(lowest, trough));
        continue;
      }
    }
    for (int step = start; step < end; ++step) {
      if (curve[step] >= peak) {
        found.longest = std::max(found.longest, step - peak_step - 1);
        trough = peak = curve[step];
        peak_step = step;
      } else if (curve[step] < trough) {
        sink_to(curve[step]);
        if (trough <= 0) found.solvent = std::min(found.solvent, step);
      }
    }
  }
  found.longest = std::max(found.longest, steps - 1 - peak_step);
  return found;
}

}  // namespace

CurveStatistics measure_curve(std::span<const double> curve, double floor) {
  const int steps = static_cast<int>(curve.size());
  const double growth = steps ? curve.back() / curve[0] : kNone;
  if (steps < 2 || !(curve[0] > 0)) return {growth, kNone, kNone, kNone, 0, 0};
  const Drawdowns drawdowns = find_drawdowns(curve.data(), steps);
  const int returns = std::min(drawdowns.solvent, steps - 1);
  const Moments moments = sum_returns(curve.data(), returns, floor);
  const double mean = moments.sum / returns;
  const double spread = moments.squares - moments.sum * mean;
  const double variance = spread > 1e-12 * moments.squares ? spread / (returns - 1) : 0;
  return {growth,
          mean,
          returns > 1 ? std::sqrt(variance) : kNone,
          std::sqrt(moments.downside / returns),
          drawdowns.deepest,
          drawdowns.longest};
}

Totals totals_of(const Broker& broker, double equity) {
  const Account& account = broker.ledger().account;
  const auto& trades = broker.ledger().trades;
  const auto is_open = [](const Book& book) { return book.position.qty != 0; };
  Totals totals{.equity = equity,
                .cash = account.cash,
                .fees = account.fees,
                .spread = account.spread,
                .slippage = account.slippage,
                .carry = account.carry,
                .funding = account.funding,
                .interest = account.interest,
                .dividends = account.dividends,
                .deposits = account.deposits,
                .sized_by_equity = broker.sized_by_equity(),
                .ambiguous_bars = broker.ambiguous_bars(),
                .exposed_steps = broker.exposed_steps(),
                .refusals = static_cast<int>(broker.ledger().refusals.size()),
                .open_trades = static_cast<int>(std::ranges::count_if(broker.books(), is_open)),
                .closed_trades = static_cast<int>(trades.size()),
                .wins = 0,
                .won = 0,
                .lost = 0,
                .best = kNone,
                .worst = kNone,
                .steps_held = 0};
  if (!trades.empty()) totals.best = totals.worst = trades.front().pnl;
  for (const Trade& trade : trades) {
    totals.wins += trade.pnl > 0;
    totals.won += std::max(trade.pnl, 0.0);
    totals.lost -= std::min(trade.pnl, 0.0);
    totals.best = std::max(totals.best, trade.pnl);
    totals.worst = std::min(totals.worst, trade.pnl);
    totals.steps_held += trade.exit_step - trade.entry_step;
  }
  return totals;
}

}  // namespace forestep::trading
