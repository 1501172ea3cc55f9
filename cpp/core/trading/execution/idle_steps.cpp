// Passing quickly over the steps in which nothing trades.
#include <algorithm>
#include <array>

#include "core/dispatch.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// A position while only its price changes.
struct Holding {
  double units, basis;
  const double *close, *adverse;
  double required_per_point, required_flat;

  explicit Holding(const Book& book)
      : units(book.position.qty * book.position.point_value),
        basis(book.position.basis),
        close(book.instrument->close),
        adverse(units > 0 ? book.instrument->low : book.instrument->high),
        // A little more than the margin, so that rounding never hides a breach.
        required_per_point((book.terms().maintenance_margin + 1e-9) * std::abs(units)),
        required_flat(book.terms().contract_maintenance * std::abs(book.position.qty)) {}

  FORESTEP_INLINE double value(int bar) const { return units * (close[bar] - basis); }
  // What it adds to the cash, less its maintenance margin, at the bar's worst.
  FORESTEP_INLINE double cushion(int bar) const {
    return units * (adverse[bar] - basis) - required_per_point * std::abs(adverse[bar]) -
           required_flat;
  }
};

FORESTEP_KERNEL void write_equity(Holding holding, int first, int end, double cash,
                                  double* __restrict equity) {
  for (int bar = first; bar < end; ++bar) equity[bar - first] = cash + holding.value(bar);
}

FORESTEP_KERNEL void add_values(Holding holding, int first, int end, double* __restrict sums) {
  for (int bar = first; bar < end; ++bar) sums[bar - first] += holding.value(bar);
}

FORESTEP_KERNEL void add_cushions(Holding holding, int first, int end, double* __restrict sums) {
  for (int bar = first; bar < end; ++bar) sums[bar - first] += holding.cushion(bar);
}

FORESTEP_KERNEL bool stays_solvent(Holding holding, int first, int end, double cash) {
  std::int64_t ruined = 0;
  for (int bar = first; bar < end; ++bar) ruined |= cash + holding.cushion(bar) <= 0;
  return !ruined;
}

// Whether a position is charged or converted anew on each bar.
bool changes_each_bar(const Book& book, const Market& market) {
  const Instrument& bars = *book.instrument;
  const double qty = book.position.qty;
  if (qty == 0 || !(book.eventful || market.cash_interest)) return false;
  return (qty > 0 ? bars.terms.swap_long != 0 : bars.terms.swap_short != 0 || bars.borrow) ||
         bars.open_rate || (bars.terms.derivative && market.cash_interest);
}

int next_event(const Book& book) {
  const auto& events = book.instrument->events;
  const auto next = std::ranges::upper_bound(events, book.bar);
  return next == events.end() ? kNoBar : *next;
}

}  // namespace

bool Broker::may_skip() const {
  if (has_targets_ || owed_ > 0 || market_->staggered) return false;
  return books_.size() == 1 || std::ranges::none_of(books_, [this](const Book& book) {
           return book.has_orders() || changes_each_bar(book, *market_);
         });
}

[[gnu::flatten]] void Broker::skip_idle(int end) {
  if (!books_.front().instrument->surveyed || !may_skip()) return;
  end = std::min(end, market_->steps());
  if (next_deposit_ < market_->deposits.size()) {
    end = std::min(end, market_->deposits[next_deposit_].step);
  }
  books_.size() == 1 ? skip_alone(end) : skip_together(end);
}

// With one symbol, steps and bars count alike.
void Broker::skip_alone(int end) {
  Book& book = books_.front();
  const Instrument& instrument = *book.instrument;
  const bool held = book.position.qty != 0, waiting = !book.orders.empty();
  if (book.shelved || changes_each_bar(book, *market_)) return;
  if (held || waiting) end = std::min(end, next_event(book));

  double floor = -kInfinity, ceiling = kInfinity;
  const auto watch = [&](double level, bool above) {
    if (given(level)) above ? ceiling = std::min(ceiling, level) : floor = std::max(floor, level);
  };
  for (const Order& order : book.orders) {
    const bool timed = order.validity != Validity::gtc || order.until != kNever;
    if (order.at_market() || timed || order.follows_bars()) return;
    watch(order.stop, order.side > 0);
    watch(order.limit, order.side < 0);
    if (order.last_bar < end) end = order.last_bar + 1;
  }

  const Holding holding(book);
  const bool at_risk = held && is_at_risk();
  const double *high = instrument.high, *low = instrument.low;
  const double& cash = ledger_.account.cash;
  const int first = step_ + 1;
  // Fills skip through the bars too unevenly for the processor to fetch ahead by itself.
  for (std::int64_t ahead = end + 64LL; ahead < end + 96LL && ahead < instrument.bars; ahead += 8) {
    __builtin_prefetch(instrument.open + ahead);
    __builtin_prefetch(instrument.close + ahead);
  }
  if (waiting) {
    int bar = first;
    while (bar < end && low[bar] > floor && high[bar] < ceiling) ++bar;
    end = bar;
  }
  if (end <= first) return;
  if (!market_->cash_interest && (!at_risk || stays_solvent(holding, first, end, cash))) {
    if (!equity_.empty()) {
      double* equity = equity_.data() + (first - first_step_);
      if (held) write_equity(holding, first, end, cash, equity);
      if (!held) std::fill(equity, equity + (end - first), cash);
    }
  } else {
    int bar = first;
    for (; bar < end; ++bar) {
      const bool accrues = market_->cash_interest && bar > first_step_;
      const double interest = accrues ? market_->interest(bar, cash) : 0;
      if (at_risk && cash + interest + holding.cushion(bar) <= 0) break;
      ledger_.pay_interest(interest);
      record(bar, cash + holding.value(bar));
    }
    if ((end = bar) == first) return;
  }
  if (held) exposed_steps_ += end - first;
  step_ = book.bar = end - 1;
  book.fresh = true;
  value_at_close(book);
  sum_positions();
}

// Sums the holdings a symbol at a time, in the order that `close_step` does, so to the same bits.
void Broker::skip_together(int end) {
  const int first = step_ + 1;
  end = std::min(end, first + kLongestSkip);
  bool exposed = false;
  for (const Book& book : books_) {
    if (book.position.qty == 0) continue;
    exposed = true;
    end = std::min(end, book.instrument->delisted_step);
    const int event = next_event(book);
    if (event != kNoBar) end = std::min(end, market_->step_of(*book.instrument, event));
  }
  if (end <= first || equity_.empty()) return;

  const bool at_risk = exposed && is_at_risk();
  double* equity = equity_.data() + (first - first_step_);
  std::array<double, kLongestSkip> cushions;
  std::fill_n(equity, end - first, 0.0);
  std::fill_n(cushions.data(), end - first, 0.0);
  for (const Book& book : books_) {
    if (book.position.qty == 0) continue;
    const Instrument& bars = *book.instrument;
    const Holding holding(book);
    const int last = book.bar + (end - first);
    if (last < bars.bars &&
        bars.end[last] == market_->end[end - 1]) {  // It has a bar at each step.
      add_values(holding, book.bar + 1, last + 1, equity);
      if (at_risk) add_cushions(holding, book.bar + 1, last + 1, cushions.data());
      continue;
    }
    for (int step = first, bar = book.bar; step < end; ++step) {
      bar += bar + 1 < bars.bars && bars.end[bar + 1] == market_->end[step];
      equity[step - first] += holding.value(bar);
      cushions[step - first] += holding.cushion(bar);
    }
  }
  const double& cash = ledger_.account.cash;
  int step = first;
  for (; step < end; ++step) {
    const bool accrues = market_->cash_interest && step > first_step_;
    const double interest = accrues ? market_->interest(step, cash) : 0;
    if (at_risk && cash + interest + cushions[step - first] <= 0) break;
    ledger_.pay_interest(interest);
    equity[step - first] += cash;
  }
  if (step == first) return;

  if (exposed) exposed_steps_ += step - first;
  step_ = step - 1;
  const Time now = market_->end[step_];
  for (Book& book : books_) {
    const Instrument& bars = *book.instrument;
    const int before = book.bar, last = before + (step - first);
    if (bars.bars == market_->steps() || (last < bars.bars && bars.end[last] == now)) {
      book.bar = last;
      book.fresh = true;
    } else {
      while (book.bar + 1 < bars.bars && bars.end[book.bar + 1] <= now) ++book.bar;
      book.fresh = book.bar >= 0 && bars.end[book.bar] == now;
    }
    if (book.bar > before) value_at_close(book);
  }
  sum_positions();
}

}  // namespace forestep::trading
