#pragma once

#include <vector>

#include "core/trading/ledger.hpp"

namespace forestep::trading {

// Quantities this close are the same one: 0.1 + 0.2 bought and 0.3 sold leaves nothing.
inline bool same(double a, double b) { return std::abs(a - b) <= 1e-11 * std::min(a, b); }

// A holding to trade towards at the coming opens.
struct Target {
  double amount = kNone;  // none while nothing is asked
  bool is_weight = true;
  double reached_weight = kNone, reached_price = kNone;  // what the last rebalance settled on
};

// One symbol's state in a run.
struct Book {
  const Instrument* instrument = nullptr;
  int symbol = 0;
  int bar = -1;             // its latest bar
  bool fresh = false;       // that bar belongs to the current step
  bool in_play = false;     // that bar is being traded right now
  bool eventful = false;    // a new bar can bring more than prices
  bool closed_out = false;  // a position has closed in this bar, so its shelved exits are void
  bool liquidated = false;  // in this bar
  int shelved = 0;          // the orders that wait on its `Shelf`
  int orders_queued = 0;
  std::vector<Order> orders;  // in the order sent
  Position position;
  Target target;
  const Prices* prices = nullptr;  // `prices` at `at` are the bar in play, or a finer bar in it
  std::int64_t at = 0;
  double capacity = kInfinity;  // what the volume cap still allows in this bar
  int bars_without_volume = 0;  // how many of its first bars are known to have none

  const Terms& terms() const { return instrument->terms; }
  bool has_orders() const { return !orders.empty() || shelved; }
  // Whether its only order is the exits of its whole position.
  bool has_one_exit() const {
    return orders.size() == 1 && orders[0].role == Role::bracket &&
           orders[0].size == std::abs(position.qty);
  }
  double open() const { return prices->open[at]; }
  double high() const { return prices->high[at]; }
  double low() const { return prices->low[at]; }
  double close() const { return prices->close[at]; }
  // The extreme of the bar in play that is against the position.
  double adverse() const { return position.qty > 0 ? low() : high(); }

  // Lots, ticks and fees per unit count the shares of their day, also where prices are adjusted.
  double real_shares() const {
    return instrument->real_shares && bar >= 0 ? instrument->real_shares[bar] : 1;
  }
  double whole_lots(double qty) const {
    return terms().lot == 0 ? qty : whole_steps(qty, terms().lot / real_shares());
  }
  double fee_rate(double price) const {
    return terms().commission * std::abs(price) * position.point_value +
           terms().fee_per_unit * real_shares();
  }
  double fee(double qty, double price) const {
    return std::max(terms().fee_minimum, terms().fee_flat + qty * fee_rate(price));
  }
  // The cost per unit of crossing from the bar's price to the bid or the ask.
  double half_spread() const {
    return (instrument->spread ? instrument->spread[bar] : terms().spread) * position.point_value /
           2;
  }
  // The equity that opening `qty` ties up.
  double margin(double qty, double price) const {
    if (terms().contract_margin > 0) return qty * terms().contract_margin * position.rate;
    const double exposure = qty * std::abs(price) * position.point_value;
    return terms().leverage == 1 ? exposure : exposure / terms().leverage;
  }
  // The nearest tick that is no better for an order of this side: up for a buy, down for a sale.
  double on_tick(double price, int side) const {
    if (terms().tick == 0) return price;
    const double tick = terms().tick * real_shares(), ticks = price / tick;
    if (std::abs(ticks - std::round(ticks)) < 1e-6) return as_quoted(std::round(ticks) * tick);
    return as_quoted((side > 0 ? std::ceil(ticks) : std::floor(ticks)) * tick);
  }
  double slippage(double price) const {
    return terms().slippage * std::abs(price) + terms().slippage_points;
  }
  // What an order pays where the market stands at `price`.
  double fill_price(int side, double price) const {
    const double slip = slippage(price);
    if (slip == 0) return price;
    const double slipped = on_tick(price + side * slip, side);
    return side > 0 ? std::min(slipped, high()) : std::max(slipped, low());
  }

  // The strategy's prices are free of splits and rolls. These two convert at the latest bar.
  double as_seen(double price) const {
    if (bar < 0) return price;
    return price * (instrument->scale ? instrument->scale[bar] : 1) +
           (instrument->offset ? instrument->offset[bar] : 0);
  }
  void to_traded(Level& level) const {
    if (bar < 0 || level.kind == Level::Kind::fraction) return;
    if (instrument->offset && level.kind == Level::Kind::price) {
      level.amount = as_quoted(level.amount - instrument->offset[bar]);
    }
    if (instrument->scale && instrument->scale[bar] != 1) {
      level.amount = as_quoted(level.amount / instrument->scale[bar]);
    }
  }
  void to_traded(Exits& exits) const {
    if (instrument->scale || instrument->offset) {
      exits.for_each_level([this](Level& level) { to_traded(level); });
    }
  }
};

}  // namespace forestep::trading
