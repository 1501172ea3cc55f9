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
inline constexpr double kNone = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

inline bool given(double value) { return !std::isnan(value); }
inline int sign(double value) { return (value > 0) - (value < 0); }
inline Time day_of(Time time) { return time / kDay - (time % kDay < 0); }

// What one unit of a symbol is, and what trading it costs.
struct Terms {
  double commission = 0, fee_per_unit = 0, fee_flat = 0, fee_minimum = 0;
  double slippage = 0, slippage_points = 0, spread = 0, volume_cap = 0;
  double borrow_rate = 0, swap_long = 0, swap_short = 0;
  double lot = 0, multiplier = 1, leverage = 1, maintenance_margin = 0;

  double fee_rate(double price) const {
    return commission * std::abs(price) * multiplier + fee_per_unit;
  }
  double fee(double qty, double price) const {
    return std::max(fee_minimum, fee_flat + qty * fee_rate(price));
  }
  double whole_lots(double qty) const {
    if (lot == 0) return qty;
    const double rounded = std::floor(qty / lot + 1e-9) * lot;
    return std::abs(rounded - qty) <= 1e-9 * lot ? qty : rounded;
  }
  bool carries() const { return borrow_rate != 0 || swap_long != 0 || swap_short != 0; }
};

// One symbol's bars, borrowed from the caller. The last three columns may be null.
struct Instrument {
  std::string name;
  int bars = 0;
  const Time *time = nullptr, *local_time = nullptr;
  const double *open = nullptr, *high = nullptr, *low = nullptr, *close = nullptr;
  const double *volume = nullptr, *spread = nullptr, *dividend = nullptr, *split = nullptr;
  Terms terms;

  int bars_before(Time when) const {
    return static_cast<int>(std::lower_bound(time, time + bars, when) - time);
  }
};

struct Deposit {
  int step;
  double amount;
};

// Everything that stays the same from run to run. Any number of brokers may share one.
struct Market {
  std::vector<Instrument> instruments;
  std::span<const Time> time;  // every time at which some symbol has a bar
  int first_step = 0;          // earlier steps are warm-up
  double cash = 0;
  std::vector<Deposit> deposits;  // in step order
  bool better_path = false;

  int steps() const { return static_cast<int>(time.size()); }
};

}  // namespace forestep::trading
