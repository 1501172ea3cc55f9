// What happens in each time step: cash moves, and its bars open, trade and close.
#include <algorithm>

#include "core/error.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

Broker::Broker(const Market& market, std::span<double> equity, CurveMeter* meter)
    : market_(&market), equity_(equity), meter_(meter) {
  ledger_.keeps_records = !meter;
  books_.resize(market.instruments.size());
  reset(market.first_step);
}

void Broker::reset(int first_step) {
  const int steps = market_->steps();
  if (first_step < market_->first_step || first_step >= steps) {
    fail("There is no time step ", first_step, " to trade.");
  }
  if (!meter_ && !equity_.empty() && std::ssize(equity_) < steps - first_step) {
    fail("Equity is too short.");
  }
  if (meter_) meter_->restart();
  first_step_ = equity_step_ = first_step;
  event_step_ = -1;
  step_ = first_step - 1;
  ledger_.account = {};
  ledger_.account.cash = market_->cash;
  ledger_.clear_records();
  last_id_ = ambiguous_bars_ = exposed_steps_ = 0;
  next_deposit_ = 0;
  has_targets_ = in_step_ = sized_by_equity_ = false;
  rebalanced_equity_ = kNone;
  unavailable_ = owed_ = 0;
  shelves_.clear();
  delayed_.clear();
  balances_.clear();
  commitments_.clear();
  for (std::size_t symbol = 0; symbol < books_.size(); ++symbol) {
    const Instrument& instrument = market_->instruments[symbol];
    Book& book = books_[symbol] = {};
    book.instrument = &instrument;
    book.eventful = instrument.has_events();
    book.symbol = static_cast<int>(symbol);
    book.bar = first_step ? instrument.bars_ended_by(market_->end[step_]) - 1 : -1;
    book.position.set_rate(instrument.terms, 1);
    if (book.bar >= 0) value_at_close(book);
  }
}

void Broker::continue_on(const Market& longer, std::span<double> equity) {
  const auto same_so_far = [&](const Book& book) {
    const Instrument &before = *book.instrument, &now = longer.instruments[book.symbol];
    if (book.bar < 0) return true;
    return now.bars > book.bar && now.time[book.bar] == before.time[book.bar];
  };
  if (longer.instruments.size() != books_.size() || longer.steps() <= step_ ||
      longer.first_step != first_step_ || !std::ranges::all_of(books_, same_so_far)) {
    fail("A run can go on only in a market that begins with the bars that it has traded.");
  }
  for (const Book& book : books_) {
    const Instrument& now = longer.instruments[book.symbol];
    if (step_ >= 0 && book.bar + 1 < now.bars && now.end[book.bar + 1] <= longer.end[step_]) {
      fail("A new bar of ", now.name, " ended before the last time step that was traded.");
    }
  }
  market_ = &longer;
  event_step_ = -1;
  equity_ = equity;
  for (Book& book : books_) {
    book.instrument = &longer.instruments[book.symbol];
    book.eventful = book.instrument->has_events();
  }
}

std::string Broker::where(int symbol) const {
  const Book& book = books_.at(symbol);
  return "at bar " + std::to_string(book.bar) + " of " + book.instrument->name;
}

void Broker::measure() {
  meter_->add(equity_.first(step_ + 1 - equity_step_));
  equity_step_ = step_ + 1;
}

[[gnu::flatten]] void Broker::step() {
  if (pass_bar() || (books_.front().has_one_exit() && leave_in_next_bar())) return;
  take_step();
}

[[gnu::flatten]] void Broker::take_step() {
  if (done()) fail("The run has ended.");
  open_step();
  if (market_->staggered) {
    trade_staggered();
  } else {
    trade_opens();
    if (owed_ > 0) pay_withdrawals();
    trade_ranges();
  }
  close_step();
}

double Broker::next_deposit() const {
  double amount = 0;
  for (const Deposit& deposit : std::span(market_->deposits).subspan(next_deposit_)) {
    if (deposit.step > step_ + 1) break;
    amount += deposit.amount;
  }
  return amount;
}

void Broker::move_cash() {
  Account& account = ledger_.account;
  if (market_->cash_interest && step_ > first_step_) {
    double cash = account.cash;
    for (const Book& book : books_) {
      // An exchange settles a derivative's profit or loss in cash as it arises.
      if (book.terms().derivative) cash += book.position.value;
    }
    ledger_.pay_interest(market_->interest(step_, cash));
  }
  const auto& deposits = market_->deposits;
  for (; next_deposit_ < deposits.size() && deposits[next_deposit_].step <= step_;
       ++next_deposit_) {
    const double amount = deposits[next_deposit_].amount;
    if (amount < 0 && -amount >= account.equity()) {
      fail("The withdrawal of ", -amount, " at step ", step_, " would empty the account.");
    }
    const double free_cash = std::max(0.0, std::min(account.cash, account.buying_power()));
    if (-amount > free_cash) {
      owed_ += -amount - free_cash;
      owed_since_ = step_;
    }
    account.cash += amount;
    account.deposits += amount;
  }
}

void Broker::open_bar(Book& book) {
  const Instrument& instrument = *book.instrument;
  const int bar = ++book.bar;
  if ((bar + book.symbol) % 8 == 0 && bar + 8 < instrument.bars) {
    // Hundreds of symbols are more streams than the processor follows by itself. They take
    // turns, since it drops prefetches that come all at once.
    __builtin_prefetch(instrument.open + bar + 8);
    __builtin_prefetch(instrument.close + bar + 8);
  }
  book.prices = &instrument;
  book.at = bar;
  if (instrument.finer_first && instrument.finer_first[bar] < instrument.finer_end[bar]) {
    book.prices = &instrument.finer;
    book.at = instrument.finer_first[bar];
  }
  const double open = instrument.open[bar], before = book.position.mark;
  if ((open < kLowestOrdinaryOpen * before || open > kHighestOrdinaryOpen * before) &&
      book.position.qty != 0) {
    refuse_unlisted_split(book);
  }
  if (book.eventful) apply_events(book);
  if (book.has_orders()) check_orders(book);
  book.in_play = open != instrument.close[bar] || !is_halted(book);
  if (book.in_play && !book.orders.empty()) working_.push_back(&book);
}

[[gnu::flatten]] void Broker::open_step() {
  ++step_;
  in_step_ = true;
  if (market_->cash_interest || next_deposit_ < market_->deposits.size()) move_cash();
  working_.clear();
  const bool staggered = market_->staggered;
  const int steps = market_->steps();
  Balance sums;
  for (Book& book : books_) {
    const Instrument& instrument = *book.instrument;
    const bool has_more = book.bar + 1 < instrument.bars;
    book.fresh = instrument.bars == steps ||
                 (has_more && instrument.end[book.bar + 1] == market_->end[step_]);
    if (!has_more) {
      if (is_delisted(book)) delist(book);
    } else if (staggered) {
      release(book, instrument.start[book.bar + 1]);
    } else if (book.fresh) {
      open_bar(book);
      Ledger::value_at(book.position, instrument.terms, instrument.open[book.bar]);
    }
    sums.add(book.position);
  }
  ledger_.account.take_sums(sums);
}

void Broker::sum_positions() {
  Balance sums;
  for (const Book& book : books_) sums.add(book.position);
  ledger_.account.take_sums(sums);
}

// As a bar begins, lets the orders expire that are due to.
void Broker::check_orders(Book& book) {
  const Instrument& instrument = *book.instrument;
  const int bar = book.bar;
  unshelve(book, [&](Shelf& shelf, auto& orders) { shelf.fetch_for_bar(instrument, bar, orders); });
  // Most orders never expire, and reading the clock is a cache miss.
  const auto expired = [&](const Order& order) {
    return bar > order.last_bar ||
           (order.until != kNever && instrument.local_time[bar] > order.until) ||
           (order.deadline != kNever && instrument.time[bar] >= order.deadline);
  };
  for (Order& order : book.orders) {
    if (order.validity == Validity::day) {
      const Time local = instrument.local_time[bar];
      const Time day_end = instrument.session_close
                               ? local + (instrument.session_close[bar] - instrument.time[bar])
                               : (day_of(local) + 1) * kDay;
      order.until = std::min(order.until, day_end - 1);
    }
    if (order.exits.flat_by != kNever && order.deadline == kNever) {
      order.deadline = deadline(book, order.exits.flat_by);
    }
    if (order.role == Role::bracket && expired(order)) {
      order = order.as_closer(bar > order.last_bar ? Reason::time_exit : Reason::session_close);
    }
  }
  std::erase_if(book.orders, expired);
}

void Broker::trade_opens() {
  if (has_targets_ || !working_.empty()) auction(/*at_close=*/false);
}

void Broker::trade_ranges() {
  check_margin();
  if (market_->has_funding) charge_funding_inside();
  if (std::ranges::none_of(working_, &Book::has_orders)) {
    if (is_at_risk()) check_margin_inside();
    return;
  }
  const auto moving = std::ranges::count_if(books_, [](const Book& book) {
    return book.in_play && (book.position.qty != 0 || !book.orders.empty());
  });
  // On the better path, one symbol's loss may have been offset by another's gain.
  const bool watches_margin = moving == 1 || !market_->better_path;
  const double unavailable = unavailable_;
  bool liquidated = false, walked = false;
  for (Book* book : working_) {
    // Which symbol traded first inside the step is unknown, so none funds another.
    const double before = ledger_.account.buying_power();
    if (book->orders.empty()) continue;
    trade_range(*book, watches_margin);
    walked = moving == 1;
    unavailable_ += std::max(0.0, ledger_.account.buying_power() - before);
    liquidated |= std::exchange(book->liquidated, false);
  }
  unavailable_ = unavailable;
  if (liquidated) return liquidate();
  if (!walked && is_at_risk()) check_margin_inside();
}

void Broker::value_at_close(Book& book) {
  const Instrument& instrument = *book.instrument;
  if (instrument.close_rate) {
    book.position.set_rate(instrument.terms, instrument.close_rate[book.bar]);
  }
  Ledger::value_at(book.position, instrument.terms, instrument.close[book.bar]);
}

void Broker::mark_closes() {
  for (Book& book : books_) {
    if (book.fresh) value_at_close(book);
  }
  sum_positions();
}

[[gnu::flatten]] void Broker::close_step() {
  bool trades_at_close = false;
  for (Book* book : working_) {
    leave_by_deadline(*book);
    trades_at_close |= std::ranges::any_of(book->orders, &Order::on_close);
  }
  if (trades_at_close) {
    mark_closes();
    if (market_->staggered) unavailable_ = claims_of_open_bars(market_->end[step_] - 1);
    auction(/*at_close=*/true);
    unavailable_ = 0;
  }

  bool exposed = false;
  Balance sums;
  for (Book& book : books_) {
    if (book.fresh) {
      value_at_close(book);
      if (book.has_orders()) end_bar(book);
      book.in_play = book.closed_out = false;
      if (!delayed_.empty()) release(book, kNever);
    }
    exposed |= book.position.qty != 0;
    sums.add(book.position);
  }
  ledger_.account.take_sums(sums);
  in_step_ = false;
  exposed_steps_ += exposed;
  const Account& account = ledger_.account;
  record(account.equity());
  if (exposed && below_maintenance(account.equity(), account.required)) liquidate();
}

// What is left of `close_step` for one symbol that is at no risk, and whose orders rest.
void Broker::close_alone(Book& book) {
  value_at_close(book);
  if (!book.orders.empty()) end_bar(book);
  book.closed_out = false;
  ledger_.account.take_sums(book.position);
  exposed_steps_ += book.position.qty != 0;
  record(ledger_.account.equity());
}

void Broker::end_bar(Book& book) {
  constexpr std::size_t kMostAtHand = 12;
  if (book.closed_out) unshelve(book, [](Shelf& shelf, auto&) { shelf.drop_exits(); });
  tighten_stops(book);
  if (book.orders.size() > kMostAtHand && uses_shelves_) shelve(book);
}

}  // namespace forestep::trading
