#pragma once

#include <algorithm>

#include "core/trading/broker.hpp"

namespace forestep::trading {

// Python's `Totals`, which says what each is, has the same fields in the same order.
struct Totals {
  double equity, cash, fees, spread, slippage, carry, funding, interest, dividends, deposits;
  bool sized_by_equity;
  int ambiguous_bars, exposed_steps, refusals, open_trades, closed_trades, wins;
  double won, lost, best, worst, steps_held;
};

// `equity` is that of the last step taken.
inline Totals totals_of(const Broker& broker, double equity) {
  const Account& account = broker.ledger().account;
  const TradeSums& closed = account.closed;
  const auto is_open = [](const Book& book) { return book.position.qty != 0; };
  return {.equity = equity,
          .cash = account.cash,
          .fees = account.fees,
          .spread = account.spread,
          .slippage = account.slippage,
          .carry = account.carry,
          .funding = account.funding,
          .interest = account.interest,
          .dividends = account.dividends,
          .deposits = account.deposits,
          .sized_by_equity = broker.sized_by_equity(),
          .ambiguous_bars = broker.ambiguous_bars(),
          .exposed_steps = broker.exposed_steps(),
          .refusals = static_cast<int>(broker.ledger().refusals.size()),
          .open_trades = static_cast<int>(std::ranges::count_if(broker.books(), is_open)),
          .closed_trades = closed.count,
          .wins = closed.wins,
          .won = closed.won,
          .lost = closed.lost,
          .best = closed.count ? closed.best : kNone,
          .worst = closed.count ? closed.worst : kNone,
          .steps_held = static_cast<double>(closed.steps_held)};
}

}  // namespace forestep::trading
