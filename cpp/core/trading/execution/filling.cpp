// How much of an order trades, and at what price and cost.
#include <algorithm>

#include "core/trading/broker.hpp"

namespace forestep::trading {

double Broker::quantity(const Book& book, const Amount& order, double price,
                        Obstacle& obstacle) const {
  const auto none = [&obstacle](Obstacle why) { return obstacle = why, 0.0; };
  if (order.size == 0) return none(Obstacle::zero_size);
  if (order.sizing == Sizing::qty) return order.size;
  const double money = order.size * (order.sizing == Sizing::value ? 1 : sizing_equity_);
  if (money <= 0) return none(Obstacle::cash);
  if (order.sizing != Sizing::risk) {
    return price > 0 ? money / (price * book.position.point_value) : none(Obstacle::price);
  }
  const Exits& exits = *order.exits;
  const double to_stop = order.side * (price - exits.stop_loss.price(price, -order.side));
  const double distance = std::fmin(to_stop, exits.trailing_stop.distance(price));
  return distance > 0 ? money / (distance * book.position.point_value) : none(Obstacle::past_stop);
}

// The most that can be opened at `price`, costs included, in a fill that first closes `closing`.
double Broker::affordable(const Book& book, double closing, double price) const {
  const Terms& terms = book.terms();
  const Valuation repriced(book.position, terms, price);
  const double margin = book.margin(1, price);
  const double spread = book.half_spread(), rate = book.fee_rate(price) + spread;
  const double room = ledger_.account.buying_power() - unavailable_ +
                      (repriced.surplus - book.position.surplus) + closing * margin;
  if (room <= 0) return 0;
  return std::max(0.0, std::min((room - terms.fee_flat - closing * rate) / (margin + rate),
                                (room - terms.fee_minimum - closing * spread) / (margin + spread)));
}

// What the lots and the money allow of an order that pays `price` where the market is at `quoted`.
Broker::Tradable Broker::tradable(const Book& book, const Amount& order, double price,
                                  double quoted) const {
  const double closable = std::max(0.0, -order.side * book.position.qty);
  Obstacle obstacle = Obstacle::none;
  double wanted = quantity(book, order, price, obstacle);
  if (order.only_closes) wanted = std::min(wanted, closable);
  double qty = same(wanted, closable) ? closable : book.whole_lots(wanted);
  const bool exact = order.sizing == Sizing::qty;
  if (qty < wanted && !same(qty, wanted) && (exact || qty == 0)) obstacle = Obstacle::lot;
  if (qty <= closable) return {wanted, qty, obstacle};
  if (!book.instrument->is_member(book.bar)) return {wanted, closable, Obstacle::not_a_member};

  const double most = closable + affordable(book, closable, price);
  if (qty > most && !same(qty, most)) {
    // A stated quantity is all or nothing. Other sizes shrink, silently where only costs bite.
    const double costs =
        ledger_.account.equity() - sizing_equity_ - book.fee(qty, price) -
        qty * (book.half_spread() + std::abs(price - quoted) * book.position.point_value);
    const double lacking = book.margin(qty - most, price);
    qty = exact ? closable : std::max(closable, book.whole_lots(most));
    if (qty == closable || lacking > -costs * (1 + 1e-6)) obstacle = Obstacle::cash;
  }
  return {wanted, qty, obstacle};
}

void Broker::post(Book& book, const Fill& fill, double quoted) {
  const double held = book.position.qty;
  ledger_.account.slippage += fill.qty * (fill.price - quoted) * book.position.point_value;
  ledger_.book(book.position, book.terms(), fill);
  if (held == 0 || held * book.position.qty > 0) return;
  // The position's exits go with it. A reduce_only order stays only behind an entry that it was
  // sent after, as it is then meant for that one.
  book.closed_out = true;
  if (book.orders.empty()) return;
  bool behind_entry = false;
  std::erase_if(book.orders, [&](const Order& order) {
    if (order.role != Role::entry) return true;
    behind_entry |= order.side == sign(held) && !order.reduce_only;
    return order.reduce_only && order.side != sign(held) && !behind_entry;
  });
}

void Broker::fill(Book& book, double qty, double price, double quoted, int id, Reason reason) {
  const double amount = std::abs(qty), spread = amount * book.half_spread();
  book.capacity -= amount;
  if (book.capacity < 1e-11 * amount) book.capacity = 0;
  book.target.reached_weight = kNone;
  ledger_.account.spread += spread;
  const double fee = book.fee(amount, price) + spread;
  post(book, {step_, book.symbol, qty, price, fee, id, static_cast<std::int32_t>(reason)}, quoted);
}

void Broker::refuse(const Book& book, int id, double wanted, double filled, Obstacle obstacle) {
  append(ledger_.refusals,
         {step_, book.symbol, wanted, filled, id, static_cast<std::int32_t>(obstacle)});
}

[[gnu::flatten]] void Broker::execute(Book& book, std::size_t index, double quoted) {
  Order& order = book.orders[index];
  const Terms& terms = book.terms();
  const int side = order.side;
  Reason reason = order.reason;
  const bool stopped = order.role == Role::bracket && order.stop_reached(quoted);
  if (order.role == Role::bracket && !stopped) reason = Reason::take_profit;
  double price = book.fill_price(side, quoted);
  if (!stopped && side * (price - order.limit) > 0) price = order.limit;
  ledger_.mark(book.position, terms, quoted);

  const double closable = std::max(0.0, -side * book.position.qty);
  auto [wanted, qty, obstacle] = tradable(book, order.amount(), price, quoted);
  if (order.reduce_only && closable == 0) obstacle = Obstacle::nothing_to_reduce;
  order.sizing = Sizing::qty;
  order.size = order.role == Role::entry ? qty : order.size;
  const bool capped = qty > book.capacity && !same(qty, book.capacity);
  if (capped) {
    qty = book.capacity;
    if (obstacle == Obstacle::none) obstacle = Obstacle::volume_cap;
  }
  if (obstacle != Obstacle::none) refuse(book, order.id, side * wanted, side * qty, obstacle);

  if (capped) {
    // Whatever the volume cap leaves of a stop is a market order from here on.
    if (stopped) order = order.as_closer(reason);
    order.size -= qty;
    order.capped_bar = book.bar;
  }
  // The fill can remove orders, so what is needed of this one is kept apart.
  const FilledOrder filled{order.id, order.group, order.part, order.role};
  const bool has_exits = qty > closable && order.exits.any();
  if (has_exits) entry_exits_ = order.exits;
  if (!capped) book.orders.erase(book.orders.begin() + static_cast<std::ptrdiff_t>(index));
  if (qty == 0) return;
  fill(book, side * qty, price, quoted, filled.id, reason);
  follow_fill(book, filled, qty);
  if (has_exits) protect(book, filled.id, qty - closable, price, entry_exits_);
}

// What an order's fill means for the other orders of its symbol.
void Broker::follow_fill(Book& book, const FilledOrder& order, double qty) {
  if (order.group) {
    std::erase_if(book.orders, [&order](const Order& other) {
      return other.group == order.group && other.id != order.id;
    });
  }
  if (order.role != Role::entry) {
    book.target = {};
    if (!book.orders.empty()) follow_exit(book, order, qty);
  }
}

// Trades each target's reducing part, and lists what is to be opened in `purchases_`.
[[gnu::flatten]] void Broker::reduce_to_targets() {
  purchases_.clear();
  has_targets_ = false;
  const bool equity_unmoved =
      std::abs(sizing_equity_ - rebalanced_equity_) <= 1e-12 * sizing_equity_;
  for (Book& book : books_) {
    Target& target = book.target;
    if (!given(target.amount)) continue;
    if (!book.in_play) {
      has_targets_ = true;
      continue;
    }
    const double open = book.position.mark, held = book.position.qty, amount = target.amount;
    target.amount = kNone;
    double goal = amount;
    if (amount != 0 && !book.instrument->is_member(book.bar)) {
      refuse(book, 0, 0, 0, Obstacle::not_a_member);
      continue;
    }
    if (target.is_weight && amount != 0) {
      // The last rebalance's own costs are no reason for another.
      if (equity_unmoved && amount == target.reached_weight && open == target.reached_price)
        continue;
      if (open <= 0) {
        refuse(book, 0, 0, 0, Obstacle::price);
        continue;
      }
      goal = amount * std::max(sizing_equity_, 0.0) / (open * book.position.point_value);
    }
    if (std::abs(goal - held) <= 1e-10 * std::abs(held)) continue;
    if (book.instrument->real_shares && held * goal > 0) {
      // Adjusted prices reinvest dividends, so the holding is no whole lot. The trade must be.
      goal = held + std::copysign(book.whole_lots(std::abs(goal - held)), goal - held);
    } else {
      goal = std::copysign(book.whole_lots(std::abs(goal)), goal);
    }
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
      fill(book, side * qty, book.fill_price(side, open), open, 0, Reason::rebalance);
    }
    if (const double qty = std::min(std::abs(goal - kept), book.capacity); qty > 0) {
      purchases_.push_back(
          {&book, std::copysign(qty, goal), book.fill_price(sign(goal), open), amount});
    }
    target.reached_weight = target.is_weight && !capped ? amount : kNone;
    target.reached_price = open;
  }
}

// Where the money does not cover them all, the purchases shrink by one common share.
[[gnu::flatten]] void Broker::add_to_targets() {
  double margin = 0, costs = 0, fixed_costs = 0;
  for (const auto& [book, qty, price, asked] : purchases_) {
    const Terms& terms = book->terms();
    const double amount = std::abs(qty), open = book->position.mark;
    margin += book->margin(amount, open);
    costs += amount * (book->fee_rate(price) + book->half_spread() +
                       std::abs(price - open) * book->position.point_value);
    fixed_costs += std::max(terms.fee_flat, terms.fee_minimum);
  }
  const double room = ledger_.account.buying_power() - unavailable_;
  const double fits = (room - fixed_costs) / (margin + costs);
  const double share = fits < 1 - 1e-13 ? std::max(fits, 0.0) : 1;
  const double spent = sizing_equity_ - ledger_.account.equity();
  const bool overreaches = share == 0 || margin > room + spent + 1e-9 * std::abs(sizing_equity_);
  // The sales that are to pay for them may lie in bars that have yet to end.
  const bool awaits_sales =
      market_->staggered && std::ranges::any_of(books_, [this](const Book& book) {
        const bool has_instructions = !delayed_.empty() && !delayed_[book.symbol].empty();
        return !book.in_play && book.position.qty != 0 &&
               (given(book.target.amount) || has_instructions);
      });
  for (const auto& [book, wanted, price, asked] : purchases_) {
    const double qty = std::copysign(book->whole_lots(std::abs(wanted) * share), wanted);
    const bool cut = share < 1 && overreaches;
    if (cut && awaits_sales) {
      book->target.amount = asked;
      book->target.reached_weight = kNone;
      has_targets_ = true;
    } else if (cut) {
      refuse(*book, 0, wanted, qty, Obstacle::cash);
    }
    if (qty == 0) continue;
    const double reached = book->target.reached_weight;
    fill(*book, qty, price, book->position.mark, 0, Reason::rebalance);
    book->target.reached_weight = reached;
  }
  rebalanced_equity_ = ledger_.account.equity();
}

}  // namespace forestep::trading
