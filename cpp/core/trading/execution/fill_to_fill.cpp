// One symbol's commonest fills, which need few of a step's stages: market orders and lone exits.
#include <algorithm>

#include "core/trading/broker.hpp"
#include "core/trading/execution/lull.hpp"

namespace forestep::trading {

// Whether the next bar trades at its own prices, with nothing else to it.
bool Broker::next_bar_trades_plainly() {
  const Instrument& bars = *books_.front().instrument;
  const int bar = step_ + 1;
  if (!next_bar_is_plain() || bars.finer_first || bars.member || bars.terms.volume_cap > 0) {
    return false;
  }
  const bool is_flat = bars.open[bar] == bars.close[bar] && bars.high[bar] == bars.low[bar];
  return !is_flat || bars.volume[bar] != 0;  // Or else it may be halted.
}

// What is left of `open_step` for such a bar.
void Broker::open_alone(Book& book) {
  const Instrument& bars = *book.instrument;
  step_ = ++book.bar;
  book.fresh = true;
  book.prices = &bars;
  book.at = book.bar;
  if (market_->cash_interest) move_cash();
  if (book.eventful) apply_events(book);
  Ledger::value_at(book.position, bars.terms, bars.open[book.bar]);
  ledger_.account.take_sums(book.position);
  sizing_equity_ = ledger_.account.equity();
}

bool Broker::trade_next_open(bool closes, const Request* entry) {
  if (!next_bar_trades_plainly()) return false;
  Book& book = books_.front();
  const Instrument& bars = *book.instrument;
  const int bar = book.bar + 1;
  const double open = bars.open[bar];
  for (const Order& order : book.orders) {
    if (order.role != Role::bracket || order.last_bar < bar || order.reads_clock()) return false;
  }

  const int closer_id = closes ? ++last_id_ : 0;
  const Exits* exits = entry ? &entry->exits : nullptr;
  const bool protects = entry && exits->any();
  if (entry) check_size(book, entry->sizing, entry->size, *exits);
  if (protects) check_exits(book, entry->side, *exits, book.as_seen(book.position.mark));
  if (protects && (bars.scale || bars.offset)) {
    book.to_traded(entry_exits_ = *exits);
    exits = &entry_exits_;
  }

  open_alone(book);
  if (closes) {
    const double qty = -book.position.qty;
    fill(book, qty, book.fill_price(sign(qty), open), open, closer_id, Reason::exit);
  }
  if (entry) {
    const int id = accept(*entry), side = entry->side;
    const double price = book.fill_price(side, open);
    const auto [wanted, qty, obstacle] =
        tradable(book, {side, entry->sizing, entry->size, exits}, price, open);
    if (obstacle != Obstacle::none) refuse(book, id, side * wanted, side * qty, obstacle);
    if (qty > 0) fill(book, side * qty, price, open, id, Reason::market);
    if (qty > 0 && protects) add_bracket(book, id, qty, *exits, price, bar);
  }

  const bool rests = book.orders.empty() || Lull(book).holds_at(bars, bar);
  rests && !is_at_risk() ? close_alone(book) : finish_after_open(book);
  return true;
}

// Takes the next step, if a book that `has_one_exit` leaves by it on any path through the bar.
[[gnu::flatten]] bool Broker::leave_in_next_bar() {
  Book& book = books_.front();
  if (is_at_risk() || !next_bar_trades_plainly()) return false;
  const Instrument& bars = *book.instrument;
  const int bar = book.bar + 1;
  const Lull lull(book);
  const bool rises = bars.high[bar] >= lull.ceiling, falls = bars.low[bar] <= lull.floor;
  if (bar >= lull.end || rises == falls) return false;
  open_alone(book);
  if (is_at_risk()) {  // A swap has overdrawn the account.
    finish_after_open(book);
    return true;
  }
  const double open = bars.open[bar];
  execute(book, 0, rises ? std::max(open, lull.ceiling) : std::min(open, lull.floor));
  close_alone(book);
  return true;
}

void Broker::finish_after_open(Book& book) {
  book.in_play = true;
  working_.assign(1, &book);
  settle(book, book.position.mark, /*at_close=*/false, Rank::waiting);
  trade_ranges();
  close_step();
}

}  // namespace forestep::trading
