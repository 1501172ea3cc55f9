#include "core/trading/rules.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/dispatch.hpp"
#include "core/error.hpp"

namespace forestep::trading {

namespace {

FORESTEP_KERNEL bool all_above_zero(const double* prices, int count) {
  std::int64_t found = 0;
  for (int bar = 0; bar < count; ++bar) found |= prices[bar] <= 0;
  return !found;
}

}  // namespace

int Signal::search(int from, int bars) {
  if (!flags) return upcoming = bars;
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

void Script::decide(Broker& broker) const {
  const auto& books = broker.books();
  for (std::size_t symbol = 0; symbol < rules.size(); ++symbol) {
    if (books[symbol].fresh) rules[symbol].decide(broker, books[symbol]);
  }
  if (!weights) return;
  const double* row = weights + broker.current_step() * books.size();
  for (const Book& book : books) {
    const double weight = row[book.symbol];
    if (!given(weight)) continue;
    const bool stays_flat = weight == 0 && book.position.qty == 0 && !given(book.target.amount);
    if (!stays_flat) broker.set_target(book.symbol, weight, /*is_weight=*/true);
  }
}

int Script::next_decision(const Broker& broker, int last) {
  const auto& books = broker.books();
  const Market& market = broker.market();
  const int next = broker.current_step() + 1;
  if (books.size() > 1 || weights)
    last = broker.may_skip() ? std::min(last, next + kLongestSkip) : next;
  for (std::size_t symbol = 0; symbol < rules.size() && last > next; ++symbol) {
    const Instrument& bars = *books[symbol].instrument;
    const int bar = rules[symbol].next_decision(books[symbol]);
    if (bars.bars == market.steps()) {
      last = std::min(last, bar);
    } else if (bar < bars.bars && bars.time[bar] < market.time[last]) {
      const Time* time = market.time.data();
      last = static_cast<int>(std::lower_bound(time + next, time + last, bars.time[bar]) - time);
    }
  }
  if (!weights) return last;
  const double* cell =
      std::find_if(weights + next * books.size(), weights + last * books.size(), given);
  return static_cast<int>((cell - weights) / books.size());
}

// Like `decide`, but spares a portfolio from reading every symbol's signals at every step.
void Script::decide_those_due(Broker& broker) {
  due_.resize(rules.size());
  for (std::size_t symbol = 0; symbol < rules.size(); ++symbol) {
    const Book& book = broker.books()[symbol];
    if (book.bar < due_[symbol] && book.orders.empty()) continue;
    if (book.fresh) rules[symbol].decide(broker, book);
    due_[symbol] = book.orders.empty() ? rules[symbol].next_decision(book) : 0;
  }
}

void Script::play(Broker& broker, int end) {
  const bool lone_rules = broker.books().size() == 1 && rules.size() == 1 && !weights;
  while (broker.current_step() + 1 < end) {
    const int before = broker.current_step(), due = next_decision(broker, end - 1);
    if (lone_rules || due > before + 1) broker.skip_idle(due + 1);
    if (broker.current_step() < due) broker.step();
    if (lone_rules) {
      rules[0].decide(broker, broker.books()[0]);
    } else if (weights) {
      decide(broker);
    } else {
      decide_those_due(broker);
    }
  }
  due_.clear();  // Others may trade before the next call.
}

bool buy_and_hold(const Market& market, std::span<double> equity) {
  Broker broker(market, equity);
  std::vector<std::pair<Time, int>> debuts;
  for (const Book& book : broker.books()) {
    const Instrument& bars = *book.instrument;
    const int first = book.bar + 1;
    if (first == bars.bars) continue;
    if (!all_above_zero(bars.low + first, bars.bars - first)) return false;
    debuts.emplace_back(bars.time[first], book.symbol);
  }
  std::ranges::sort(debuts);
  const auto go_to = [&broker](int step) {
    while (broker.current_step() < step) {
      broker.skip_idle(step + 1);
      if (broker.current_step() < step) broker.step();
    }
  };
  try {
    for (const auto& [time, symbol] : debuts) {
      go_to(static_cast<int>(std::ranges::lower_bound(market.time, time) - market.time.begin()));
      broker.submit(symbol, {.sizing = Sizing::weight, .size = 1.0 / market.instruments.size()});
    }
    go_to(market.steps() - 1);
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace forestep::trading
