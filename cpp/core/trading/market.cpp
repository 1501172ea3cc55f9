#include "core/trading/market.hpp"

#include "core/dispatch.hpp"

namespace forestep::trading {

namespace {

// Whether some open is far from the close before it, or some low is not above zero.
FORESTEP_KERNEL bool any_odd_bar(const Prices& prices, int first, int end) {
  std::int64_t found = 0;
  for (int bar = first; bar < end; ++bar) {
    const double open = prices.open[bar], before = prices.close[bar - 1];
    found |= (open < kLowestOrdinaryOpen * before) | (open > kHighestOrdinaryOpen * before) |
             (prices.low[bar] <= 0);
  }
  return found;
}

}  // namespace

double Instrument::apparent_split(int bar) const {
  constexpr double kOvernightMove = 0.05, kTakeoverVolume = 5;
  if (bar == 0 || !(open[bar] > 0 && close[bar - 1] > 0)) return 0;
  if ((split && split[bar] != 1) || std::ranges::count(real_moves, bar)) return 0;
  const bool fell = open[bar] < close[bar - 1];
  const double ratio = fell ? close[bar - 1] / open[bar] : open[bar] / close[bar - 1];
  // Large splits come in round numbers.
  const double whole = ratio < 11     ? std::min(std::round(ratio), 10.0)
                       : ratio < 13.5 ? 12
                                      : 5 * std::round(ratio / 5);
  if (whole < 2 || std::abs(ratio / whole - 1) > kOvernightMove) return 0;
  // A price that comes straight back was a bad tick.
  const double after = bar + 1 < bars ? open[bar + 1] : close[bar];
  if (std::abs(after / close[bar - 1] - 1) < 0.2) return 0;
  // A takeover doubles a price too, but on many times the volume. A split would at least change it.
  const double traded = volume[bar - 1] > 0 ? volume[bar] / volume[bar - 1] : 0;
  if (!fell && whole == 2 && (traded >= kTakeoverVolume || traded == 1)) return 0;
  return fell ? whole : 1 / whole;
}

void Instrument::survey(int from) {
  constexpr int kBlock = 2048;
  surveyed = true;
  above_zero = from >= bars || low[from] > 0;
  from = std::max(from, 1);
  for (int first = from; first < bars; first += kBlock) {
    const int last = first + std::min(kBlock, bars - first);
    if (!any_odd_bar(*this, first, last)) continue;
    for (int bar = first; bar < last; ++bar) {
      above_zero &= low[bar] > 0;
      if (terms.refuses_gaps && apparent_split(bar) != 0) events.push_back(bar);
    }
  }
  const auto add = [&](const double* column, auto happens) {
    for (int bar = from; column && bar < bars; ++bar) {
      if (happens(column[bar], column[bar - 1])) events.push_back(bar);
    }
  };
  for (const double* amounts : {dividend, funding_before, funding_inside}) {
    add(amounts, [](double amount, double) { return amount != 0; });
  }
  add(split, [](double ratio, double) { return ratio != 1; });
  add(roll_gap, [](double gap, double) { return given(gap); });
  add(member, [](double now, double before) { return now != 1 && before == 1; });
  std::ranges::sort(events);
}

}  // namespace forestep::trading
