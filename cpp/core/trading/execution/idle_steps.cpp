// Passing quickly over the steps in which nothing trades.
#include <algorithm>
#include <array>
#include <bit>

#include "core/dispatch.hpp"
#include "core/trading/broker.hpp"
#include "core/trading/execution/lull.hpp"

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

// A loop whose length changes from trade to trade is mispredicted every time, which costs more than
// doing too much. So these two work in whole strides, and may go past `end` up to `bars`.
constexpr int kStride = 32, kAhead = 128;

FORESTEP_KERNEL void write_equity(const double* open, const double* close, double units,
                                  double basis, double cash, double* __restrict equity, int end,
                                  int bars) {
  int bar = 0;
  for (; bar < end && bar + 2 * kStride <= bars; bar += 2 * kStride) {
    const double* from = close + bar;
    double* to = equity + bar;
    // Fills skip through the opens too unevenly for the processor to fetch ahead by itself.
    for (int at = kAhead; at < kAhead + 2 * kStride && bar + kAhead + 2 * kStride <= bars;
         at += 8) {
      __builtin_prefetch(open + bar + at);
    }
    for (int at = 0; at < 2 * kStride; ++at) to[at] = cash + units * (from[at] - basis);
  }
  for (; bar < end; ++bar) equity[bar] = cash + units * (close[bar] - basis);
}

// The first bar before `end` that reaches the floor or the ceiling, or else `end`.
FORESTEP_KERNEL int first_reaching(const double* low, const double* high, double floor,
                                   double ceiling, int end, int bars) {
  int bar = 0;
  for (; bar < end && bar + kStride <= bars; bar += kStride) {
    const double *lows = low + bar, *highs = high + bar;
    std::uint64_t reached = 0;
    for (std::uint64_t at = 0; at < kStride; ++at) {
      reached |= std::uint64_t((lows[at] <= floor) | (highs[at] >= ceiling)) << at;
    }
    if (reached) return std::min(bar + std::countr_zero(reached), end);
  }
  while (bar < end && low[bar] > floor && high[bar] < ceiling) ++bar;
  return std::min(bar, end);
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

[[gnu::noinline]] int next_event(const Book& book) {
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

// With one symbol, steps and bars count alike. This is the first to bring an event or a deposit.
int Broker::next_event_step() {
  if (step_ < event_step_) [[likely]]
    return event_step_;
  if (books_.size() > 1 || !books_.front().instrument->surveyed) return 0;
  const auto& deposits = market_->deposits;
  const int deposit = next_deposit_ < deposits.size() ? deposits[next_deposit_].step : kNoBar;
  return event_step_ = std::min({next_event(books_.front()), deposit, market_->steps()});
}

bool Broker::next_bar_is_plain() {
  return step_ + 1 < next_event_step() && !has_targets_ && owed_ == 0 && !books_.front().shelved;
}

// Takes one symbol's next step, if all that it does is to move the price and the stops.
bool Broker::pass_bar() {
  Book& book = books_.front();
  const int bar = book.bar + 1;
  if (!next_bar_is_plain() || market_->cash_interest || changes_each_bar(book, *market_))
    return false;
  if (!book.orders.empty() && !Lull(book).holds_at(*book.instrument, bar)) return false;
  if (is_at_risk() && book.position.qty != 0 &&
      ledger_.account.cash + Holding(book).cushion(bar) <= 0) {
    return false;
  }
  step_ = book.bar = bar;
  book.fresh = true;
  close_alone(book);
  return true;
}

[[gnu::flatten]] void Broker::pass_bars(int end) {
  while (step_ + 1 < end && pass_bar()) continue;
}

void Broker::skip_alone(int end) {
  Book& book = books_.front();
  const Instrument& bars = *book.instrument;
  const bool held = book.position.qty != 0, waiting = !book.orders.empty();
  if (book.shelved || changes_each_bar(book, *market_)) return;
  if (held || waiting) end = std::min(end, next_event_step());
  const int first = step_ + 1;
  const std::span<double> equity = equity_ahead();
  if (meter_) end = first + std::min<int>(end - first, equity.size());
  if (waiting) {
    const Lull lull(book);
    if (lull.moves) return pass_bars(end);
    if (lull.end <= first) return;
    end = first + first_reaching(bars.low + first, bars.high + first, lull.floor, lull.ceiling,
                                 std::min(end, lull.end) - first, bars.bars - first);
  }
  if (end <= first) return;

  const double cash = ledger_.account.cash;
  const bool at_risk = is_at_risk() && held;
  if (market_->cash_interest || (at_risk && !stays_solvent(Holding(book), first, end, cash))) {
    if ((end = accrue_alone(end, at_risk)) == first) return;
  } else if (!equity.empty()) {
    const Position& position = book.position;
    write_equity(bars.open + first, bars.close + first, position.qty * position.point_value,
                 position.basis, cash, equity.data(), end - first,
                 std::min<int>(bars.bars - first, equity.size()));
  }
  exposed_steps_ += held * (end - first);
  step_ = book.bar = end - 1;
  book.fresh = true;
  value_at_close(book);
  ledger_.account.take_sums(book.position);
  measure_if_full();
}

// Pays interest and writes the equity bar by bar, up to `end` or to a bar that may bring ruin.
int Broker::accrue_alone(int end, bool at_risk) {
  const Holding holding(books_.front());
  const std::span<double> equity = equity_ahead();
  const double& cash = ledger_.account.cash;
  for (int first = step_ + 1, bar = first; bar < end; ++bar) {
    const bool accrues = market_->cash_interest && bar > first_step_;
    const double interest = accrues ? market_->interest(bar, cash) : 0;
    if (at_risk && cash + interest + holding.cushion(bar) <= 0) return bar;
    ledger_.pay_interest(interest);
    if (!equity.empty()) equity[bar - first] = cash + holding.value(bar);
  }
  return end;
}

// Sums the holdings a symbol at a time, in the order that `close_step` does, so to the same bits.
void Broker::skip_together(int end) {
  const int first = step_ + 1;
  double* equity = equity_ahead().data();
  end = std::min(
      end, first + static_cast<int>(std::min<std::size_t>(equity_ahead().size(), kLongestSkip)));
  bool exposed = false;
  for (const Book& book : books_) {
    if (book.position.qty == 0) continue;
    exposed = true;
    end = std::min(end, book.instrument->delisted_step);
    const int event = next_event(book);
    if (event != kNoBar) end = std::min(end, market_->step_of(*book.instrument, event));
  }
  if (end <= first) return;

  const bool at_risk = exposed && is_at_risk();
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
  measure_if_full();
}

}  // namespace forestep::trading
