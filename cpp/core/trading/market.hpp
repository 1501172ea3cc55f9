#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

namespace forestep::trading {

using Time = std::int64_t;  // microseconds
inline constexpr Time kDay = 86'400'000'000;
inline constexpr Time kNever = std::numeric_limits<Time>::max();
inline constexpr int kNoBar = std::numeric_limits<int>::max();
inline constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline bool given(double value) { return !std::isnan(value); }
inline int sign(double value) { return (value > 0) - (value < 0); }
inline Time day_of(Time time) { return time / kDay - (time % kDay < 0); }

// The largest multiple of `step` in `qty`, where a step of 0 allows any quantity.
inline double whole_steps(double qty, double step) {
  if (step == 0) return qty;
  const double rounded = std::floor(qty / step + 1e-9) * step;
  return std::abs(rounded - qty) <= 1e-9 * step ? qty : rounded;
}

// Removes the last bits that arithmetic adds to a decimal price, so that it equals the bars' own.
inline double as_quoted(double price) {
  return std::abs(price) < 1e5 && std::abs(price) > 1e-3 ? std::round(price * 1e10) / 1e10 : price;
}

// What one unit of a symbol is, and what trading it costs. Python's `Terms` explains each.
struct Terms {
  double multiplier = 1, leverage = 1, maintenance_margin = 0;
  double contract_margin = 0, contract_maintenance = 0;
  bool derivative = false;    // only profit and loss change hands, never the price itself
  bool is_own_rate = false;   // like USDJPY in a dollar account: its price converts its profit
  bool refuses_gaps = false;  // an open that looks like an unlisted split is an error
  double commission = 0, fee_per_unit = 0, fee_flat = 0, fee_minimum = 0;
  double slippage = 0, slippage_points = 0, spread = 0, volume_cap = 0;
  double swap_long = 0, swap_short = 0;
  double lot = 0, tick = 0, delisting_haircut = 0;
};

struct Prices {
  const double *open = nullptr, *high = nullptr, *low = nullptr, *close = nullptr;
};

// One symbol's bars at the prices that they traded at, borrowed from the caller.
struct Instrument : Prices {
  int bars = 0;
  int delisted_step = kNoBar;
  Terms terms;
  const Time *time = nullptr, *local_time = nullptr;  // the bars' stamps
  const Time *start = nullptr, *end = nullptr;
  const double* volume = nullptr;

  // What the strategy sees: the traded price x `scale` + `offset`, free of splits and rolls.
  Prices seen;
  const double* seen_volume = nullptr;

  // The other columns are null where they do not apply.
  const double *scale = nullptr, *offset = nullptr;
  const Time* session_close = nullptr;
  const double *spread = nullptr, *dividend = nullptr, *split = nullptr;
  const double* real_shares = nullptr;  // per unit of adjusted prices
  const double* roll_gap = nullptr;     // new contract less old at this open; NaN without a roll
  const double *open_rate = nullptr, *close_rate = nullptr;  // into the account's currency
  const double* borrow = nullptr;  // the fraction of a short's value due since the last bar
  const double *funding_before = nullptr, *funding_inside = nullptr;
  const double* member = nullptr;  // it may be held where this is 1
  Prices finer;
  const std::int64_t *finer_first = nullptr, *finer_end = nullptr;  // an empty span has none
  std::vector<int> real_moves;  // bars whose gap the user has said is no split
  std::string name;

  // Set by `survey`, without which no bar is passed over.
  bool surveyed = false, above_zero = false;
  std::vector<int> events;  // the bars at which more happens to a holding than a move in price

  void survey(int from);  // Earlier bars are warm-up, and never traded.
  // The ratio of the split that this bar's open looks like, or 0.
  double apparent_split(int bar) const;
  bool has_events() const {
    return terms.volume_cap > 0 || terms.swap_long != 0 || terms.swap_short != 0 || dividend ||
           split || real_shares || roll_gap || open_rate || borrow || funding_before || member;
  }
  bool is_member(int bar) const { return !member || member[bar] == 1; }
  int bars_ended_by(Time when) const {
    return static_cast<int>(std::upper_bound(end, end + bars, when) - end);
  }
};

// Between these multiples of the last close, an open is no split.
inline constexpr double kLowestOrdinaryOpen = 0.53, kHighestOrdinaryOpen = 1.89;

struct Deposit {
  int step;
  double amount;
};

// Everything that stays the same from run to run. Any number of brokers may share one.
struct Market {
  std::vector<Instrument> instruments;
  std::span<const Time> end;  // a step for each time at which some symbol's bar ends
  int first_step = 0;         // earlier steps are warm-up
  double cash = 0;
  std::vector<Deposit> deposits;  // in step order
  // The fractions of positive and of negative cash that fall due at each step, or null.
  const double *cash_interest = nullptr, *loan_interest = nullptr;
  bool better_path = false;
  bool staggered = false;   // some bar is still open while another symbol's ends
  bool above_zero = false;  // all prices are known to be
  bool has_funding = false;

  int steps() const { return static_cast<int>(end.size()); }
  int step_of(const Instrument& instrument, int bar) const {
    if (instrument.bars == steps()) return bar;
    return static_cast<int>(std::ranges::lower_bound(end, instrument.end[bar]) - end.begin());
  }
  double interest(int step, double cash_held) const {
    return cash_held * (cash_held < 0 ? loan_interest : cash_interest)[step];
  }
};

}  // namespace forestep::trading
