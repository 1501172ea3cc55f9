#pragma once

#include <cmath>

#include "core/large_vector.hpp"
#include "core/trading/order.hpp"

namespace forestep::trading {

// The holding in one symbol.
struct Position {
  double qty = 0;
  double mark = kNone;  // the latest price seen
  double entry_price = kNone;
  double value = 0;    // qty x multiplier x mark
  double surplus = 0;  // value less the margin that it ties up
  Trade trade{};
};

struct Account {
  double cash = 0;
  double holdings = 0, surplus = 0;  // sums over the positions
  double fees = 0, spread = 0, slippage = 0, carry = 0, dividends = 0, deposits = 0;

  double equity() const { return cash + holdings; }
  // Exactly the cash while all positions are long and unleveraged.
  double buying_power() const { return cash + surplus; }
};

inline bool below_maintenance(double equity, double required) {
  return equity <= 0 || equity < required;
}

// The one place where money moves. It books what it is told; the broker decides what that is.
struct Ledger {
  Account account;
  LargeVector<Fill> fills;
  LargeVector<Trade> trades;  // closed ones
  LargeVector<Refusal> refusals;

  static void value_at(Position& position, const Terms& terms, double price) {
    position.mark = price;
    position.value = position.qty * terms.multiplier * price;
    const double exposure = std::abs(position.value);
    position.surplus =
        position.value - (terms.leverage == 1 ? exposure : exposure / terms.leverage);
  }

  void mark(Position& position, const Terms& terms, double price) {
    const double value = position.value, surplus = position.surplus;
    value_at(position, terms, price);
    account.holdings += position.value - value;
    account.surplus += position.surplus - surplus;
  }

  void book(Position& position, const Terms& terms, const Fill& fill) {
    const double paid = fill.qty * terms.multiplier * fill.price;
    account.cash -= paid + fill.fee;
    // Spending the last cent must not leave a rounding error's worth of debt.
    if (account.cash < 0 && account.cash > -1e-11 * std::abs(paid)) account.cash = 0;
    account.fees += fill.fee;
    fills.push_back(fill);

    double qty = fill.qty, fee = fill.fee;
    if (position.qty * qty < 0) {
      const bool reverses = std::abs(qty) > std::abs(position.qty);
      const double closed = reverses ? -position.qty : qty;
      const double closing_fee = reverses ? fee * closed / qty : fee;
      reduce(position, terms, fill, closed, closing_fee);
      qty -= closed;
      fee -= closing_fee;
    }
    if (qty != 0) add(position, terms, fill, qty, fee);
    mark(position, terms, position.mark);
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

  // The open trade as it would stand if closed at the mark for nothing.
  static Trade marked_trade(const Position& position, int step) {
    Trade trade = position.trade;
    trade.exit_step = step;
    trade.exit_value += position.qty * position.mark;
    trade.pnl += position.value;
    return trade;
  }

 private:
  static void add(Position& position, const Terms& terms, const Fill& fill, double qty,
                  double fee) {
    Trade& trade = position.trade;
    if (position.qty == 0) {
      trade = {fill.symbol, fill.order, fill.step, fill.step, 0, 0, 0, 0, 0, 0, 0, -1, 0};
      position.entry_price = fill.price;
    }
    position.qty += qty;
    position.entry_price += (fill.price - position.entry_price) * qty / position.qty;
    trade.qty += qty;
    trade.entry_value += qty * fill.price;
    trade.fees += fee;
    trade.pnl -= qty * terms.multiplier * fill.price + fee;
  }

  void reduce(Position& position, const Terms& terms, const Fill& fill, double qty, double fee) {
    Trade& trade = position.trade;
    position.qty += qty;
    trade.exit_value -= qty * fill.price;
    trade.fees += fee;
    trade.pnl -= qty * terms.multiplier * fill.price + fee;
    if (position.qty != 0) return;
    trade.exit_step = fill.step;
    trade.exit_reason = fill.reason;
    trade.exit_order = fill.order;
    trades.push_back(trade);
    position.entry_price = kNone;
  }
};

}  // namespace forestep::trading
