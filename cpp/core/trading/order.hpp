#pragma once

#include <cstdint>
#include <limits>

#include "core/trading/market.hpp"

namespace forestep::trading {

// Each enum stands beside the names that users see, in the same order.
enum class Sizing : std::uint8_t { qty, value, weight, risk };
inline constexpr const char* kSizings[] = {"qty", "value", "weight", "risk"};

enum class Validity : std::uint8_t { gtc, day, ioc };
inline constexpr const char* kValidities[] = {"gtc", "day", "ioc"};

enum class Reason : std::uint8_t {
  market,
  limit,
  stop,
  stop_limit,
  on_close,
  rebalance,
  exit,
  stop_loss,
  take_profit,
  trailing_stop,
  time_exit,
  liquidation
};
inline constexpr const char* kReasons[] = {
    "market", "limit",     "stop",        "stop_limit",    "on_close",  "rebalance",
    "exit",   "stop_loss", "take_profit", "trailing_stop", "time_exit", "liquidation"};

enum class Obstacle : std::uint8_t {
  none,
  cash,
  volume_cap,
  lot,
  zero_size,
  price,
  past_stop,
  rejected
};
inline constexpr const char* kObstacles[] = {"",
                                             "not enough cash",
                                             "volume cap",
                                             "lot step",
                                             "size of zero",
                                             "price not above zero",
                                             "price already past the stop",
                                             "rejected by the engine"};

// A price, or a distance from one.
struct Level {
  enum class Kind : std::uint8_t { price, points, fraction };
  double amount = kNone;
  Kind kind = Kind::price;
  bool set = false;

  double distance(double from) const {
    return kind == Kind::fraction ? amount * std::abs(from) : amount;
  }
  double price(double from, int direction) const {
    return kind == Kind::price ? amount : from + direction * distance(from);
  }
};

struct Exits {
  Level stop_loss, take_profit, trailing_stop;
  int max_bars = 0;

  bool any() const { return stop_loss.set || take_profit.set || trailing_stop.set || max_bars; }
};

// What a strategy asks for.
struct Request {
  int side = 1;
  Sizing sizing = Sizing::qty;
  double size = 0;
  Level limit = {}, stop = {}, trail = {};
  Exits exits = {};
  bool on_close = false;
  Validity validity = Validity::gtc;
  Time until = std::numeric_limits<Time>::max();  // on the symbol's own clock
  int bars = 0;                                   // lifetime; 0 is unlimited
  int oco = 0;                                    // an order to share one fate with
  int sizes_given = 0;                            // how many of the keywords named a size
};

enum class Role : std::uint8_t {
  entry,    // may open, add, reduce or reverse
  closer,   // closes whatever is held
  bracket,  // the exits of the entry with the same id: `stop`, `limit` and `last_bar` compete
};

struct Order {
  int id = 0;
  int side = 1;
  Role role = Role::entry;
  Reason reason = Reason::market;
  Sizing sizing = Sizing::qty;  // becomes qty at the first fill
  Validity validity = Validity::gtc;
  bool on_close = false;
  int group = 0;
  int last_bar = std::numeric_limits<int>::max();
  int capped_bar = -1;  // the bar whose volume it has used up
  double size = 0;
  double limit = kNone, stop = kNone;
  Time until = std::numeric_limits<Time>::max();
  Level trail = {};
  Exits exits = {};

  bool stop_reached(double price) const { return side * (price - stop) >= 0; }
  bool limit_reached(double price) const { return side * (price - limit) <= 0; }
  bool limit_is_live() const { return role == Role::bracket || !given(stop); }
};

struct Fill {
  std::int32_t step, symbol;
  double qty, price, fee;
  std::int32_t order;
  std::int32_t reason;
};

// An order that was refused (`filled` is 0) or cut.
struct Refusal {
  std::int32_t step, symbol;
  double wanted, filled;
  std::int32_t order;
  std::int32_t obstacle;
};

// From flat to flat. `qty` is all that was opened; `pnl` is after every cost.
struct Trade {
  std::int32_t symbol, order, entry_step, exit_step;
  double qty, entry_value, exit_value, pnl, fees, carry, dividends;
  std::int32_t exit_reason;  // -1 while open
  std::int32_t exit_order;
};

}  // namespace forestep::trading
