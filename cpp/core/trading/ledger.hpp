#pragma once

#include <cmath>

#include "core/large_vector.hpp"
#include "core/trading/order.hpp"

namespace forestep::trading {

// The holding in one symbol. Prices are in the symbol's currency, and money in the account's.
struct Position {
  double qty = 0;
  double mark = kNone;     // the latest price seen
  double value = 0;        // what closing it at the mark would add to the cash
  double surplus = 0;      // value less the margin that it ties up
  double required = 0;     // its maintenance margin
  double rate = 1;         // the account's currency per unit of the symbol's
  double point_value = 1;  // money per unit and point: the multiplier x the rate
  double basis = 0;        // the price that a derivative's profit counts from; otherwise 0
  double entry_price = kNone;
  Trade trade{};

  void set_rate(const Terms& terms, double new_rate) {
    rate = new_rate;
    point_value = terms.multiplier * rate;
  }
};

// What a position is worth at some price.
struct Valuation {
  double value, surplus, required;

  Valuation(const Position& position, const Terms& terms, double price) {
    const double rate = terms.is_own_rate ? 1 / price : position.rate;
    const double units = position.qty * (terms.multiplier * rate);
    value = units * (price - position.basis);
    if (terms.contract_margin > 0) {
      const double contracts = std::abs(position.qty) * rate;
      surplus = value - contracts * terms.contract_margin;
      required = contracts * terms.contract_maintenance;
      return;
    }
    const double exposure = std::abs(units * price);
    surplus = value - (terms.leverage == 1 ? exposure : exposure / terms.leverage);
    required = terms.maintenance_margin * exposure;
  }
};

// The figures that say what an account can afford.
struct Balance {
  double cash = 0;
  double holdings = 0, surplus = 0, required = 0;  // sums over the positions

  double equity() const { return cash + holdings; }
  // Exactly the cash while all positions are long and unleveraged.
  double buying_power() const { return cash + surplus; }

  // The sums are made afresh at each open and close, so that rounding never builds up.
  void add(const Position& position) {
    holdings += position.value;
    surplus += position.surplus;
    required += position.required;
  }
  void take_sums(const Balance& sums) {
    *this = {cash, sums.holdings, sums.surplus, sums.required};
  }
  void take_sums(const Position& only) {
    Balance sums;
    sums.add(only);
    take_sums(sums);
  }
};

struct TradeSums {
  int count = 0, wins = 0;
  std::int64_t steps_held = 0;
  double won = 0, lost = 0, best = -kInfinity, worst = kInfinity;

  void add(const Trade& trade) {
    // Wins and losses alternate at random, so none of this may branch.
    const double pnl = trade.pnl, size = std::abs(pnl);
    ++count;
    wins += pnl > 0;
    steps_held += trade.exit_step - trade.entry_step;
    won += (size + pnl) / 2;
    lost += (size - pnl) / 2;
    best = std::max(best, pnl);
    worst = std::min(worst, pnl);
  }
};

struct Account : Balance {
  double fees = 0, spread = 0, slippage = 0, carry = 0, funding = 0;
  double dividends = 0, interest = 0, deposits = 0;
  TradeSums closed;
  int last_fill_step = -1;
  double last_fill_value = 0;
};

inline bool below_maintenance(double equity, double required) {
  return equity <= 0 || equity < required;
}

// A run's records grow in large strides, since memory costs nothing until it is written and
// copying them is what takes the time.
template <class Row>
[[gnu::noinline]] void make_room(LargeVector<Row>& rows) {
  const std::size_t size = rows.size();
  rows.reserve(std::max<std::size_t>(size * (size >> 21 ? 2 : 8), 16));
}

template <class Row>
void append(LargeVector<Row>& rows, const Row& row) {
  if (rows.size() == rows.capacity()) [[unlikely]]
    make_room(rows);
  rows.push_back(row);
}

// The one place where money moves. It books what it is told; the broker decides what that is.
struct Ledger {
  Account account;
  LargeVector<Fill> fills;
  LargeVector<Trade> trades;  // closed ones
  LargeVector<Refusal> refusals;
  LargeVector<ExitLevels> exit_levels;
  bool keeps_records = true;  // without them it has the account and the refusals alone

  // A state to return to, after trying something out.
  struct Checkpoint {
    Account account;
    std::size_t fills, trades, refusals, exit_levels;
  };
  Checkpoint checkpoint() const {
    return {account, fills.size(), trades.size(), refusals.size(), exit_levels.size()};
  }
  void rewind(const Checkpoint& to) {
    account = to.account;
    fills.resize(to.fills);
    trades.resize(to.trades);
    refusals.resize(to.refusals);
    exit_levels.resize(to.exit_levels);
  }
  void clear_records() {
    fills.clear();
    trades.clear();
    refusals.clear();
    exit_levels.clear();
  }

  static void value_at(Position& position, const Terms& terms, double price) {
    position.mark = price;
    if (terms.is_own_rate) position.set_rate(terms, 1 / price);
    if (position.qty == 0) {
      position.value = position.surplus = position.required = 0;
      return;
    }
    const Valuation worth(position, terms, price);
    position.value = worth.value;
    position.surplus = worth.surplus;
    position.required = worth.required;
  }

  void mark(Position& position, const Terms& terms, double price) {
    const double value = position.value, surplus = position.surplus, required = position.required;
    value_at(position, terms, price);
    account.holdings += position.value - value;
    account.surplus += position.surplus - surplus;
    account.required += position.required - required;
  }

  void book(Position& position, const Terms& terms, Fill fill) {
    const bool reduces = position.qty * fill.qty < 0;
    const bool reverses = reduces && std::abs(fill.qty) > std::abs(position.qty);
    const double closed = reverses ? -position.qty : reduces ? fill.qty : 0;
    fill.value = fill.qty * position.point_value * fill.price;
    fill.position = position.qty + fill.qty;
    const double paid = terms.derivative ? cost_of(position, closed, fill.price) : fill.value;
    account.cash -= paid + fill.fee;
    // Spending the last cent must not leave a rounding error's worth of debt.
    if (account.cash < 0 && account.cash > -1e-11 * std::abs(paid)) account.cash = 0;
    account.fees += fill.fee;
    note(fill);

    const double closing_fee = reverses ? fill.fee * closed / fill.qty : reduces ? fill.fee : 0;
    if (reduces) reduce(position, fill, closed, closing_fee);
    if (fill.qty != closed) add(position, terms, fill, fill.qty - closed, fill.fee - closing_fee);
    mark(position, terms, position.mark);
  }

  // One half of a future's roll. The position stays, and so does its trade.
  void book_roll(Position& position, Fill fill) {
    const bool leaves = position.qty * fill.qty < 0;
    const double paid = leaves ? cost_of(position, fill.qty, fill.price) : 0;
    fill.value = fill.qty * position.point_value * fill.price;
    fill.position = leaves ? 0 : position.qty;
    note(fill);
    account.cash -= paid + fill.fee;
    account.fees += fill.fee;
    position.trade.fees += fill.fee;
    position.trade.pnl -= paid + fill.fee;
    position.basis = fill.price;
  }

  void charge_carry(Position& position, double amount) {
    account.cash -= amount;
    account.carry += amount;
    position.trade.carry += amount;
    position.trade.pnl -= amount;
  }

  void pay_dividend(Position& position, double amount) {
    account.cash += amount;
    account.dividends += amount;
    position.trade.dividends += amount;
    position.trade.pnl += amount;
  }

  void pay_interest(double amount) {
    account.cash += amount;
    account.interest += amount;
  }

  // The open trade as it would stand if closed at the mark for nothing.
  static Trade marked_trade(const Position& position, int step) {
    Trade trade = position.trade;
    trade.exit_step = step;
    trade.exit_value += position.qty * position.mark;
    trade.pnl += position.value;
    return trade;
  }

 private:
  void note(const Fill& fill) {
    account.last_fill_step = fill.step;
    account.last_fill_value = fill.value;
    if (keeps_records) append(fills, fill);
  }

  static double cost_of(const Position& position, double qty, double price) {
    return qty * position.point_value * (price - position.basis);
  }

  static void add(Position& position, const Terms& terms, const Fill& fill, double qty,
                  double fee) {
    Trade& trade = position.trade;
    if (position.qty == 0) {
      trade.symbol = fill.symbol;
      trade.order = fill.order;
      trade.entry_step = trade.exit_step = fill.step;
      trade.qty = trade.entry_value = trade.exit_value = trade.stake = 0;
      trade.pnl = trade.fees = trade.carry = trade.dividends = 0;
      trade.exit_reason = -1;
      trade.exit_order = 0;
      position.entry_price = fill.price;
      if (terms.derivative) position.basis = fill.price;
    }
    const double value = qty * position.point_value * fill.price;
    position.qty += qty;
    position.entry_price += (fill.price - position.entry_price) * qty / position.qty;
    if (terms.derivative) position.basis += (fill.price - position.basis) * qty / position.qty;
    trade.qty += qty;
    trade.entry_value += qty * fill.price;
    trade.stake += qty > 0 ? value : -value;
    trade.fees += fee;
    trade.pnl -= (terms.derivative ? 0 : value) + fee;
  }

  void reduce(Position& position, const Fill& fill, double qty, double fee) {
    Trade& trade = position.trade;
    position.qty += qty;
    trade.exit_value -= qty * fill.price;
    trade.fees += fee;
    trade.pnl -= cost_of(position, qty, fill.price) + fee;
    if (position.qty != 0) return;
    trade.exit_step = fill.step;
    trade.exit_reason = fill.reason;
    trade.exit_order = fill.order;
    account.closed.add(trade);
    if (keeps_records) append(trades, trade);
    position.entry_price = kNone;
  }
};

}  // namespace forestep::trading
