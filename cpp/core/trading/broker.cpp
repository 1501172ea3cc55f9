// The clock: what happens as a bar begins and ends.
#include "core/trading/broker.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace forestep::trading {

Broker::Broker(const Market& market, std::span<double> equity) : market_(&market), equity_(equity) {
  books_.resize(market.instruments.size());
  reset(market.first_step);
}

void Broker::reset(int first_step) {
  const int steps = market_->steps();
  if (first_step < 0 || first_step >= steps) fail("There is no time step ", first_step, ".");
  if (!equity_.empty() && std::ssize(equity_) < steps - first_step) fail("Equity is too short.");
  first_step_ = first_step;
  step_ = first_step - 1;
  ledger_.account = {.cash = market_->cash};
  ledger_.fills.clear();
  ledger_.trades.clear();
  ledger_.refusals.clear();
  last_id_ = ambiguous_bars_ = exposed_steps_ = 0;
  next_deposit_ = 0;
  has_targets_ = false;
  rebalanced_equity_ = kNone;
  for (std::size_t symbol = 0; symbol < books_.size(); ++symbol) {
    const Instrument& instrument = market_->instruments[symbol];
    Book& book = books_[symbol] = {};
    book.instrument = &instrument;
    book.eventful = instrument.terms.volume_cap > 0 || instrument.terms.carries() ||
                    instrument.split || instrument.dividend;
    book.symbol = static_cast<int>(symbol);
    book.bar = instrument.bars_before(market_->time[first_step]) - 1;
    if (book.bar >= 0) book.position.mark = instrument.close[book.bar];
  }
}

std::string Broker::where(int symbol) const {
  const Book& book = books_.at(symbol);
  return "at bar " + std::to_string(book.bar) + " of " + book.instrument->name;
}

void Broker::step() {
  if (done()) fail("The run has ended.");
  open_step();
  if (has_targets_ || !working_.empty()) {
    auction(/*at_close=*/false);
    for (Book* book : working_) {
      // Which symbol traded first inside the step is unknown, so none funds another.
      const double before = ledger_.account.buying_power();
      trade_range(*book);
      unsettled_ += std::max(0.0, ledger_.account.buying_power() - before);
    }
    unsettled_ = 0;
  }
  close_step();
}

void Broker::open_step() {
  ++step_;
  Account& account = ledger_.account;
  const auto& deposits = market_->deposits;
  for (; next_deposit_ < deposits.size() && deposits[next_deposit_].step <= step_;
       ++next_deposit_) {
    const double amount = deposits[next_deposit_].amount;
    if (amount < 0 && -amount >= account.equity()) {
      fail("The withdrawal of ", -amount, " at step ", step_, " would empty the account.");
    }
    account.cash += amount;
    account.deposits += amount;
  }

  working_.clear();
  double holdings = 0, surplus = 0;
  for (Book& book : books_) {
    const Instrument& instrument = *book.instrument;
    book.fresh =
        instrument.bars == market_->steps() ||
        (book.bar + 1 < instrument.bars && instrument.time[book.bar + 1] == market_->time[step_]);
    if (book.fresh) {
      ++book.bar;
      if ((book.bar + book.symbol) % 8 == 0 && book.bar + 8 < instrument.bars) {
        // Hundreds of symbols are more streams than the processor follows by itself. They take
        // turns, since it drops prefetches that come all at once.
        __builtin_prefetch(instrument.open + book.bar + 8);
        __builtin_prefetch(instrument.close + book.bar + 8);
      }
      if (book.eventful || !book.orders.empty()) begin_bar(book);
      Ledger::value_at(book.position, instrument.terms, instrument.open[book.bar]);
      if (!book.orders.empty()) working_.push_back(&book);
    }
    holdings += book.position.value;
    surplus += book.position.surplus;
  }
  account.holdings = holdings;
  account.surplus = surplus;
}

inline void Broker::begin_bar(Book& book) {
  const Instrument& instrument = *book.instrument;
  const Terms& terms = instrument.terms;
  Position& position = book.position;
  const int bar = book.bar;
  book.capacity = terms.volume_cap > 0 ? terms.whole_lots(terms.volume_cap * instrument.volume[bar])
                                       : kInfinity;
  if (terms.carries() && position.qty != 0) {
    const double years = (instrument.time[bar] - instrument.time[bar - 1]) / (365.0 * kDay);
    const Time nights = day_of(instrument.local_time[bar]) - day_of(instrument.local_time[bar - 1]);
    const bool is_short = position.qty < 0;
    const double swap = (is_short ? terms.swap_short : terms.swap_long) * nights;
    const double borrow = is_short ? terms.borrow_rate * years * std::abs(position.value) : 0;
    ledger_.charge_carry(position, borrow + swap * std::abs(position.qty) * terms.multiplier);
  }
  if (instrument.split && instrument.split[bar] != 1) split(book, instrument.split[bar]);
  if (instrument.dividend && position.qty != 0) {
    ledger_.pay_dividend(position, instrument.dividend[bar] * position.qty * terms.multiplier);
  }
  if (book.orders.empty()) return;

  // Most orders never expire, and reading the clock is a cache miss.
  const bool timed = std::ranges::any_of(book.orders, [](const Order& order) {
    return order.validity == Validity::day || order.until != Order{}.until;
  });
  const Time now = timed ? instrument.local_time[bar] : 0;
  for (Order& order : book.orders) {
    if (order.validity == Validity::day) {
      order.until = std::min(order.until, (day_of(now) + 1) * kDay - 1);
    }
    if (order.role == Role::bracket && bar > order.last_bar) {
      order = {.id = order.id,
               .side = order.side,
               .role = Role::closer,
               .reason = Reason::time_exit,
               .size = order.size};
    }
  }
  std::erase_if(book.orders,
                [&](const Order& order) { return now > order.until || bar > order.last_bar; });
}

void Broker::split(Book& book, double ratio) {
  book.position.qty *= ratio;
  book.position.trade.qty *= ratio;
  book.position.entry_price /= ratio;
  if (!book.target.is_weight) book.target.amount *= ratio;
  for (Order& order : book.orders) {
    if (order.sizing == Sizing::qty) order.size *= ratio;
    order.limit /= ratio;
    order.stop /= ratio;
    Exits& exits = order.exits;
    for (Level* level :
         {&order.trail, &exits.stop_loss, &exits.take_profit, &exits.trailing_stop}) {
      if (level->kind != Level::Kind::fraction) level->amount /= ratio;
    }
  }
}

void Broker::mark_closes() {
  for (Book& book : books_) {
    if (book.fresh) ledger_.mark(book.position, book.terms(), book.instrument->close[book.bar]);
  }
}

void Broker::close_step() {
  const auto waits_for_close = [](const Book* book) {
    return std::ranges::any_of(book->orders, &Order::on_close);
  };
  if (std::ranges::any_of(working_, waits_for_close)) {
    mark_closes();
    auction(/*at_close=*/true);
  }
  for (Book* book : working_) end_bar(*book);

  // Summed afresh, so that rounding never builds up.
  double holdings = 0, surplus = 0, required = 0;
  bool exposed = false;
  for (Book& book : books_) {
    Position& position = book.position;
    if (book.fresh) Ledger::value_at(position, book.terms(), book.instrument->close[book.bar]);
    holdings += position.value;
    surplus += position.surplus;
    required += book.terms().maintenance_margin * std::abs(position.value);
    exposed |= position.qty != 0;
  }
  Account& account = ledger_.account;
  account.holdings = holdings;
  account.surplus = surplus;
  exposed_steps_ += exposed;
  record(step_, account.equity());
  if (exposed && below_maintenance(account.equity(), required)) liquidate();
}

void Broker::end_bar(Book& book) {
  const double close = book.instrument->close[book.bar];
  for (Order& order : book.orders) {
    if (!order.trail.set) continue;
    const double level = close + order.side * order.trail.distance(close);
    if (order.side * (level - order.stop) < 0) {
      order.stop = level;
      order.reason = Reason::trailing_stop;
    }
  }
}

void Broker::liquidate() {
  for (Book& book : books_) {
    book.target = {};
    book.orders.clear();
    if (close_position(book.symbol)) book.orders.back().reason = Reason::liquidation;
  }
}

}  // namespace forestep::trading
