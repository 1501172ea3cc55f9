#include "core/trading/rules.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace forestep::trading {

int Signal::next(int from, int bars) {
  if (!flags) return bars;
  if (upcoming >= from) return upcoming;
  for (std::uint64_t eight; from + 8 <= bars; from += 8) {
    std::memcpy(&eight, flags + from, 8);
    if (eight && std::endian::native == std::endian::little) {
      return upcoming = from + std::countr_zero(eight) / 8;
    }
    if (eight) break;
  }
  while (from < bars && !flags[from]) ++from;
  return upcoming = from;
}

int Rules::next_decision(const Book& book) {
  const int from = book.bar + 1, bars = book.instrument->bars, held = sign(book.position.qty);
  const bool waiting = std::ranges::count(book.orders, Role::entry, &Order::role) > 0;
  int next = bars;
  if (held <= 0 || waiting) next = std::min(next, enter.next(from, bars));
  if (held >= 0 || waiting) next = std::min(next, enter_short.next(from, bars));
  if (held > 0 || waiting) next = std::min(next, exit.next(from, bars));
  if (held < 0 || waiting) next = std::min(next, exit_short.next(from, bars));
  return next;
}

void Rules::decide(Broker& broker, const Book& book) const {
  const int bar = book.bar, held = sign(book.position.qty);
  const int wanted = wanted_side(bar);
  const auto leaves = [&](int side) {
    return wanted == -side || (side > 0 ? exit : exit_short).at(bar);
  };
  const bool enters = wanted != 0 && wanted != held;

  const auto waiting = std::ranges::find(book.orders, Role::entry, &Order::role);
  if (waiting != book.orders.end() && (enters || leaves(waiting->side))) {
    broker.cancel(book.symbol, waiting->id);
  }
  if (held != 0 && leaves(held)) broker.close_position(book.symbol);
  if (!enters) return;
  broker.submit(book.symbol,
                {.side = wanted,
                 .sizing = sizing,
                 .size = size.at(bar).amount,
                 .limit = limit.at(bar),
                 .stop = stop.at(bar),
                 .exits = {stop_loss.at(bar), take_profit.at(bar), trailing_stop.at(bar), max_bars},
                 .bars = entry_bars});
}

void Rules::skip_refusals(Broker& broker, int end) const {
  const Book& book = broker.books().front();
  if (book.position.qty != 0 || book.orders.size() != 1) return;
  const Instrument& bars = *book.instrument;
  const bool constant =
      !size.values && !stop_loss.values && !take_profit.values && !trailing_stop.values;
  const bool at_market = !limit.set && !stop.set;
  const bool plain = bars.terms.lot == 0 && !bars.split && broker.market().deposits.empty();
  if (sizing != Sizing::qty || !(size.constant > 0) || !constant || !at_market || !plain) return;

  const int side = wanted_side(book.bar);  // if any, `decide` has just sent the order
  if (side == 0) return;
  const double* cheapest = side > 0 ? bars.open : bars.low;  // whatever the slippage
  const double funds = std::max(broker.ledger().account.cash, 0.0) * bars.terms.leverage;
  const double too_dear = funds / (size.constant * bars.terms.multiplier) * (1 + 1e-9);
  int bar = book.bar + 1;
  while (bar < end && cheapest[bar] > too_dear && wanted_side(bar) == side) ++bar;
  if (bar > book.bar + 1) broker.repeat_refusal(bar - book.bar - 1);
}

void target_weights(Broker& broker, const double* weights) {
  for (const Book& book : broker.books()) {
    const double weight = weights[book.symbol];
    if (!given(weight)) continue;
    const bool stays_flat = weight == 0 && book.position.qty == 0 && !given(book.target.amount);
    if (!stays_flat) broker.set_target(book.symbol, weight, /*is_weight=*/true);
  }
}

}  // namespace forestep::trading
