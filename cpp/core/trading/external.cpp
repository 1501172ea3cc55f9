#include "core/trading/external.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace forestep::trading {

namespace {

// Undoes what the broker's own code was let try out, and returns its fills. Refusals stay.
std::vector<Fill> undo(Ledger& ledger, Ledger::Checkpoint before) {
  std::vector<Fill> made(ledger.fills.begin() + static_cast<std::ptrdiff_t>(before.fills),
                         ledger.fills.end());
  before.refusals = ledger.refusals.size();
  ledger.rewind(before);
  return made;
}

// An entry and its exits share an id.
auto find_order(Book& book, int id, bool bracket) {
  return std::ranges::find_if(book.orders, [=](const Order& order) {
    return order.id == id && (order.role == Role::bracket) == bracket;
  });
}

}  // namespace

Book& External::book_of(int symbol) {
  if (!in_step_) fail("No time step is open.");
  if (symbol < 0 || symbol >= std::ssize(broker_.books_))
    fail("There is no symbol number ", symbol, ".");
  return broker_.books_[symbol];
}

// The fills that the broker's own open would make. Only what it settles about targets lasts.
std::vector<Fill> External::rehearse_open() {
  if (!broker_.has_targets_ && broker_.working_.empty() && broker_.owed_ == 0) return {};
  auto& refusals = broker_.ledger_.refusals;
  const auto earlier = std::ssize(refusals);
  std::vector<Book> before = broker_.books_;
  const Ledger::Checkpoint start = broker_.ledger_.checkpoint();
  broker_.auction(/*at_close=*/false);
  if (broker_.owed_ > 0) broker_.pay_withdrawals();
  for (Book& book : broker_.books_) {
    before[book.symbol].target = book.target;
    book = std::move(before[book.symbol]);
  }
  const auto of_an_order = [](const Refusal& refusal) { return refusal.order != 0; };
  refusals.erase(std::remove_if(refusals.begin() + earlier, refusals.end(), of_an_order),
                 refusals.end());
  return undo(broker_.ledger_, start);
}

std::vector<Ticket> External::open() {
  if (in_step_ || broker_.done()) fail("No time step is due.");
  broker_.open_step();
  in_step_ = true;
  at_close_ = false;
  broker_.sizing_equity_ = broker_.ledger_.account.equity();

  std::vector<Ticket> tickets;
  std::vector<std::pair<int, bool>> listed;
  rehearsed_ = rehearse_open();
  for (const Fill& fill : rehearsed_) {
    if (fill.order == 0) {
      tickets.push_back({fill.symbol, true, {.side = sign(fill.qty), .size = std::abs(fill.qty)}});
      continue;
    }
    for (const Order& order : broker_.books_[fill.symbol].orders) {
      const std::pair key{order.id, order.role == Role::bracket};
      if (order.id != fill.order || std::ranges::count(listed, key)) continue;
      listed.push_back(key);
      tickets.push_back({fill.symbol, true, order});
    }
  }
  const auto at_open = std::ssize(tickets);
  for (const Book& book : broker_.books_) {
    for (const Order& order : book.orders) {
      if (order.part || !order.exits.targets.empty() || order.deadline != kNever) {
        fail("targets and flat_by work on forestep's own engine alone.");
      }
      if (order.id == 0 ||
          std::ranges::count(listed, std::pair{order.id, order.role == Role::bracket}))
        continue;
      tickets.push_back({book.symbol, book.in_play, order});
    }
  }
  std::ranges::stable_sort(tickets.begin() + at_open, tickets.end(), {}, [](const Ticket& ticket) {
    return std::pair{ticket.order.on_close, ticket.order.id};
  });
  return tickets;
}

double External::size(int symbol, int id, bool bracket, double price) {
  Book& book = book_of(symbol);
  const auto order = find_order(book, id, bracket);
  if (order == book.orders.end() || !book.in_play) return 0;
  if (!std::isfinite(price)) fail("The engine's price is ", price, " ", broker_.where(symbol), ".");
  Ledger& ledger = broker_.ledger_;
  if (order->on_close && !std::exchange(at_close_, true)) {
    broker_.mark_closes();
    broker_.sizing_equity_ = ledger.account.equity();
  }
  ledger.mark(book.position, book.terms(), price);
  Book before = book;
  const Ledger::Checkpoint start = ledger.checkpoint();
  broker_.execute(book, order - book.orders.begin(), price);
  const std::vector<Fill> made = undo(ledger, start);
  if (made.empty()) return 0;
  book = std::move(before);
  return std::abs(made.front().qty);
}

void External::fill(int symbol, int id, bool bracket, double qty, double price, double quoted,
                    double fee) {
  if (id == 0) {
    const auto own = std::ranges::find_if(rehearsed_, [&](const Fill& fill) {
      return fill.symbol == symbol && fill.order == 0 && fill.qty == qty;
    });
    const Reason reason =
        own == rehearsed_.end() ? Reason::rebalance : static_cast<Reason>(own->reason);
    return book(symbol, id, reason, qty, price, quoted, fee);
  }
  Book& held = book_of(symbol);
  const auto found = find_order(held, id, bracket);
  if (found == held.orders.end())
    fail("Order ", id, " is not waiting ", broker_.where(symbol), ".");
  const Order order = *found;
  held.orders.erase(found);
  const double closable = std::max(0.0, -order.side * held.position.qty);
  const bool at_target = bracket && !order.stop_reached(quoted);
  book(symbol, id, at_target ? Reason::take_profit : order.reason, qty, price, quoted, fee);
  held.target.reached_weight = kNone;
  broker_.follow_fill(held, {order.id, order.group, order.part, order.role}, std::abs(qty));
  const double opened = std::abs(qty) - closable;
  if (opened > 0 && order.exits.any()) broker_.protect(held, id, opened, price, order.exits);
}

void External::book(int symbol, int id, Reason reason, double qty, double price, double quoted,
                    double fee) {
  Book& held = book_of(symbol);
  if (held.bar < 0) fail("An order traded before the first bar of ", held.instrument->name, ".");
  if (qty == 0 || !std::isfinite(qty * price + quoted + fee)) {
    fail("The engine traded ", qty, " at a price of ", price, " ", broker_.where(symbol), ".");
  }
  broker_.post(held,
               {broker_.step_, symbol, qty, price, fee, id, static_cast<std::int32_t>(reason)},
               quoted);
}

void External::refuse(int symbol, int id, double wanted, double filled, Obstacle obstacle) {
  Book& book = book_of(symbol);
  broker_.refuse(book, id, wanted, filled, obstacle);
  if (const auto order = find_order(book, id, false); order != book.orders.end())
    book.orders.erase(order);
}

void External::close() {
  if (!std::exchange(in_step_, false)) fail("No time step is open.");
  if (broker_.is_at_risk() && !at_close_ && broker_.breaches_margin_inside()) {
    fail("The account is ruined inside the bar of time step ", broker_.step_,
         ", and only forestep's own engine can liquidate it there.");
  }
  broker_.working_.clear();  // so that the broker's own close matches nothing
  broker_.close_step();
}

}  // namespace forestep::trading
