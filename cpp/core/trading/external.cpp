#include "core/trading/external.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"

namespace forestep::trading {

namespace {

// Remembers a ledger, so that the broker's own code can be tried out and then undone.
struct Rehearsal {
  explicit Rehearsal(Ledger& tried)
      : ledger(tried),
        account(tried.account),
        fills(tried.fills.size()),
        trades(tried.trades.size()) {}

  // Returns the fills that it took back. Refusals stay.
  std::vector<Fill> undo() {
    std::vector<Fill> made(ledger.fills.begin() + static_cast<std::ptrdiff_t>(fills),
                           ledger.fills.end());
    ledger.account = account;
    ledger.fills.resize(fills);
    ledger.trades.resize(trades);
    return made;
  }

  Ledger& ledger;
  Account account;
  std::size_t fills, trades;
};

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
  if (!broker_.has_targets_ && broker_.working_.empty()) return {};
  auto& refusals = broker_.ledger_.refusals;
  const auto earlier = std::ssize(refusals);
  std::vector<Book> before = broker_.books_;
  Rehearsal rehearsal(broker_.ledger_);
  broker_.auction(/*at_close=*/false);
  for (Book& book : broker_.books_) {
    before[book.symbol].target = book.target;
    book = std::move(before[book.symbol]);
  }
  const auto of_an_order = [](const Refusal& refusal) { return refusal.order != 0; };
  refusals.erase(std::remove_if(refusals.begin() + earlier, refusals.end(), of_an_order),
                 refusals.end());
  return rehearsal.undo();
}

std::vector<Ticket> External::open() {
  if (in_step_ || broker_.done()) fail("No time step is due.");
  broker_.open_step();
  in_step_ = true;
  at_close_ = false;
  broker_.sizing_equity_ = broker_.ledger_.account.equity();

  std::vector<Ticket> tickets;
  std::vector<std::pair<int, bool>> listed;
  for (const Fill& fill : rehearse_open()) {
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
      if (std::ranges::count(listed, std::pair{order.id, order.role == Role::bracket})) continue;
      tickets.push_back({book.symbol, book.fresh, order});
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
  if (order == book.orders.end() || !book.fresh) return 0;
  if (!std::isfinite(price)) fail("The engine's price is ", price, " ", broker_.where(symbol), ".");
  Ledger& ledger = broker_.ledger_;
  if (order->on_close && !std::exchange(at_close_, true)) {
    broker_.mark_closes();
    broker_.sizing_equity_ = ledger.account.equity();
  }
  ledger.mark(book.position, book.terms(), price);
  Book before = book;
  Rehearsal rehearsal(ledger);
  broker_.execute(book, order - book.orders.begin(), price);
  const std::vector<Fill> made = rehearsal.undo();
  if (made.empty()) return 0;
  book = std::move(before);
  return std::abs(made.front().qty);
}

void External::fill(int symbol, int id, bool bracket, double qty, double price, double quoted,
                    double fee) {
  if (id == 0) return book(symbol, id, Reason::rebalance, qty, price, quoted, fee);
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
  broker_.follow_fill(held, order, std::abs(qty) - closable, price);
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
  for (Book* book : broker_.working_) broker_.end_bar(*book);
  broker_.working_.clear();  // so that the broker's own close matches nothing
  broker_.close_step();
}

}  // namespace forestep::trading
