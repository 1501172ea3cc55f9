// The exits of a position: stops, targets, and limits on its time.
#include <algorithm>

#include "core/error.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// A stop only ever tightens. Returns whether it moved.
bool tighten(Order& order, double level, Reason reason) {
  if (order.side * (order.stop - level) <= 0) return false;
  order.stop = level;
  order.reason = reason;
  return true;
}

}  // namespace

// `price` is where the position is expected to start, as the strategy sees it.
[[gnu::flatten]] void Broker::check_exits(const Book& book, int side, const Exits& exits,
                                          double price) const {
  // `direction` is the side of the price on which the level belongs.
  const auto check = [&](const char* name, const Level& level, int direction) {
    if (!level.set) return;
    check_level(book, name, level);
    if (level.kind != Level::Kind::price || book.bar < 0) return;
    const double amount = level.amount;
    const bool tiny = amount > 0 && amount < price * (amount < 1 ? 0.1 : 0.05);
    const bool far_past = direction > 0 ? amount < price / 1.5 : amount > price * 1.5;
    if ((tiny || far_past) && book.instrument->seen.low[book.bar] > 0) {
      fail(name, " is ", amount, ", which cannot be its price while ", book.instrument->name,
           " is at ", price, " (bar ", book.bar,
           "). For a distance from the fill, write fs.percent(", amount < 1 ? amount * 100 : amount,
           ") or fs.points(", amount, ").");
    }
  };
  const Level &stop = exits.stop_loss, &target = exits.take_profit;
  check("stop_loss", stop, -side);
  check("take_profit", target, side);
  check("trailing_stop", exits.trailing_stop, -side);
  check("break_even", exits.break_even, side);
  if (exits.max_bars < 0) fail("max_bars is ", exits.max_bars, " ", where(book.symbol), ".");
  if (stop.kind == Level::Kind::price && target.kind == Level::Kind::price &&
      side * (stop.amount - target.amount) > 0) {
    fail("stop_loss ", stop.amount, " and take_profit ", target.amount, " are swapped for a ",
         side > 0 ? "long " : "short ", where(book.symbol), ".");
  }
  double fractions = 0;
  for (const auto& [level, fraction] : exits.targets) {
    check("A level of targets", level, side);
    if (!(fraction > 0 && (fractions += fraction) <= 1 + 1e-9)) {
      fail("The fractions of targets must be above 0 and sum to 1 at most, ", where(book.symbol),
           ".");
    }
  }
  if (exits.flat_by == kSessionClose && !book.instrument->session_close && is_intraday(book)) {
    fail("flat_by=\"close\" needs the session of ", book.instrument->name,
         ": read its bars with session= (--session), or give a time, as in flat_by=\"15:55\".");
  }
}

// The shortest of the recent steps between bars.
Time Broker::bar_length(const Book& book) {
  const Instrument& bars = *book.instrument;
  const int last = std::min(std::max(book.bar, 1), bars.bars - 1);
  Time length = kDay;
  for (int bar = std::max(last - 16, 1); bar <= last; ++bar) {
    length = std::min(length, bars.time[bar] - bars.time[bar - 1]);
  }
  return length;
}

// For a position held in the latest bar: the first start of a bar that must not find it.
Time Broker::deadline(const Book& book, Time flat_by) const {
  const Instrument& bars = *book.instrument;
  const Time start = bars.time[book.bar];
  if (!is_intraday(book)) return start + 1;
  const Time session_close = bars.session_close ? bars.session_close[book.bar] : 0;
  if (flat_by == kSessionClose) return session_close;
  const Time local = bars.local_time[book.bar];
  Time when = start + day_of(local) * kDay + flat_by - local;
  if (bars.session_close) {
    if (when + kDay <= session_close) when += kDay;  // The session began the evening before.
    if (when >= session_close) return session_close;
  }
  return when - bar_length(book) + 1;
}

// Sends the exits whose time ends with this bar to its close.
void Broker::leave_by_deadline(Book& book) {
  for (Order& order : book.orders) {
    if (order.deadline == kNever || order.role != Role::bracket) continue;
    if (book.instrument->time[book.bar] + bar_length(book) < order.deadline) continue;
    order = order.as_closer(Reason::session_close);
    order.on_close = true;
  }
}

void Broker::note_levels(const Book& book, const Order& bracket) {
  if (!ledger_.keeps_records || (!given(bracket.stop) && !given(bracket.limit))) return;
  append(ledger_.exit_levels,
         {step_, book.symbol, bracket.id, bracket.part, bracket.stop, bracket.limit});
}

// Distances count from `price`, and `max_bars` from `first_bar`.
void Broker::change_bracket(Book& book, int id, const Exits& exits, double price, int first_bar) {
  const auto is_main = [id](const Order& order) {
    return order.id == id && order.is_main_bracket();
  };
  set_bracket(book, *std::ranges::find_if(book.orders, is_main), exits, price, first_bar);
}

void Broker::set_bracket(Book& book, Order& bracket, const Exits& exits, double price,
                         int first_bar) {
  const int side = bracket.side;
  const auto level = [&](const Level& given_level, int direction) {
    return book.on_tick(given_level.price(price, direction), side);
  };
  if (exits.take_profit.set) bracket.limit = level(exits.take_profit, -side);
  if (exits.stop_loss.set) {
    bracket.stop = level(exits.stop_loss, side);
    bracket.reason = Reason::stop_loss;
  }
  if (exits.trailing_stop.set) {
    bracket.trail = exits.trailing_stop;
    tighten(bracket, level(bracket.trail, side), Reason::trailing_stop);
  }
  if (exits.break_even.set) bracket.break_even_at = exits.break_even.price(bracket.cost, -side);
  if (exits.max_bars)
    bracket.last_bar = first_bar + std::min(exits.max_bars - 1, kNoBar - first_bar);
  if (exits.flat_by != kNever) bracket.deadline = deadline(book, exits.flat_by);
  note_levels(book, bracket);
  if (!exits.targets.empty()) set_targets(book, bracket, exits, price);
}

void Broker::set_targets(Book& book, const Order& bracket, const Exits& exits, double price) {
  const int id = bracket.id, side = bracket.side;
  const double whole = std::min(bracket.size, std::abs(book.position.qty));
  std::erase_if(book.orders, [id](const Order& order) { return order.id == id && order.part; });
  double fractions = 0, allotted = 0;
  int part = 0;
  for (const auto& [target, fraction] : exits.targets) {
    // Rounding the running total lets the last target take what the lots left over.
    const double total =
        (fractions += fraction) > 1 - 1e-9 ? whole : book.whole_lots(fractions * whole);
    const double size = total - std::exchange(allotted, total);
    if (size <= 0) continue;
    Order& order = queue(book, id, side, Role::bracket, Reason::take_profit, size);
    order.part = ++part;
    order.limit = book.on_tick(target.price(price, -side), side);
    note_levels(book, order);
  }
}

void Broker::add_bracket(Book& book, int id, double qty, const Exits& exits, double price,
                         int first_bar) {
  const double cost = qty == kInfinity ? book.position.entry_price : price;
  Order& bracket = queue(book, id, -sign(book.position.qty), Role::bracket, Reason::stop_loss, qty);
  bracket.cost = cost;
  set_bracket(book, bracket, exits, price, first_bar);
}

// Gives what an entry has just opened its exits.
void Broker::protect(Book& book, int id, double qty, double price, const Exits& exits) {
  for (Order& order : book.orders) {
    if (order.id != id || !order.is_main_bracket()) continue;
    // The volume cap has split the entry over several bars.
    order.size += qty;
    Exits targets;
    targets.targets = exits.targets;
    if (targets.any()) change_bracket(book, id, targets, order.cost, book.bar);
    return;
  }
  add_bracket(book, id, qty, exits, price, book.bar);
}

// A partial target leaves its entry's other exits less to protect, and those end the targets.
void Broker::follow_exit(Book& book, const FilledOrder& exit, double qty) {
  for (Order& order : book.orders) {
    if (order.id != exit.id || order.role != Role::bracket) continue;
    if (exit.part && !order.part) order.size = same(order.size, qty) ? 0 : order.size - qty;
    if (!exit.part && order.part) order.size = 0;
  }
  std::erase_if(book.orders,
                [](const Order& order) { return order.role == Role::bracket && order.size <= 0; });
}

void Broker::tighten_stops(Book& book) {
  const Instrument& bars = *book.instrument;
  const double close = bars.close[book.bar];
  for (Order& order : book.orders) {
    bool moved = false;
    if (order.trail.set) {
      const double level =
          book.on_tick(close + order.side * order.trail.distance(close), order.side);
      moved = tighten(order, level, Reason::trailing_stop);
    }
    if (given(order.break_even_at)) {
      // On the entry's own bar, the best price may have come before the entry.
      const bool whole_bar = order.sent_step < step_ || order.cost == bars.open[book.bar];
      const double best = !whole_bar ? close : (order.side < 0 ? bars.high : bars.low)[book.bar];
      if (order.side * (best - order.break_even_at) <= 0) {
        moved |= tighten(order, book.on_tick(order.cost, order.side), Reason::break_even);
        order.break_even_at = kNone;
      }
    }
    if (moved && order.role == Role::bracket) note_levels(book, order);
  }
}

int Broker::set_exits(int symbol, const Exits& exits) {
  Book& book = book_for_order(symbol);
  const int side = sign(book.position.qty), id = exits.any() ? ++last_id_ : 0;
  if (side == 0) fail("There is no position to set exits for ", where(symbol), ".");
  check_exits(book, side, exits, book.as_seen(book.position.mark));
  const auto replace = [side, id, exits](Broker& broker, Book& held) {
    if (sign(held.position.qty) != side) return;
    broker.unshelve(held, [](Shelf& shelf, auto&) { shelf.drop_exits(); });
    std::erase_if(held.orders, [](const Order& order) { return order.role == Role::bracket; });
    Exits traded = exits;
    held.to_traded(traded);
    if (id) broker.add_bracket(held, id, kInfinity, traded, held.position.mark, held.bar + 1);
  };
  must_delay(book) ? delay(book, replace) : replace(*this, book);
  return id;
}

void Broker::move_exits(int symbol, const Exits& exits) {
  Book& book = book_for_order(symbol);
  const int side = sign(book.position.qty);
  if (side == 0) fail("There is no position to move exits for ", where(symbol), ".");
  check_exits(book, side, exits, book.as_seen(book.position.mark));
  const auto move_all = [side, exits](Broker& broker, Book& held) {
    if (sign(held.position.qty) != side || !exits.any()) return;
    broker.unshelve_all(held);
    Exits traded = exits;
    held.to_traded(traded);
    std::vector<int> ids;
    double covered = 0;
    for (const Order& order : held.orders) {
      if (order.is_main_bracket()) ids.push_back(order.id), covered += order.size;
    }
    const double mark = held.position.mark, qty = std::abs(held.position.qty);
    for (const int id : ids) broker.change_bracket(held, id, traded, mark, held.bar + 1);
    if (covered >= qty || same(covered, qty)) return;
    const int id = ++broker.last_id_;
    broker.queue(held, id, -side, Role::bracket, Reason::stop_loss, qty - covered).cost =
        held.position.entry_price;
    broker.change_bracket(held, id, traded, mark, held.bar + 1);
  };
  must_delay(book) ? delay(book, move_all) : move_all(*this, book);
}

}  // namespace forestep::trading
