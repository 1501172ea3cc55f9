// Taking orders in: checking, queueing, changing and cancelling them.
#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// Waiting orders are searched on every bar, so a runaway loop would otherwise look like a hang.
constexpr std::size_t kMostOrders = 10'000;

Reason reason_of(const Request& request) {
  if (request.on_close) return Reason::on_close;
  if (request.trail.set) return Reason::trailing_stop;
  if (request.stop.set) return request.limit.set ? Reason::stop_limit : Reason::stop;
  return request.limit.set ? Reason::limit : Reason::market;
}

int last_of(int first_bar, int bars) {
  return first_bar + std::min(bars - 1, std::numeric_limits<int>::max() - first_bar);
}

}  // namespace

Book& Broker::book_for_order(int symbol) {
  if (symbol < 0 || symbol >= std::ssize(books_)) fail("There is no symbol number ", symbol, ".");
  Book& book = books_[symbol];
  if (book.orders.size() >= kMostOrders) {
    fail("More than ", kMostOrders, " orders wait ", where(symbol), ". Cancel the stale ones.");
  }
  return book;
}

void Broker::check_level(const Book& book, const char* name, const Level& level) const {
  if (!level.set) return;
  const bool is_price = level.kind == Level::Kind::price;
  // Futures and back-adjusted stocks do trade below zero.
  const bool may_be_negative = is_price && book.bar >= 0 && book.instrument->low[book.bar] <= 0;
  if (!std::isfinite(level.amount) || (level.amount < 0 && !may_be_negative)) {
    fail(name, " must be a ", is_price ? "price" : "distance", " of 0 or more, but is ",
         level.amount, " ", where(book.symbol), ".");
  }
  if (!is_price && book.bar < 0) {
    fail(name, " is a distance, but ", book.instrument->name, " has no price yet.");
  }
}

void Broker::check_exits(const Book& book, int side, const Exits& exits) const {
  const auto& [stop, target, trail, max_bars] = exits;
  check_level(book, "stop_loss", stop);
  check_level(book, "take_profit", target);
  check_level(book, "trailing_stop", trail);
  if (max_bars < 0) fail("max_bars is ", max_bars, " ", where(book.symbol), ".");
  if (stop.kind == Level::Kind::price && target.kind == Level::Kind::price &&
      side * (stop.amount - target.amount) > 0) {
    fail("stop_loss ", stop.amount, " and take_profit ", target.amount, " are swapped for a ",
         side > 0 ? "long " : "short ", where(book.symbol), ".");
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

int Broker::submit(int symbol, const Request& request) {
  Book& book = book_for_order(symbol);
  const int side = request.side;
  check_size(book, request.sizing, request.size, request.exits);
  check_level(book, "limit", request.limit);
  check_level(book, "stop", request.stop);
  check_level(book, "trail", request.trail);
  if (request.exits.any()) check_exits(book, side, request.exits);
  if (request.on_close && (request.stop.set || request.trail.set)) {
    fail("An on_close order takes no stop or trail, ", where(symbol), ".");
  }

  const double close = book.position.mark;
  Order order{.id = ++last_id_,
              .side = side,
              .reason = reason_of(request),
              .sizing = request.sizing,
              .validity = request.validity,
              .on_close = request.on_close,
              .size = request.size,
              .limit = request.limit.price(close, -side),
              .stop = request.stop.price(close, side),
              .until = request.until,
              .trail = request.trail,
              .exits = request.exits};
  if (request.trail.set && !request.stop.set) order.stop = request.trail.price(close, side);
  if (request.bars > 0) order.last_bar = last_of(book.bar + 1, request.bars);
  if (request.validity == Validity::ioc) order.last_bar = book.bar + 1;
  if (request.oco) {
    const auto partner = std::ranges::find_if(book.orders, [&](const Order& other) {
      return other.id == request.oco && other.role != Role::bracket;
    });
    if (partner == book.orders.end()) {
      fail("oco must be a waiting order of the same symbol, ", where(symbol), ".");
    }
    if (!partner->group) partner->group = partner->id;
    order.group = partner->group;
  }
  book.orders.push_back(order);
  return order.id;
}

int Broker::close_position(int symbol, bool on_close) {
  Book& book = book_for_order(symbol);
  book.target = {};
  if (book.position.qty == 0) return 0;
  for (const Order& order : book.orders) {
    if (order.size == kInfinity && order.role == Role::closer && order.on_close == on_close) {
      return order.id;
    }
  }
  book.orders.push_back({.id = ++last_id_,
                         .side = -sign(book.position.qty),
                         .role = Role::closer,
                         .reason = Reason::exit,
                         .on_close = on_close,
                         .size = kInfinity});
  return last_id_;
}

void Broker::set_target(int symbol, double amount, bool is_weight) {
  Book& book = book_for_order(symbol);
  if (!std::isfinite(amount)) {
    fail(is_weight ? "weight" : "qty", " must be finite, but is ", amount, " ", where(symbol), ".");
  }
  book.target.amount = amount;
  book.target.is_weight = is_weight;
  has_targets_ = true;
}

void Broker::move_exits(Order& bracket, const Exits& exits, double price, int first_bar) {
  if (exits.take_profit.set) bracket.limit = exits.take_profit.price(price, -bracket.side);
  if (exits.stop_loss.set) {
    bracket.stop = exits.stop_loss.price(price, bracket.side);
    bracket.reason = Reason::stop_loss;
  }
  if (exits.trailing_stop.set) {
    bracket.trail = exits.trailing_stop;
    const double level = bracket.trail.price(price, bracket.side);
    if (!(bracket.side * (bracket.stop - level) <= 0)) {
      bracket.stop = level;
      bracket.reason = Reason::trailing_stop;
    }
  }
  if (exits.max_bars) bracket.last_bar = last_of(first_bar, exits.max_bars);
}

void Broker::protect(Book& book, int id, double qty, double price, const Exits& exits) {
  for (Order& order : book.orders) {
    if (order.id == id && order.role == Role::bracket) {
      order.size += qty;
      return;
    }
  }
  Order bracket{.id = id, .side = -sign(book.position.qty), .role = Role::bracket, .size = qty};
  move_exits(bracket, exits, price, book.bar);
  book.orders.push_back(bracket);
}

int Broker::set_exits(int symbol, const Exits& exits) {
  Book& book = book_for_order(symbol);
  const int side = sign(book.position.qty);
  if (side == 0) fail("There is no position to set exits for ", where(symbol), ".");
  check_exits(book, side, exits);
  std::erase_if(book.orders, [](const Order& order) { return order.role == Role::bracket; });
  if (!exits.any()) return 0;
  Order bracket{.id = ++last_id_, .side = -side, .role = Role::bracket, .size = kInfinity};
  move_exits(bracket, exits, book.position.mark, book.bar + 1);
  book.orders.push_back(bracket);
  return last_id_;
}

bool Broker::modify(int symbol, int id, const Request& changes) {
  Book& book = book_for_order(symbol);
  check_level(book, "limit", changes.limit);
  check_level(book, "stop", changes.stop);
  const bool changes_entry = changes.sizes_given || changes.limit.set || changes.stop.set;
  const double close = book.position.mark;
  bool changed = false;
  for (Order& order : book.orders) {
    if (order.id != id || order.role == Role::closer) continue;
    if (order.role == Role::bracket) {
      check_exits(book, -order.side, changes.exits);
      move_exits(order, changes.exits, close, book.bar + 1);
      changed |= !changes_entry;
      continue;
    }
    check_exits(book, order.side, changes.exits);
    if (changes.sizes_given) {
      check_size(book, Sizing::qty, changes.size, {});
      order.sizing = Sizing::qty;
      order.size = changes.size;
    }
    if (changes.limit.set) order.limit = changes.limit.price(close, -order.side);
    if (changes.stop.set) order.stop = changes.stop.price(close, order.side);
    for (const auto level : {&Exits::stop_loss, &Exits::take_profit, &Exits::trailing_stop}) {
      if ((changes.exits.*level).set) order.exits.*level = changes.exits.*level;
    }
    if (changes.exits.max_bars) order.exits.max_bars = changes.exits.max_bars;
    changed = true;
  }
  return changed;
}

void Broker::cancel(int symbol, int id) {
  if (symbol < 0 || symbol >= std::ssize(books_)) fail("There is no symbol number ", symbol, ".");
  Book& book = books_[symbol];
  if (id == 0) book.target = {};
  std::erase_if(book.orders, [id](const Order& order) {
    const bool is_exit =
        order.role == Role::bracket || (order.role == Role::closer && order.reason != Reason::exit);
    return !is_exit && (id == 0 || order.id == id);
  });
}

}  // namespace forestep::trading
