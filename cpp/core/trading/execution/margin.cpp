// Sales that the strategy did not ask for: liquidation, and paying for withdrawals.
#include <algorithm>

#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// How far along a move, from 0 to 1, the equity falls to the maintenance margin. `cushion` gives
// the difference of the two. It is a straight line, unless a symbol is its own exchange rate.
template <class Cushion>
double point_of_call(Cushion cushion) {
  double near = 0, at_near = cushion(0.0);
  const double at_far = cushion(1.0), noise = 1e-12 * (at_near - at_far);
  for (int round = 0; round < 50 && std::abs(at_near) > noise && (round || at_near > 0); ++round) {
    near += (1 - near) * at_near / (at_near - at_far);
    at_near = cushion(near);
  }
  return near;
}

// Adds the effect of moving a book's price this far from its mark to the bar's adverse extreme.
double move(const Book& book, double fraction, Balance& balance) {
  const Position& position = book.position;
  const double price =
      fraction == 1 ? book.adverse() : position.mark + fraction * (book.adverse() - position.mark);
  const Valuation worth(position, book.terms(), price);
  balance.holdings += worth.value - position.value;
  balance.required += worth.required - position.required;
  return price;
}

bool is_moving(const Book& book) { return book.in_play && book.position.qty != 0; }

Balance all_moved(const std::vector<Book>& books, double fraction, Balance balance) {
  for (const Book& book : books) {
    if (is_moving(book)) move(book, fraction, balance);
  }
  return balance;
}

}  // namespace

// Long positions that are paid for in cash cannot ruin an account while prices stay above zero.
bool Broker::is_at_risk() const {
  const Account& account = ledger_.account;
  return account.surplus != 0 || account.required != 0 || account.cash < 0 || !market_->above_zero;
}

// The price in the bar in play at which this book alone would cause a liquidation, or NaN.
double Broker::margin_call_price(const Book& book) const {
  if (book.position.qty == 0 || !is_at_risk()) return kNone;
  Balance worst = ledger_.account;
  move(book, 1, worst);
  if (!below_maintenance(worst.equity(), worst.required)) return kNone;
  const double point = point_of_call([&](double fraction) {
    Balance balance = ledger_.account;
    move(book, fraction, balance);
    return balance.equity() - balance.required;
  });
  return std::clamp(move(book, point, worst), book.low(), book.high());
}

void Broker::check_margin() {
  const Account& account = ledger_.account;
  if (!below_maintenance(account.equity(), account.required)) return;
  if (std::ranges::any_of(books_, is_moving)) liquidate();
}

bool Broker::breaches_margin_inside() const {
  const Balance worst = all_moved(books_, 1, ledger_.account);
  return below_maintenance(worst.equity(), worst.required) &&
         std::ranges::any_of(books_, is_moving);
}

// On the worse path, all holdings go to their adverse extremes together.
void Broker::check_margin_inside() {
  for (Book& book : books_) {
    if (book.in_play) book.prices = book.instrument, book.at = book.bar;
  }
  if (!breaches_margin_inside()) return;
  if (std::ranges::count_if(books_, is_moving) > 1) {
    const Account& account = ledger_.account;
    const bool certain = std::ranges::any_of(books_, [&](const Book& book) {
      // It is, if the others at their best cannot make up for this one at its worst.
      if (!is_moving(book)) return false;
      Balance balance = account;
      move(book, 1, balance);
      for (const Book& other : books_) {
        if (&other == &book || !is_moving(other)) continue;
        const double best = other.position.qty > 0 ? other.high() : other.low();
        const Valuation worth(other.position, other.terms(), best);
        balance.holdings += worth.value - other.position.value;
        balance.required += worth.required - other.position.required;
      }
      return below_maintenance(balance.equity(), balance.required);
    });
    ambiguous_bars_ += !certain;
    if (!certain && market_->better_path) return;
  }
  const double point = point_of_call([&](double fraction) {
    const Balance balance = all_moved(books_, fraction, ledger_.account);
    return balance.equity() - balance.required;
  });
  for (Book& book : books_) {
    Balance unused;
    if (is_moving(book)) ledger_.mark(book.position, book.terms(), move(book, point, unused));
  }
  liquidate();
}

// Cancels all orders, and closes each position at its mark or else as soon as it can trade.
void Broker::liquidate() {
  const auto leave = [](Broker& broker, Book& book) {
    broker.drop_orders(book);
    broker.force_exit(book, Reason::liquidation);
  };
  for (Book& book : books_) {
    if (book.in_play) {
      const bool leaving = std::ranges::count(book.orders, Reason::liquidation, &Order::reason);
      unshelve_all(book);
      if (!leaving) sell_out(book, book.position.mark);
      std::erase_if(book.orders,
                    [](const Order& order) { return order.reason != Reason::liquidation; });
    } else if (must_delay(book)) {
      delay(book, leave, 0, /*cancels=*/0);
    } else {
      leave(*this, book);
    }
  }
  // An account that was closed at exactly nothing must not trade on with a rounding error.
  Account& account = ledger_.account;
  if (std::abs(account.cash) < 1e-10 * std::abs(account.last_fill_value)) account.cash = 0;
}

void Broker::sell_out(Book& book, double price) {
  book.orders.clear();
  book.target = {};
  force_exit(book, Reason::liquidation);
  if (!book.orders.empty()) execute(book, 0, price);
}

void Broker::force_exit(Book& book, Reason reason) {
  if (book.position.qty == 0 || std::ranges::count(book.orders, reason, &Order::reason)) return;
  queue(book, 0, -sign(book.position.qty), Role::closer, reason, kInfinity);
}

// Sells the same share of each holding that can trade, enough to cover the sale's own costs too.
void Broker::pay_withdrawals() {
  const Account& account = ledger_.account;
  const bool just_rebalanced =
      rebalanced_equity_ == account.equity() && account.last_fill_step == step_;
  const double lacking =
      -(just_rebalanced ? account.buying_power() : std::min(account.cash, account.buying_power()));
  owed_ = std::clamp(lacking, 0.0, owed_);
  const double all_margin = account.holdings - account.surplus;
  if (owed_ <= 1e-11 * all_margin || all_margin <= 0) {
    owed_ = 0;
    return;
  }
  double proceeds = 0, fixed_costs = 0;
  for (const Book& book : books_) {
    if (!is_moving(book)) continue;
    const Position& position = book.position;
    const double price = book.fill_price(-sign(position.qty), position.mark);
    const double slipped = std::abs(price - position.mark) * position.point_value;
    proceeds += (account.equity() + owed_) * (position.value - position.surplus) / all_margin -
                std::abs(position.qty) * (book.fee_rate(price) + book.half_spread() + slipped);
    fixed_costs += std::max(book.terms().fee_flat, book.terms().fee_minimum);
  }
  if (proceeds <= 0) return;
  const double share = std::min(1.0, (owed_ + fixed_costs) / proceeds);
  owed_ = share < 1 ? 0 : owed_ + fixed_costs - proceeds;
  for (Book& book : books_) {
    if (!is_moving(book)) continue;
    const double held = std::abs(book.position.qty);
    const double size = std::min(held, -book.whole_lots(-share * held));
    queue(book, 0, -sign(book.position.qty), Role::closer, Reason::withdrawal, size);
    execute(book, book.orders.size() - 1, book.position.mark);
  }
}

}  // namespace forestep::trading
