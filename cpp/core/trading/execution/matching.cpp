// Which order trades when: the open and the close, and the unknown path between them.
#include <algorithm>
#include <array>
#include <utility>

#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

// The nearest waiting level on each side of the price.
struct Nearest {
  double above = kInfinity, below = -kInfinity;

  // `margin_call` is the price at which the position would be liquidated, or NaN.
  Nearest(const Book& book, double margin_call) {
    watch(margin_call, book.position.qty < 0);
    for (const Order& order : book.orders) {
      if (order.on_close || order.capped_bar == book.bar) continue;
      watch(order.stop, order.side > 0);
      if (order.limit_is_live()) watch(order.limit, order.side < 0);
    }
  }

  void watch(double level, bool on_rise) {
    if (on_rise && level < above) above = level;
    if (!on_rise && level > below) below = level;
  }
};

}  // namespace

// The choices that make up one path through a bar. `next` counts through all of them. Past the
// first few forks, which only dense grids of orders reach, the price keeps its direction.
struct Broker::Forks {
  static constexpr int kDepth = 6;
  std::array<std::uint8_t, kDepth> taken{}, options{};
  int met = 0;

  int choose(int count) {
    if (count == 1 || met == kDepth) return 0;
    options[met] = static_cast<std::uint8_t>(count);
    return taken[met++];
  }

  bool next() {
    while (met > 0) {
      --met;
      if (++taken[met] < options[met]) return true;
      taken[met] = 0;
    }
    return false;
  }
};

// Also sets off the order's stop, if `price` reaches it.
Broker::Rank Broker::rank(const Book& book, Order& order, double price, bool at_close) const {
  if (order.capped_bar == book.bar || (order.on_close && !at_close)) return Rank::waiting;
  if (order.role == Role::closer) return Rank::closer;
  if (order.role == Role::bracket) {
    return order.stop_reached(price) || order.limit_reached(price) ? Rank::bracket : Rank::waiting;
  }
  if (given(order.stop)) {
    if (!order.stop_reached(price)) return Rank::waiting;
    order.stop = kNone;
    order.trail = {};
  }
  if (given(order.limit) && !order.limit_reached(price)) return Rank::waiting;
  const double held = book.position.qty;
  if (order.side * held >= 0) return Rank::opener;
  if (order.reduce_only) return Rank::reducer;
  return order.sizing == Sizing::qty && order.size <= std::abs(held) ? Rank::reducer
                                                                     : Rank::reverser;
}

// Fills what can trade at `price`, best rank first, until the best is an opener or `stop_at`.
// A strategy's own sale goes before its stop, or the stop would turn that sale into a short.
void Broker::settle(Book& book, double price, bool at_close, Rank stop_at) {
  while (true) {
    Rank best = Rank::waiting;
    std::size_t chosen = 0;
    for (std::size_t index = 0; index < book.orders.size(); ++index) {
      const Rank found = rank(book, book.orders[index], price, at_close);
      if (found < best) best = found, chosen = index;
    }
    const bool held_back = best == stop_at || (best == Rank::opener && stop_at != Rank::waiting);
    if (best == Rank::waiting || held_back) return;
    execute(book, chosen, price);
  }
}

void Broker::auction(bool at_close) {
  sizing_equity_ = ledger_.account.equity();
  const auto price_of = [](const Book& book) { return book.position.mark; };
  const bool rebalancing = has_targets_ && !at_close;
  if (working_.size() > 1 || rebalancing) {
    // Sales fund purchases, and the purchases go in the order sent.
    for (Book* book : working_) settle(*book, price_of(*book), at_close, Rank::reverser);
    if (rebalancing) {
      reduce_to_targets();
      add_to_targets();
    }
    for (Book* book : working_) settle(*book, price_of(*book), at_close, Rank::opener);
    std::vector<std::pair<int, Book*>> openers;
    for (Book* book : working_) {
      for (Order& order : book->orders) {
        if (rank(*book, order, price_of(*book), at_close) == Rank::opener) {
          openers.emplace_back(order.id, book);
        }
      }
    }
    std::ranges::sort(openers);
    for (const auto& [id, book] : openers) {
      const auto order = std::ranges::find(book->orders, id, &Order::id);
      if (order == book->orders.end() || order->role != Role::entry) continue;
      if (order->capped_bar == book->bar) continue;
      execute(*book, order - book->orders.begin(), price_of(*book));
      settle(*book, price_of(*book), at_close, Rank::opener);
    }
  }
  for (Book* book : working_) {
    settle(*book, price_of(*book), at_close, Rank::waiting);
    std::erase_if(book->orders, [at_close](const Order& order) {
      return order.validity == Validity::ioc && order.on_close == at_close;
    });
  }
}

// Moves the price from level to level. It has to visit the high and the low, and end at the close.
void Broker::walk(Book& book, Forks& forks, bool watches_margin) {
  const double high = book.high(), low = book.low(), close = book.close();
  bool high_seen = book.open() == high, low_seen = book.open() == low;
  int direction = 1;
  forks.met = 0;
  while (true) {
    const double margin_call = watches_margin && !book.liquidated ? margin_call_price(book) : kNone;
    const Nearest nearest(book, margin_call);
    const bool can_rise = nearest.above <= high, can_fall = nearest.below >= low;
    high_seen |= !can_rise;
    low_seen |= !can_fall;
    std::array<int, 3> moves{};
    int count = 0;
    for (const int move : {direction, -direction}) {
      if (move > 0 ? can_rise : can_fall) moves[count++] = move;
    }
    if (high_seen && low_seen && nearest.below < close && close < nearest.above) moves[count++] = 0;
    direction = moves[forks.choose(std::max(count, 1))];
    if (direction == 0) return;
    const double price = direction > 0 ? nearest.above : nearest.below;
    high_seen |= price == high;
    low_seen |= price == low;
    const double held = book.position.qty;
    settle(book, price, /*at_close=*/false, Rank::waiting);
    if (price == margin_call && book.position.qty == held) {
      sell_out(book, price);
      book.liquidated = true;
    }
  }
}

// Trades what lies between a bar's open and its close, through its finer bars if it has them.
void Broker::trade_range(Book& book, bool watches_margin) {
  const Instrument& bars = *book.instrument;
  if (book.prices != &bars.finer) {
    ambiguous_bars_ += trade_worst_path(book, watches_margin);
    return;
  }
  bool ambiguous = false;
  for (; book.at < bars.finer_end[book.bar] && !book.liquidated; ++book.at) {
    ledger_.mark(book.position, bars.terms, book.open());
    settle(book, book.open(), /*at_close=*/false, Rank::waiting);
    ambiguous |= trade_worst_path(book, watches_margin);
  }
  ambiguous_bars_ += ambiguous;
  book.prices = &bars;
  book.at = book.bar;
}

// Trades the bar in play along the path that the market asks for. Returns whether paths differ.
bool Broker::trade_worst_path(Book& book, bool watches_margin) {
  const double margin_call = watches_margin ? margin_call_price(book) : kNone;
  const Nearest nearest(book, margin_call);
  const bool can_rise = nearest.above <= book.high(), can_fall = nearest.below >= book.low();
  if (!can_rise && !can_fall) return false;
  // Most often one exit is within reach, and leaves nothing behind: then every path is alike.
  if (!book.has_one_exit() || can_rise == can_fall || given(margin_call) ||
      book.capacity != kInfinity) {
    return try_each_path(book, watches_margin);
  }
  execute(book, 0, can_rise ? nearest.above : nearest.below);
  return false;
}

bool Broker::try_each_path(Book& book, bool watches_margin) {
  saved_book_ = book;
  const Ledger::Checkpoint before = ledger_.checkpoint();
  const auto rewind = [&] {
    book = saved_book_;
    ledger_.rewind(before);
  };
  const auto worth = [&] {
    return ledger_.account.cash + Valuation(book.position, book.terms(), book.close()).value;
  };

  Forks forks;
  walk(book, forks, watches_margin);
  if (forks.met == 0) return false;

  Forks chosen = forks;
  const double first_worth = worth(), first_qty = book.position.qty;
  const double noise = 1e-13 * (std::abs(before.account.cash) + std::abs(first_worth));
  double chosen_worth = first_worth;
  bool ambiguous = false;
  while (forks.next()) {
    rewind();
    walk(book, forks, watches_margin);
    ambiguous |= std::abs(worth() - first_worth) > noise ||
                 std::abs(book.position.qty - first_qty) > 1e-9 * std::abs(first_qty);
    if ((market_->better_path ? worth() - chosen_worth : chosen_worth - worth()) > noise) {
      chosen = forks;
      chosen_worth = worth();
    }
  }
  rewind();
  walk(book, chosen, watches_margin);
  return ambiguous;
}

}  // namespace forestep::trading
