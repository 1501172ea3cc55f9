#pragma once

#include "core/trading/execution/book.hpp"

namespace forestep::trading {

// The prices and the bars within which none of a book's orders trades or expires.
struct Lull {
  double floor = -kInfinity, ceiling = kInfinity;
  int end = kNoBar;
  bool moves = false;  // a stop may move at each close, and the lull with it

  explicit Lull(const Book& book) {
    for (const Order& order : book.orders) {
      watch(order.stop, order.side > 0);
      watch(order.limit, order.side < 0);
      if (order.last_bar < end) end = order.last_bar + 1;
      if (order.at_market() || order.reads_clock()) end = 0;
      moves |= order.follows_prices();
    }
  }

  bool holds_at(const Prices& bars, int bar) const {
    return bar < end && bars.low[bar] > floor && bars.high[bar] < ceiling;
  }

 private:
  void watch(double level, bool above) {
    if (above && level < ceiling) ceiling = level;
    if (!above && level > floor) floor = level;
  }
};

}  // namespace forestep::trading
