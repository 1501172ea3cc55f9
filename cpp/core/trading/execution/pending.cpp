// What would go out next: the waiting orders, sized as if the next open were the last close.
#include <algorithm>
#include <map>

#include "core/trading/broker.hpp"

namespace forestep::trading {

std::vector<PendingOrder> Broker::pending() {
  if (!has_targets_ && delayed_.empty() && std::ranges::none_of(books_, &Book::has_orders))
    return {};
  // A copy of the broker rehearses that open. It needs none of the records.
  Ledger records = std::exchange(ledger_, {});
  std::vector<Balance> balances = std::exchange(balances_, {});
  Broker twin = *this;
  ledger_ = std::move(records);
  balances_ = std::move(balances);
  twin.ledger_.account = ledger_.account;
  twin.sizing_equity_ = ledger_.account.equity();
  twin.working_.clear();

  std::vector<PendingOrder> found;
  std::vector<Prices> last_closes(books_.size());
  for (Book& book : twin.books_) {
    twin.release(book, kNever);
    twin.unshelve_all(book);
    if (book.bar < 0) continue;
    const Instrument& bars = *book.instrument;
    book.prices = &(last_closes[book.symbol] = {bars.close, bars.close, bars.close, bars.close});
    book.at = book.bar;
    book.capacity = kInfinity;
    book.in_play = true;
    for (Order& order : book.orders) {
      const bool timed_out = order.last_bar <= book.bar;
      if (timed_out && order.role == Role::bracket) order = order.as_closer(Reason::time_exit);
    }
    std::erase_if(book.orders, [&](const Order& order) {
      return order.last_bar <= book.bar || order.until <= bars.local_time[book.bar] ||
             (order.role == Role::entry && order.deadline != kNever &&
              order.deadline <= bars.time[book.bar] + bar_length(book));
    });
    for (const Order& order : book.orders) {
      const double price = order.expected_price(book.close());
      const double held = std::max(0.0, -order.side * book.position.qty);
      Obstacle unused = Obstacle::none;
      double qty = twin.quantity(book, order.amount(), price, unused);
      if (order.role != Role::entry || (order.reduce_only && held > 0)) qty = std::min(qty, held);
      found.push_back(
          {.symbol = book.symbol,
           .order = order.id,
           .role = static_cast<std::int32_t>(order.role),
           .reason = static_cast<std::int32_t>(order.reason),
           .group = order.group,
           .sent_step = order.sent_step,
           .on_close = order.on_close,
           .reduce_only = order.reduce_only || order.role != Role::entry,
           .qty = order.side * (same(qty, held) ? held : book.whole_lots(qty)),
           .limit = order.limit,
           .stop = order.stop,
           .stop_loss = book.on_tick(order.exits.stop_loss.price(price, -order.side), -order.side),
           .take_profit =
               book.on_tick(order.exits.take_profit.price(price, order.side), -order.side),
           .trailing_stop = order.exits.trailing_stop.distance(price)});
    }
    std::erase_if(book.orders, [](const Order& order) { return !order.at_market(); });
    for (Order& order : book.orders) order.on_close = false, order.capped_bar = -1;
    if (!book.orders.empty()) twin.working_.push_back(&book);
  }

  twin.auction(/*at_close=*/false);
  std::map<std::pair<int, int>, double> traded;  // by symbol and order
  for (const Fill& fill : twin.ledger_.fills) {
    const auto reason = static_cast<Reason>(fill.reason);
    if (reason == Reason::rebalance) traded[{fill.symbol, 0}] += fill.qty;
    if (reason == Reason::market || reason == Reason::on_close)
      traded[{fill.symbol, fill.order}] += fill.qty;
  }
  for (PendingOrder& order : found) {
    const auto fill = traded.find({order.symbol, order.order});
    if (fill != traded.end() && order.role == static_cast<std::int32_t>(Role::entry))
      order.qty = fill->second;
  }
  for (const auto& [key, qty] : traded) {
    if (key.second != 0) continue;
    found.push_back({.symbol = key.first,
                     .order = 0,
                     .role = static_cast<std::int32_t>(Role::target),
                     .reason = static_cast<std::int32_t>(Reason::rebalance),
                     .group = 0,
                     .sent_step = step_,
                     .on_close = false,
                     .reduce_only = false,
                     .qty = qty});
  }
  std::erase_if(found, [](const PendingOrder& order) { return order.qty == 0; });
  for (PendingOrder& order : found) {
    const double shares = books_[order.symbol].real_shares();
    order.qty *= shares;
    for (double* price :
         {&order.limit, &order.stop, &order.stop_loss, &order.take_profit, &order.trailing_stop}) {
      *price /= shares;
    }
  }
  return found;
}

}  // namespace forestep::trading
