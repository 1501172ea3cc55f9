// Taking orders in: checking, queueing, changing and cancelling them.
#include <algorithm>

#include "core/error.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// A runaway loop would otherwise look like a hang.
constexpr std::size_t kMostOrders = 10'000;

Reason reason_of(const Request& request) {
  if (request.on_close) return Reason::on_close;
  if (request.trail.set) return Reason::trailing_stop;
  if (request.stop.set) return request.limit.set ? Reason::stop_limit : Reason::stop;
  return request.limit.set ? Reason::limit : Reason::market;
}

// Turns the distances of an order that must wait into prices, while the last close is still theirs.
Request with_prices(Request request, const Book& book, int side) {
  const auto fix = [&](Level& level, int direction) {
    if (!level.set || level.kind == Level::Kind::price) return;
    book.to_traded(level);
    level = {book.as_seen(level.price(book.position.mark, direction)), Level::Kind::price, true};
  };
  fix(request.limit, -side);
  fix(request.stop, side);
  return request;
}

}  // namespace

Book& Broker::book_for_order(int symbol) {
  if (symbol < 0 || symbol >= std::ssize(books_)) fail("There is no symbol number ", symbol, ".");
  Book& book = books_[symbol];
  if (book.orders.size() + book.shelved >= kMostOrders) {
    fail("More than ", kMostOrders, " orders wait ", where(symbol), ". Cancel the stale ones.");
  }
  return book;
}

void Broker::check_level(const Book& book, const char* name, const Level& level) const {
  if (!level.set) return;
  const bool is_price = level.kind == Level::Kind::price;
  // Futures and back-adjusted stocks do trade below zero.
  const bool may_be_negative =
      is_price && book.bar >= 0 && book.instrument->seen.low[book.bar] <= 0;
  if (!std::isfinite(level.amount) || (level.amount < 0 && !may_be_negative)) {
    fail(name, " must be a ", is_price ? "price" : "distance", " of 0 or more, but is ",
         level.amount, " ", where(book.symbol), ".");
  }
  if (!is_price && book.bar < 0) {
    fail(name, " is a distance, but ", book.instrument->name, " has no price yet.");
  }
}

void Broker::check_size(const Book& book, Sizing sizing, double size, const Exits& exits) const {
  if (!std::isfinite(size) || size < 0) {
    fail(kSizings[static_cast<int>(sizing)], " must be a number of 0 or more, but is ", size, " ",
         where(book.symbol), ".");
  }
  if (sizing != Sizing::risk) return;
  if (size > 1) {
    fail("risk is a fraction of equity (0.01 is 1%), but is ", size, " ", where(book.symbol), ".");
  }
  if (!exits.stop_loss.set && !exits.trailing_stop.set) {
    fail("risk needs a stop_loss or a trailing_stop to measure from, ", where(book.symbol), ".");
  }
}

Order& Broker::queue(Book& book, int id, int side, Role role, Reason reason, double size) {
  // Copying a blank is much quicker than the instruction that compilers clear a new one with.
  static const Order blank;
  Order& order = book.orders.emplace_back(blank);
  order.id = id;
  order.side = side;
  order.role = role;
  order.reason = reason;
  order.size = size;
  order.sequence = ++book.orders_queued;
  order.sent_step = step_;
  return order;
}

// Gives a checked order its id.
int Broker::accept(const Request& request) {
  sized_by_equity_ |= request.sizing == Sizing::weight || request.sizing == Sizing::risk;
  return ++last_id_;
}

[[gnu::flatten]] int Broker::submit(int symbol, const Request& request) {
  Book& book = book_for_order(symbol);
  check_size(book, request.sizing, request.size, request.exits);
  double expected = book.as_seen(book.position.mark);
  for (const auto& [name, level] : {std::pair{"stop", &request.stop}, {"limit", &request.limit}}) {
    if (!level->set) continue;
    check_level(book, name, *level);
    if (level->kind != Level::Kind::price) continue;
    const double amount = level->amount, close = book.as_seen(book.position.mark);
    if (amount > 0 && amount < 1 && amount < 0.1 * close) {
      fail(name, " is ", amount, ", which cannot be its price while ", book.instrument->name,
           " is at ", close, " (bar ", book.bar,
           "). For a distance from the last close, write "
           "fs.percent(",
           amount * 100, ") or fs.points(", amount, ").");
    }
    // A limit past the market fills at the market, and so does a stop.
    const int waits = level == &request.stop ? request.side : -request.side;
    if (waits * (amount - expected) > 0) expected = amount;
  }
  if (request.trail.set) check_level(book, "trail", request.trail);
  if (request.exits.any()) {
    if (request.reduce_only)
      fail("A reduce_only order opens nothing, so it takes no exits, ", where(symbol), ".");
    check_exits(book, request.side, request.exits, expected);
  }
  if (request.on_close && (request.stop.set || request.trail.set)) {
    fail("An on_close order takes no stop or trail, ", where(symbol), ".");
  }
  if (request.oco && !is_waiting(symbol, request.oco)) {
    fail("oco must be a waiting order of the same symbol, ", where(symbol), ".");
  }

  const int id = accept(request);
  if (is_delisted(book)) {
    refuse(book, id, request.sizing == Sizing::qty ? request.side * request.size : 0, 0,
           Obstacle::delisted);
  } else if (must_delay(book)) {
    delay(
        book,
        [id, later = with_prices(request, book, request.side)](Broker& broker, Book& its) {
          broker.place(its, id, later);
        },
        id);
  } else {
    place(book, id, request);
  }
  return id;
}

void Broker::place(Book& book, int id, const Request& request) {
  int group = 0;
  if (request.oco) {
    unshelve(book, [&](Shelf& shelf, auto& orders) { shelf.fetch(request.oco, orders); });
    const auto partner = std::ranges::find_if(book.orders, [&](const Order& other) {
      return other.id == request.oco && other.role != Role::bracket;
    });
    if (partner == book.orders.end()) return;  // It filled while this order was delayed.
    if (!partner->group) partner->group = partner->id;
    group = partner->group;
  }
  const int side = request.side;
  const auto price = [&](Level level, int direction) {
    if (!level.set) return kNone;
    book.to_traded(level);
    return book.on_tick(level.price(book.position.mark, direction), side);
  };
  Order& order = queue(book, id, side, Role::entry, reason_of(request), request.size);
  order.sizing = request.sizing;
  order.validity = request.validity;
  order.on_close = request.on_close;
  order.reduce_only = request.reduce_only;
  order.group = group;
  order.limit = price(request.limit, -side);
  order.stop = price(request.stop.set ? request.stop : request.trail, side);
  order.until = request.until;
  if (request.trail.set) book.to_traded(order.trail = request.trail);
  if (request.exits.any()) book.to_traded(order.exits = request.exits);
  const int first_bar = book.bar + 1;
  if (request.bars > 0) order.last_bar = first_bar + std::min(request.bars - 1, kNoBar - first_bar);
  if (request.validity == Validity::ioc) order.last_bar = first_bar;
  if (order.exits.flat_by != kNever && book.bar >= 0 && is_intraday(book)) {
    order.deadline = deadline(book, order.exits.flat_by);
  }
}

int Broker::close_position(int symbol, bool on_close, double fraction) {
  Book& book = book_for_order(symbol);
  if (!(fraction > 0 && fraction <= 1)) {
    fail("fraction must be above 0 and at most 1, but is ", fraction, " ", where(symbol), ".");
  }
  if (!must_delay(book)) return place_closer(book, 0, on_close, fraction);
  const int id = ++last_id_;
  delay(
      book, [=](Broker& broker, Book& its) { broker.place_closer(its, id, on_close, fraction); },
      book.position.qty != 0 ? id : 0);
  return id;
}

// An `id` of 0 takes the next one, if an order is needed.
int Broker::place_closer(Book& book, int id, bool on_close, double fraction) {
  book.target = {};
  if (book.position.qty == 0) return 0;
  for (const Order& order : book.orders) {
    if (order.size == kInfinity && order.role == Role::closer && order.on_close == on_close) {
      return order.id;
    }
  }
  const double size = fraction == 1 ? kInfinity : fraction * std::abs(book.position.qty);
  const double lots = fraction == 1 ? size : book.whole_lots(size);
  Order& order = queue(book, id ? id : ++last_id_, -sign(book.position.qty), Role::closer,
                       Reason::exit, lots > 0 ? lots : size);
  order.on_close = on_close;
  return order.id;
}

void Broker::set_target(int symbol, double amount, bool is_weight) {
  Book& book = book_for_order(symbol);
  if (!std::isfinite(amount)) {
    fail(is_weight ? "weight" : "qty", " must be finite, but is ", amount, " ", where(symbol), ".");
  }
  if (is_delisted(book)) {
    if (amount != 0) refuse(book, 0, is_weight ? 0 : amount, 0, Obstacle::delisted);
    return;
  }
  sized_by_equity_ |= is_weight && amount != 0;
  const auto aim = [amount, is_weight](Broker& broker, Book& its) {
    its.target.amount = amount;
    its.target.is_weight = is_weight;
    broker.has_targets_ = true;
  };
  must_delay(book) ? delay(book, aim) : aim(*this, book);
}

bool Broker::modify(int symbol, int id, const Request& changes) {
  Book& book = book_for_order(symbol);
  check_level(book, "limit", changes.limit);
  check_level(book, "stop", changes.stop);
  if (changes.sizes_given) check_size(book, Sizing::qty, changes.size, {});
  unshelve(book, [id](Shelf& shelf, auto& orders) { shelf.fetch(id, orders); });
  if (!must_delay(book)) return change(book, id, changes);
  delay(book, [id, changes](Broker& broker, Book& its) { broker.change(its, id, changes); });
  return is_waiting(symbol, id) || std::ranges::count(book.orders, id, &Order::id);
}

bool Broker::change(Book& book, int id, Request changes) {
  unshelve(book, [id](Shelf& shelf, auto& orders) { shelf.fetch(id, orders); });
  const double close = book.position.mark;
  const Exits asked = changes.exits;
  book.to_traded(changes.limit);
  book.to_traded(changes.stop);
  book.to_traded(changes.exits);
  const Exits& exits = changes.exits;
  bool has_entry = false, has_bracket = false;
  for (Order& order : book.orders) {
    if (order.id != id) continue;
    if (order.is_main_bracket()) {
      check_exits(book, -order.side, asked, book.as_seen(close));
      has_bracket = true;
    }
    if (order.role != Role::entry) continue;
    const int side = order.side;
    if (changes.sizes_given) order.sizing = Sizing::qty, order.size = changes.size;
    if (changes.limit.set) order.limit = book.on_tick(changes.limit.price(close, -side), side);
    if (changes.stop.set) order.stop = book.on_tick(changes.stop.price(close, side), side);
    check_exits(book, side, asked, book.as_seen(order.expected_price(close)));
    for (const auto level :
         {&Exits::stop_loss, &Exits::take_profit, &Exits::trailing_stop, &Exits::break_even}) {
      if ((exits.*level).set) order.exits.*level = exits.*level;
    }
    if (exits.max_bars) order.exits.max_bars = exits.max_bars;
    if (exits.flat_by != kNever) order.exits.flat_by = exits.flat_by, order.deadline = kNever;
    if (!exits.targets.empty()) order.exits.targets = exits.targets;
    has_entry = true;
  }
  if (has_bracket) change_bracket(book, id, exits, close, book.bar + 1);
  const bool changes_entry = changes.sizes_given || changes.limit.set || changes.stop.set;
  return has_entry || (has_bracket && !changes_entry);
}

void Broker::cancel(int symbol, int id) {
  if (symbol < 0 || symbol >= std::ssize(books_)) fail("There is no symbol number ", symbol, ".");
  Book& book = books_[symbol];
  if (!must_delay(book)) return withdraw(book, id);
  delay(book, [id](Broker& broker, Book& its) { broker.withdraw(its, id); }, 0, id);
}

void Broker::withdraw(Book& book, int id) {
  if (id == 0) book.target = {};
  unshelve(book, [id](Shelf& shelf, auto& orders) {
    id ? shelf.fetch(id, orders) : shelf.fetch_entries(orders);
  });
  std::erase_if(book.orders, [id](const Order& order) {
    return order.is_sent() && (id == 0 || order.id == id);
  });
}

bool Broker::is_waiting(int symbol, int id) const {
  const Book& book = books_.at(symbol);
  bool waits = (book.shelved && shelves_[symbol].holds_entry(id)) ||
               std::ranges::any_of(book.orders, [id](const Order& order) {
                 return order.id == id && order.is_sent();
               });
  if (delayed_.empty()) return waits;
  for (const Instruction& instruction : delayed_[symbol]) {
    if (instruction.sends == id) waits = true;
    if (instruction.cancels == id || instruction.cancels == 0) waits = false;
  }
  return waits;
}

std::vector<int> Broker::waiting(int symbol) const {
  const Book& book = books_.at(symbol);
  std::vector<int> ids;
  for (const Order& order : book.orders) {
    if (order.is_sent()) ids.push_back(order.id);
  }
  if (book.shelved) shelves_[symbol].list_entries(ids);
  std::ranges::sort(ids);
  if (delayed_.empty()) return ids;
  for (const Instruction& instruction : delayed_[symbol]) {
    if (instruction.sends) ids.push_back(instruction.sends);
    std::erase_if(ids,
                  [&](int id) { return instruction.cancels == 0 || instruction.cancels == id; });
  }
  return ids;
}

void Broker::drop_orders(Book& book) {
  unshelve_all(book);
  book.orders.clear();
  book.target = {};
}

void Broker::shelve(Book& book) {
  shelves_.resize(books_.size());
  Shelf& shelf = shelves_[book.symbol];
  std::erase_if(book.orders, [&shelf](const Order& order) {
    if (!Shelf::takes(order)) return false;
    shelf.put(order);
    return true;
  });
  book.shelved = shelf.size();
}

void Broker::unshelve_all(Book& book) {
  unshelve(book, [closed_out = book.closed_out](Shelf& shelf, auto& orders) {
    if (closed_out) shelf.drop_exits();
    shelf.fetch_all(orders);
  });
}

}  // namespace forestep::trading
