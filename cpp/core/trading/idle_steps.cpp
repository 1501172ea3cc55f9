// Passing quickly over the steps in which nothing trades.
#include <algorithm>

#include "core/dispatch.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// Values one holding over many closes. False if it is ever worth nothing.
FORESTEP_KERNEL bool value_run(const double* __restrict close, int bars, double cash, double units,
                               double* __restrict equity) {
  std::int64_t ruined = 0;
  for (int bar = 0; bar < bars; ++bar) {
    equity[bar] = cash + units * close[bar];
    ruined |= equity[bar] <= 0;
  }
  return !ruined;
}

FORESTEP_KERNEL void add_holding(const double* __restrict close, int bars, double units,
                                 double* __restrict holdings) {
  for (int bar = 0; bar < bars; ++bar) holdings[bar] += units * close[bar];
}

// Whether the price is all that can change in a book.
bool only_drifts(const Book& book) {
  const Instrument& bars = *book.instrument;
  const bool plain = !bars.terms.carries() && bars.terms.maintenance_margin == 0;
  return book.orders.empty() &&
         (book.position.qty == 0 || (plain && !bars.dividend && !bars.split));
}

}  // namespace

bool Broker::may_skip() const {
  return !has_targets_ && (books_.size() == 1 || std::ranges::all_of(books_, only_drifts));
}

void Broker::skip_idle(int end) {
  if (has_targets_) return;
  end = std::min(end, market_->steps());
  if (next_deposit_ < market_->deposits.size()) {
    end = std::min(end, market_->deposits[next_deposit_].step);
  }
  books_.size() == 1 ? skip_alone(end) : skip_together(end);
}

inline void Broker::skip_alone(int end) {
  Book& book = books_.front();
  const Instrument& instrument = *book.instrument;
  const Terms& terms = instrument.terms;
  const bool held = book.position.qty != 0, waiting = !book.orders.empty();
  if (held && terms.carries()) return;
  if ((held || waiting) && (instrument.dividend || instrument.split)) return;

  double floor = -kInfinity, ceiling = kInfinity;
  const auto watch = [&](double level, bool above) {
    if (given(level)) above ? ceiling = std::min(ceiling, level) : floor = std::max(floor, level);
  };
  for (const Order& order : book.orders) {
    const bool at_market = order.role != Role::bracket && !given(order.stop) && !given(order.limit);
    const bool timed = order.validity != Validity::gtc || order.until != Order{}.until;
    if (at_market || timed || order.trail.set) return;
    watch(order.stop, order.side > 0);
    watch(order.limit, order.side < 0);
    if (order.last_bar < end) end = order.last_bar + 1;
  }

  // With one symbol, steps and bars count alike.
  const double cash = ledger_.account.cash, units = book.position.qty * terms.multiplier;
  const double maintenance = terms.maintenance_margin;
  const double *high = instrument.high, *low = instrument.low, *close = instrument.close;
  int bar = step_ + 1;
  if (end < instrument.bars) __builtin_prefetch(instrument.open + end);  // where the next fill is
  if (!waiting && maintenance == 0 && !equity_.empty() && bar < end) {
    double* equity = equity_.data() + (bar - first_step_);
    if (value_run(close + bar, end - bar, cash, units, equity) || !held) bar = end;
  }
  for (; bar < end; ++bar) {
    if (waiting && (low[bar] <= floor || high[bar] >= ceiling)) break;
    const double value = units * close[bar];
    if (held && below_maintenance(cash + value, maintenance * std::abs(value))) break;
    record(bar, cash + value);
  }
  if (bar == step_ + 1) return;
  if (held) exposed_steps_ += bar - 1 - step_;
  step_ = book.bar = bar - 1;
  book.fresh = true;
  Ledger::value_at(book.position, terms, close[book.bar]);
  ledger_.account.holdings = book.position.value;
  ledger_.account.surplus = book.position.surplus;
}

// Sums the holdings a symbol at a time, in the order that `close_step` does, so to the same bits.
void Broker::skip_together(int end) {
  const int first = step_ + 1;
  end = std::min(end, first + kLongestSkip);
  if (end <= first || equity_.empty() || !may_skip()) return;

  double* equity = equity_.data() + (first - first_step_);
  std::fill(equity, equity + (end - first), 0.0);
  bool exposed = false;
  for (const Book& book : books_) {
    if (book.position.qty == 0) continue;
    exposed = true;
    const Instrument& bars = *book.instrument;
    const double units = book.position.qty * bars.terms.multiplier;
    if (bars.bars == market_->steps()) {
      add_holding(bars.close + first, end - first, units, equity);
      continue;
    }
    for (int step = first, bar = book.bar; step < end; ++step) {
      bar += bar + 1 < bars.bars && bars.time[bar + 1] == market_->time[step];
      equity[step - first] += units * bars.close[bar];
    }
  }
  Account& account = ledger_.account;
  int step = first;
  for (; step < end; ++step) {
    equity[step - first] += account.cash;
    if (exposed && below_maintenance(equity[step - first], 0)) break;
  }
  if (step == first) return;

  if (exposed) exposed_steps_ += step - first;
  step_ = step - 1;
  const Time now = market_->time[step_];
  account.holdings = account.surplus = 0;
  for (Book& book : books_) {
    const Instrument& bars = *book.instrument;
    const int before = book.bar;
    book.bar = bars.bars == market_->steps() ? step_ : bars.bars_before(now + 1) - 1;
    book.fresh = book.bar >= 0 && bars.time[book.bar] == now;
    if (book.bar > before) Ledger::value_at(book.position, bars.terms, bars.close[book.bar]);
    account.holdings += book.position.value;
    account.surplus += book.position.surplus;
  }
}

}  // namespace forestep::trading
