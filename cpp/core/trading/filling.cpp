// How much of an order trades, and at what price and cost.
#include <algorithm>
#include <limits>

#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// Quantities this close are the same one: 0.1 + 0.2 bought and 0.3 sold leaves nothing.
bool same(double a, double b) { return std::abs(a - b) <= 1e-11 * std::min(a, b); }

}  // namespace

inline double Broker::fill_price(const Book& book, int side, double price) const {
  const Instrument& bars = *book.instrument;
  const double slip = bars.terms.slippage * std::abs(price) + bars.terms.slippage_points;
  if (slip == 0) return price;
  return side > 0 ? std::min(price + slip, bars.high[book.bar])
                  : std::max(price - slip, bars.low[book.bar]);
}

// The cost per unit of crossing from the bar's price to the bid or the ask.
inline double Broker::half_spread(const Book& book) const {
  const Instrument& bars = *book.instrument;
  return (bars.spread ? bars.spread[book.bar] : bars.terms.spread) * bars.terms.multiplier / 2;
}

double Broker::quantity(const Book& book, const Order& order, double price,
                        Obstacle& obstacle) const {
  const auto none = [&obstacle](Obstacle why) { return obstacle = why, 0.0; };
  if (order.size == 0) return none(Obstacle::zero_size);
  if (order.sizing == Sizing::qty) return order.size;
  const double money = order.size * (order.sizing == Sizing::value ? 1 : sizing_equity_);
  if (money <= 0) return none(Obstacle::cash);
  if (order.sizing != Sizing::risk) {
    return price > 0 ? money / (price * book.terms().multiplier) : none(Obstacle::price);
  }
  const Exits& exits = order.exits;
  const double to_stop = order.side * (price - exits.stop_loss.price(price, -order.side));
  const double distance = std::fmin(to_stop, exits.trailing_stop.distance(price));
  return distance > 0 ? money / (distance * book.terms().multiplier) : none(Obstacle::past_stop);
}

// The most that can be opened at `price`, costs included, in a fill that first closes `closing`.
double Broker::affordable(const Book& book, double closing, double price) const {
  const Terms& terms = book.terms();
  Position repriced = book.position;
  Ledger::value_at(repriced, terms, price);
  const double margin = std::abs(price) * terms.multiplier / terms.leverage;
  const double spread = half_spread(book), rate = terms.fee_rate(price) + spread;
  const double room = ledger_.account.buying_power() - unsettled_ +
                      (repriced.surplus - book.position.surplus) + closing * margin;
  if (room <= 0) return 0;
  return std::max(0.0, std::min((room - terms.fee_flat - closing * rate) / (margin + rate),
                                (room - terms.fee_minimum - closing * spread) / (margin + spread)));
}

inline void Broker::fill(Book& book, double qty, double price, double quoted, int id,
                         Reason reason) {
  const Terms& terms = book.terms();
  const double amount = std::abs(qty), spread = amount * half_spread(book);
  book.capacity -= amount;
  if (book.capacity < 1e-11 * amount) book.capacity = 0;
  book.target.reached_weight = kNone;
  ledger_.account.spread += spread;
  const double fee = terms.fee(amount, price) + spread;
  post(book, {step_, book.symbol, qty, price, fee, id, static_cast<std::int32_t>(reason)}, quoted);
}

void Broker::refuse(const Book& book, int id, double wanted, double filled, Obstacle obstacle) {
  ledger_.refusals.push_back(
      {step_, book.symbol, wanted, filled, id, static_cast<std::int32_t>(obstacle)});
}

void Broker::execute(Book& book, std::size_t index, double quoted) {
  Order order = book.orders[index];
  const Terms& terms = book.terms();
  const int side = order.side;
  Reason reason = order.reason;
  if (order.role == Role::bracket) {
    if (order.stop_reached(quoted)) {
      // Whatever the volume cap leaves of a stop is a market order from here on.
      order = {
          .id = order.id, .side = side, .role = Role::closer, .reason = reason, .size = order.size};
    } else {
      reason = Reason::take_profit;
    }
  }
  double price = fill_price(book, side, quoted);
  if (side * (price - order.limit) > 0) price = order.limit;
  ledger_.mark(book.position, terms, quoted);

  const double closable = std::max(0.0, -side * book.position.qty);
  Obstacle obstacle = Obstacle::none;
  const double wanted = order.role == Role::entry ? quantity(book, order, price, obstacle)
                                                  : std::min(order.size, closable);
  double qty = same(wanted, closable) ? closable : terms.whole_lots(wanted);
  const bool exact = order.sizing == Sizing::qty;
  if (qty < wanted && !same(qty, wanted) && (exact || qty == 0)) obstacle = Obstacle::lot;
  if (qty > closable) {
    const double most = closable + affordable(book, closable, price);
    if (qty > most && !same(qty, most)) {
      // A stated quantity is all or nothing. Other sizes shrink, silently where only costs bite.
      const double costs = ledger_.account.equity() - sizing_equity_ - terms.fee(qty, price) -
                           qty * (half_spread(book) + std::abs(price - quoted) * terms.multiplier);
      const double lacking = (qty - most) * std::abs(price) * terms.multiplier / terms.leverage;
      qty = exact ? closable : std::max(closable, terms.whole_lots(most));
      if (qty == closable || lacking > -costs * (1 + 1e-6)) obstacle = Obstacle::cash;
    }
  }
  order.sizing = Sizing::qty;
  order.size = order.role == Role::entry ? qty : order.size;
  const bool capped = qty > book.capacity && !same(qty, book.capacity);
  if (capped) {
    qty = book.capacity;
    if (obstacle == Obstacle::none) obstacle = Obstacle::volume_cap;
  }
  if (obstacle != Obstacle::none) refuse(book, order.id, side * wanted, side * qty, obstacle);

  if (capped) {
    order.size -= qty;
    order.capped_bar = book.bar;
    book.orders[index] = order;
  } else {
    book.orders.erase(book.orders.begin() + static_cast<std::ptrdiff_t>(index));
  }
  if (qty == 0) return;
  fill(book, side * qty, price, quoted, order.id, reason);
  follow_fill(book, order, qty - closable, price);
}

// What an order's fill means for the other orders of its symbol.
void Broker::follow_fill(Book& book, const Order& order, double opened, double price) {
  if (order.group) {
    std::erase_if(book.orders, [&order](const Order& other) {
      return other.group == order.group && other.id != order.id;
    });
  }
  if (order.role != Role::entry) book.target = {};
  if (opened > 0 && order.exits.any()) protect(book, order.id, opened, price, order.exits);
}

// Trades each target's reducing part, and lists what is to be opened in `purchases_`.
void Broker::reduce_to_targets() {
  purchases_.clear();
  has_targets_ = false;
  const bool equity_unmoved =
      std::abs(sizing_equity_ - rebalanced_equity_) <= 1e-12 * sizing_equity_;
  for (Book& book : books_) {
    Target& target = book.target;
    if (!given(target.amount)) continue;
    if (!book.fresh) {
      has_targets_ = true;
      continue;
    }
    const Terms& terms = book.terms();
    const double open = book.position.mark, held = book.position.qty, amount = target.amount;
    target.amount = kNone;
    double goal = amount;
    if (target.is_weight && amount != 0) {
      // The last rebalance's own costs are no reason for another.
      if (equity_unmoved && amount == target.reached_weight && open == target.reached_price)
        continue;
      if (open <= 0) {
        refuse(book, 0, 0, 0, Obstacle::price);
        continue;
      }
      goal = amount * std::max(sizing_equity_, 0.0) / (open * terms.multiplier);
    }
    if (std::abs(goal - held) <= 1e-10 * std::abs(held)) continue;
    goal = std::copysign(terms.whole_lots(std::abs(goal)), goal);
    if (goal == 0 && held == 0) refuse(book, 0, 0, 0, Obstacle::lot);

    const double kept = held * goal <= 0 ? 0 : std::abs(goal) < std::abs(held) ? goal : held;
    const double sale = std::abs(kept - held);
    const bool capped = sale + std::abs(goal - kept) > book.capacity;
    if (capped) {
      refuse(book, 0, goal - held, std::copysign(book.capacity, goal - held), Obstacle::volume_cap);
      target.amount = amount;
      has_targets_ = true;
    }
    if (const double qty = std::min(sale, book.capacity); qty > 0) {
      const int side = -sign(held);
      fill(book, side * qty, fill_price(book, side, open), open, 0, Reason::rebalance);
    }
    if (const double qty = std::min(std::abs(goal - kept), book.capacity); qty > 0) {
      purchases_.push_back({&book, std::copysign(qty, goal), fill_price(book, sign(goal), open)});
    }
    target.reached_weight = target.is_weight && !capped ? amount : kNone;
    target.reached_price = open;
  }
}

// Where the money does not cover them all, the purchases shrink by one common share.
void Broker::add_to_targets() {
  double margin = 0, costs = 0, fixed_costs = 0;
  for (const auto& [book, qty, price] : purchases_) {
    const Terms& terms = book->terms();
    const double amount = std::abs(qty), open = book->position.mark;
    const double exposure = amount * std::abs(open) * terms.multiplier;
    margin += terms.leverage == 1 ? exposure : exposure / terms.leverage;
    costs += amount * (terms.fee_rate(price) + half_spread(*book) +
                       std::abs(price - open) * terms.multiplier);
    fixed_costs += std::max(terms.fee_flat, terms.fee_minimum);
  }
  const double room = ledger_.account.buying_power();
  const double fits = (room - fixed_costs) / (margin + costs);
  const double share = fits < 1 - 1e-13 ? std::max(fits, 0.0) : 1;
  const double spent = sizing_equity_ - ledger_.account.equity();
  const bool overreaches = share == 0 || margin > room + spent + 1e-9 * std::abs(sizing_equity_);
  for (const auto& [book, wanted, price] : purchases_) {
    const double qty = std::copysign(book->terms().whole_lots(std::abs(wanted) * share), wanted);
    if (share < 1 && overreaches) refuse(*book, 0, wanted, qty, Obstacle::cash);
    if (qty == 0) continue;
    const double reached = book->target.reached_weight;
    fill(*book, qty, price, book->position.mark, 0, Reason::rebalance);
    book->target.reached_weight = reached;
  }
  rebalanced_equity_ = ledger_.account.equity();
}

}  // namespace forestep::trading
