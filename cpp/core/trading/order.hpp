#pragma once

#include <cstdint>
#include <vector>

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
  liquidation,
  break_even,
  session_close,
  delisted,
  left_index,
  cash_in_lieu,
  roll,
  withdrawal
};
inline constexpr const char* kReasons[] = {
    "market",     "limit",        "stop",       "stop_limit",    "on_close",
    "rebalance",  "exit",         "stop_loss",  "take_profit",   "trailing_stop",
    "time_exit",  "liquidation",  "break_even", "session_close", "delisted",
    "left_index", "cash_in_lieu", "roll",       "withdrawal"};

enum class Obstacle : std::uint8_t {
  none,
  cash,
  volume_cap,
  lot,
  zero_size,
  price,
  past_stop,
  rejected,
  nothing_to_reduce,
  delisted,
  not_a_member
};
inline constexpr const char* kObstacles[] = {"",
                                             "not enough cash",
                                             "volume cap",
                                             "lot step",
                                             "size of zero",
                                             "price not above zero",
                                             "price already past the stop",
                                             "rejected by the engine",
                                             "nothing to reduce",
                                             "delisted",
                                             "not in the index"};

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

// A target that takes profit on a part of an entry.
struct PartialTarget {
  Level level;
  double fraction;
};

inline constexpr Time kSessionClose = -1;

struct Exits {
  Level stop_loss, take_profit, trailing_stop, break_even;
  int max_bars = 0;
  Time flat_by = kNever;  // a time of day, or `kSessionClose`
  std::vector<PartialTarget> targets = {};

  bool any() const {
    return stop_loss.set || take_profit.set || trailing_stop.set || break_even.set || max_bars ||
           flat_by != kNever || !targets.empty();
  }
  template <class Visit>
  void for_each_level(Visit visit) {
    for (Level* level : {&stop_loss, &take_profit, &trailing_stop, &break_even}) visit(*level);
    for (PartialTarget& target : targets) visit(target.level);
  }
};

// What a strategy asks for, in the prices that it sees.
struct Request {
  int side = 1;
  Sizing sizing = Sizing::qty;
  double size = 0;
  Level limit = {}, stop = {}, trail = {};
  Exits exits = {};
  bool on_close = false, reduce_only = false;
  Validity validity = Validity::gtc;
  Time until = kNever;  // on the clock of `local_time`
  int bars = 0;         // lifetime; 0 is unlimited
  int oco = 0;          // an order to share one fate with
  int sizes_given = 0;  // how many of the keywords named a size
};

// What decides how much of an order trades.
struct Amount {
  int side;
  Sizing sizing;
  double size;
  const Exits* exits;  // a risk is measured to their stop
  bool only_closes = false;
};

enum class Role : std::uint8_t {
  entry,    // may open, add, reduce or reverse
  closer,   // closes what is held, up to its size
  bracket,  // the exits of the entry with the same id: `stop`, `limit` and `last_bar` compete
  target,   // in a list of pending orders: the trade that reaches a `Target`
};
inline constexpr const char* kRoles[] = {"entry", "closer", "bracket", "target"};

struct Order {
  int id = 0;
  int side = 1;
  Role role = Role::entry;
  Reason reason = Reason::market;
  Sizing sizing = Sizing::qty;  // becomes qty at the first fill
  Validity validity = Validity::gtc;
  bool on_close = false, reduce_only = false;
  int group = 0;
  int part = 0;  // counts the brackets of an entry's partial targets; its main bracket has 0
  int last_bar = kNoBar;
  int capped_bar = -1;  // the bar whose volume it has used up
  int sequence = 0, sent_step = 0;
  double size = 0;
  double limit = kNone, stop = kNone;
  double break_even_at = kNone, cost = kNone;  // at the first price, the stop moves to the second
  Time until = kNever;
  Time deadline = kNever;  // from `flat_by`: no bar that starts then or later may find it
  Level trail = {};
  Exits exits = {};

  bool stop_reached(double price) const { return side * (price - stop) >= 0; }
  bool limit_reached(double price) const { return side * (price - limit) <= 0; }
  bool limit_is_live() const { return role == Role::bracket || !given(stop); }
  bool at_market() const { return role != Role::bracket && !given(stop) && !given(limit); }
  double expected_price(double last_close) const {
    return given(limit) ? limit : given(stop) ? stop : last_close;
  }
  bool is_main_bracket() const { return role == Role::bracket && part == 0; }
  // Whether the strategy sent it. The others are exits, or the broker's own.
  bool is_sent() const { return role == Role::entry || reason == Reason::exit; }
  // Whether each close may move its stop.
  bool follows_prices() const { return trail.set || given(break_even_at); }
  bool has_deadline() const { return deadline != kNever || exits.flat_by != kNever; }
  bool reads_clock() const {
    return validity != Validity::gtc || until != kNever || has_deadline();
  }
  Amount amount() const { return {side, sizing, size, &exits, role != Role::entry || reduce_only}; }
  // The market order that takes a bracket's place.
  Order as_closer(Reason why) const {
    return {.id = id,
            .side = side,
            .role = Role::closer,
            .reason = why,
            .sequence = sequence,
            .sent_step = sent_step,
            .size = size};
  }
};

struct Fill {
  std::int32_t step, symbol;
  double qty, price, fee;
  std::int32_t order;
  std::int32_t reason;
  double value = 0;     // signed like `qty`, in the account's currency
  double position = 0;  // what it left held
};

// An order that was refused (`filled` is 0) or cut.
struct Refusal {
  std::int32_t step, symbol;
  double wanted, filled;
  std::int32_t order;
  std::int32_t obstacle;
};

// From flat to flat. `qty` is all that was opened, `stake` its value in the account's currency,
// and `pnl` is after every cost.
struct Trade {
  std::int32_t symbol = 0, order = 0, entry_step = 0, exit_step = 0;
  double qty = 0, entry_value = 0, exit_value = 0, stake = 0;
  double pnl = 0, fees = 0, carry = 0, dividends = 0;
  std::int32_t exit_reason = -1;  // -1 while open
  std::int32_t exit_order = 0;
};

// Where an entry's exits stood once they had been set or moved in a step.
struct ExitLevels {
  std::int32_t step, symbol, order, part;
  double stop, target;
};

// An order that waits after the last step, sized as if the next open were the last close.
struct PendingOrder {
  std::int32_t symbol, order, role, reason, group, sent_step, on_close, reduce_only;
  double qty, limit = kNone, stop = kNone;
  double stop_loss = kNone, take_profit = kNone, trailing_stop = kNone;
};

}  // namespace forestep::trading
