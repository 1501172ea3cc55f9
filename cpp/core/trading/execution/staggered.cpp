// Bars that are still open while others end, as a daily bar is among hourly ones.
//
// A bar is known only once it has ended, so that is when it is traded. By then the strategy and the
// account have moved on, and nothing that came after the bar began may change its fills. So the
// strategy's later instructions wait for the next bar, and orders are sized and paid for on the
// account as it stood at the bar's start.
#include <algorithm>

#include "core/trading/broker.hpp"

namespace forestep::trading {

void Broker::delay(const Book& book, std::function<void(Broker&, Book&)> apply, int sends,
                   int cancels) {
  delayed_.resize(books_.size());
  delayed_[book.symbol].push_back({market_->end[step_], std::move(apply), sends, cancels});
}

void Broker::release(Book& book, Time decided_by) {
  if (delayed_.empty()) return;
  auto& waiting = delayed_[book.symbol];
  auto next = waiting.begin();
  for (; next != waiting.end() && next->decided <= decided_by; ++next) next->apply(*this, book);
  waiting.erase(waiting.begin(), next);
}

// The buying power that a book's orders and target would take up at its last price.
double Broker::claim(const Book& book) const {
  const Position& position = book.position;
  const auto cost = [&](double signed_qty, double price) {
    const double opened = std::abs(position.qty + signed_qty) - std::abs(position.qty);
    if (!(opened > 0)) return 0.0;
    return book.margin(opened, price) + book.fee(opened, price) + opened * book.half_spread();
  };
  double total = 0;
  for (const Order& order : book.orders) {
    if (order.role != Role::entry || order.reduce_only) continue;
    const double price = order.expected_price(position.mark);
    Obstacle unused = Obstacle::none;
    total += cost(order.side * quantity(book, order.amount(), price, unused), price);
  }
  const Target& target = book.target;
  const double per_weight =
      position.mark > 0 ? sizing_equity_ / (position.mark * position.point_value) : 0;
  return total +
         cost(target.amount * (target.is_weight ? per_weight : 1) - position.qty, position.mark);
}

// What bars that may have begun by then, and have not yet ended, may have spent. When a symbol's
// next bar begins is not known before it has ended, so only its last one tells.
double Broker::claims_of_open_bars(Time begun_by) const {
  double total = 0;
  for (const Book& book : books_) {
    const bool begins_later = book.bar >= 0 && book.instrument->end[book.bar] > begun_by;
    if (!book.fresh && !begins_later) total += claim(book);
  }
  return total;
}

void Broker::trade_staggered() {
  Balance& balance = ledger_.account;
  balances_.resize(step_ - first_step_ + 1, balance);
  std::vector<std::pair<Time, Book*>> starts;
  for (Book& book : books_) {
    if (book.fresh) starts.emplace_back(book.instrument->start[book.bar + 1], &book);
  }
  std::ranges::sort(starts);

  std::vector<Book*> worked;
  for (auto next = starts.begin(); next != starts.end();) {
    const Time start = next->first;
    const auto ends = market_->end.subspan(first_step_, step_ - first_step_);
    const auto steps_before = std::ranges::upper_bound(ends, start) - ends.begin();
    const Balance then = balances_[steps_before];
    const double cash_now = std::exchange(balance, then).cash;

    working_.clear();
    const auto first = next;
    for (; next != starts.end() && next->first == start; ++next) {
      Book& book = *next->second;
      open_bar(book);
      ledger_.mark(book.position, book.terms(), book.instrument->open[book.bar]);
    }
    sizing_equity_ = balance.equity();
    unavailable_ = claims_of_open_bars(start);
    for (auto made = commitments_.rbegin();
         made != commitments_.rend() && made->step >= first_step_ + steps_before; ++made) {
      if (made->start <= start) unavailable_ += made->amount;
    }

    const double power = balance.buying_power();
    trade_opens();
    if (owed_ > 0 && owed_since_ <= first_step_ + steps_before) pay_withdrawals();
    double committed = power - balance.buying_power();
    for (const Book* book : working_) committed += claim(*book);
    if (committed != 0) commitments_.push_back({step_, start, committed});
    trade_ranges();

    worked.insert(worked.end(), working_.begin(), working_.end());
    for (auto done = first; done != next; ++done) done->second->in_play = false;
    if (cash_now != then.cash) balance.cash = cash_now + (balance.cash - then.cash);
  }
  unavailable_ = 0;
  working_ = std::move(worked);
  sum_positions();
}

}  // namespace forestep::trading
