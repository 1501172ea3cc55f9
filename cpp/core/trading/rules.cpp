#include "core/trading/rules.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/error.hpp"

namespace forestep::trading {

namespace {

// Spends the coming deposit, and any idle cash, in equal parts on the holdings that `chosen` takes.
template <class Chosen>
void invest_deposit(Broker& broker, Chosen chosen) {
  const double deposit = broker.next_deposit();
  if (deposit <= 0) return;
  double idle = broker.ledger().account.equity();
  int held = 0, unbought = 0;
  for (const Book& book : broker.books()) {
    const Position& position = book.position;
    if (position.qty != 0) idle -= std::abs(position.qty * position.point_value * position.mark);
    held += position.qty != 0;
    unbought += position.qty == 0 && !broker.is_delisted(book);
  }
  const double each = (deposit + (unbought ? 0 : std::max(idle, 0.0))) / (held + unbought);
  for (const Book& book : broker.books()) {
    if (book.position.qty == 0 || !chosen(book)) continue;
    broker.submit(book.symbol,
                  {.side = sign(book.position.qty), .sizing = Sizing::value, .size = each});
  }
}

// The first step after the current one that is followed by a deposit.
int step_before_deposit(const Broker& broker) {
  const auto& deposits = broker.market().deposits;
  const auto next =
      std::ranges::upper_bound(deposits, broker.current_step() + 1, {}, &Deposit::step);
  return next == deposits.end() ? kNoBar : next->step - 1;
}

#ifdef __SSE2__
// 64 flags as bits.
std::uint64_t bits_of(const std::uint8_t* flags) {
  std::uint64_t unset = 0;
  for (int at = 0; at < 64; at += 16) {
    const __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i*>(flags + at));
    unset |= std::uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(some, _mm_setzero_si128()))) << at;
  }
  return ~unset;
}
#endif

}  // namespace

int Signal::search(int from, int bars) {
  if (!flags) return upcoming = bars;
#ifdef __SSE2__
  for (; bars - from >= 64; from += 64) {
    if (const std::uint64_t bits = bits_of(flags + (from - first)))
      return upcoming = from + std::countr_zero(bits);
  }
#endif
  for (std::uint64_t eight; from + 8 <= bars; from += 8) {
    std::memcpy(&eight, flags + (from - first), 8);
    if (eight && std::endian::native == std::endian::little) {
      return upcoming = from + std::countr_zero(eight) / 8;
    }
    if (eight) break;
  }
  while (from < bars && !at(from)) ++from;
  return upcoming = from;
}

int Rules::next_decision(const Book& book, int bars) {
  const int from = book.bar + 1, held = sign(book.position.qty);
  const bool waiting = std::ranges::count(book.orders, Role::entry, &Order::role) > 0;
  if (held != 0 && (move_stop.set || move_target.set)) return from;
  int next = held != 0 && reduce.flags ? reduce.next(from, bars) : bars;
  if (held <= 0 || waiting) next = std::min(next, enter.next(from, bars));
  if (held >= 0 || waiting) next = std::min(next, enter_short.next(from, bars));
  if (held > 0 || waiting) next = std::min(next, exit.next(from, bars));
  if (held < 0 || waiting) next = std::min(next, exit_short.next(from, bars));
  return next;
}

void Rules::decide(Broker& broker, const Book& book) const {
  const int bar = book.bar, held = sign(book.position.qty);
  const int wanted = wanted_side(bar);
  const bool enters = wanted != 0 && wanted != held;

  const auto waiting = std::ranges::find(book.orders, Role::entry, &Order::role);
  if (waiting != book.orders.end() && (enters || leaves(waiting->side, bar))) {
    broker.cancel(book.symbol, waiting->id);
  }
  if (held != 0 && leaves(held, bar)) {
    broker.close_position(book.symbol);
  } else if (held != 0 && (reduce.flags || move_stop.set || move_target.set)) {
    manage(broker, book);
  }
  if (enters && book.instrument->is_member(bar)) send_entry(broker, book, wanted);
}

void Rules::send_entry(Broker& broker, const Book& book, int side) const {
  Request entry;
  describe_entry(entry, book.bar, side);
  entry.limit = limit.at(book.bar);
  entry.stop = stop.at(book.bar);
  broker.submit(book.symbol, entry);
}

void Rules::describe_entry(Request& entry, int bar, int side) const {
  entry.side = side;
  entry.sizing = sizing;
  entry.size = size.at(bar).amount;
  entry.bars = entry_bars;
  Exits& exits = entry.exits;
  exits.max_bars = max_bars;
  exits.flat_by = flat_by;
  if (stop_loss.set) exits.stop_loss = stop_loss.at(bar);
  if (take_profit.set) exits.take_profit = take_profit.at(bar);
  if (trailing_stop.set) exits.trailing_stop = trailing_stop.at(bar);
  if (break_even.set) exits.break_even = break_even.at(bar);
  exits.targets.clear();
  for (const auto& [level, fraction] : targets) exits.targets.push_back({level.at(bar), fraction});
}

bool Rules::trade_at_once(Broker& broker, const Book& book, Request& entry) const {
  const int bar = book.bar, held = sign(book.position.qty), wanted = wanted_side(bar);
  const bool closes = held != 0 && leaves(held, bar), enters = wanted != 0 && wanted != held;
  if (!closes && !enters) return false;
  if (enters && (limit.set || stop.set || flat_by != kNever)) return false;
  if (enters) describe_entry(entry, bar, wanted);
  return broker.trade_next_open(closes, enters ? &entry : nullptr);
}

void Rules::manage(Broker& broker, const Book& book) const {
  const int bar = book.bar;
  if (reduce.at(bar)) broker.close_position(book.symbol, false, reduce_by.at(bar).amount);
  if (!move_stop.set && !move_target.set) return;
  Exits moved;
  if (given(move_stop.at(bar).amount)) moved.stop_loss = move_stop.at(bar);
  if (given(move_target.at(bar).amount)) moved.take_profit = move_target.at(bar);
  if (moved.any()) broker.move_exits(book.symbol, moved);
}

void Script::invest(Broker& broker) const {
  if (rules.empty() || broker.market().deposits.empty()) return;
  invest_deposit(broker, [this](const Book& book) {
    const bool leaving = std::ranges::count(book.orders, Role::closer, &Order::role);
    return rules[book.symbol].invests_deposits && !leaving;
  });
}

void Script::decide(Broker& broker) const {
  const auto& books = broker.books();
  for (std::size_t symbol = 0; symbol < rules.size(); ++symbol) {
    if (books[symbol].fresh) rules[symbol].decide(broker, books[symbol]);
  }
  invest(broker);
  if (!weights) return;
  const double* row = weights + broker.current_step() * books.size();
  for (const Book& book : books) {
    const double weight = row[book.symbol];
    if (!given(weight)) continue;
    const bool stays_flat = weight == 0 && book.position.qty == 0 && !given(book.target.amount) &&
                            !broker.market().staggered;
    if (!stays_flat) broker.set_target(book.symbol, weight, /*is_weight=*/true);
  }
}

int Script::next_decision(const Broker& broker, int last) {
  const auto& books = broker.books();
  const Market& market = broker.market();
  const int next = broker.current_step() + 1;
  last = broker.may_skip() ? std::min(last, next + kLongestSkip) : next;
  if (!market.deposits.empty()) last = std::min(last, step_before_deposit(broker));
  for (std::size_t symbol = 0; symbol < rules.size() && last > next; ++symbol) {
    const Instrument& bars = *books[symbol].instrument;
    const int bar = rules[symbol].next_decision(books[symbol], bars.bars);
    if (bars.bars == market.steps()) {
      last = std::min(last, bar);
    } else if (bar < bars.bars && bars.end[bar] < market.end[last]) {
      last = market.step_of(bars, bar);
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
    const int side = sign(book.position.qty);
    if (book.bar < due_[symbol].bar && side == due_[symbol].side && book.orders.empty()) continue;
    if (book.fresh) rules[symbol].decide(broker, book);
    due_[symbol] = {
        book.orders.empty() ? rules[symbol].next_decision(book, book.instrument->bars) : 0, side};
  }
  invest(broker);
}

[[gnu::flatten]] void Script::play_alone(Broker& broker, int end) {
  Rules& own = rules.front();
  const Book& book = broker.books().front();
  const bool has_deposits = !broker.market().deposits.empty();
  Request entry;
  while (broker.current_step() + 1 < end) {
    int due = std::min(own.next_decision(book, end), end - 1);
    if (has_deposits) due = std::min(due, step_before_deposit(broker));
    broker.skip_idle(due + 1);
    if (broker.current_step() < due) broker.step();
    while (broker.current_step() + 1 < end && own.trade_at_once(broker, book, entry)) continue;
    own.decide(broker, book);
    if (has_deposits) invest(broker);
  }
}

void Script::play(Broker& broker, int end) {
  if (broker.books().size() == 1 && rules.size() == 1 && !weights) return play_alone(broker, end);
  while (broker.current_step() + 1 < end) {
    const int due = next_decision(broker, end - 1);
    if (due > broker.current_step() + 1) broker.skip_idle(due + 1);
    if (broker.current_step() < due) broker.step();
    weights ? decide(broker) : decide_those_due(broker);
  }
  due_.clear();  // Others may trade before the next call.
}

bool buy_and_hold(Broker& broker) {
  const Market& market = broker.market();
  // Each symbol is bought after its first bar, and again whenever it joins the index.
  std::vector<std::pair<int, int>> debuts;
  for (const Book& book : broker.books()) {
    const Instrument& bars = *book.instrument;
    const int first = book.bar + 1;
    const auto not_above_zero = [](double low) { return low <= 0; };
    if (!bars.above_zero && std::any_of(bars.low + first, bars.low + bars.bars, not_above_zero))
      return false;
    for (int bar = first; bar < (bars.member ? bars.bars : std::min(first + 1, bars.bars)); ++bar) {
      if (bars.is_member(bar) && (bar == first || !bars.is_member(bar - 1))) {
        debuts.emplace_back(market.step_of(bars, bar), book.symbol);
      }
    }
  }
  std::ranges::sort(debuts);
  const bool has_members = std::ranges::any_of(market.instruments, &Instrument::member);
  const auto shares = [&] {
    if (!has_members) return std::ssize(market.instruments);
    return std::ranges::count_if(broker.books(), [&](const Book& book) {
      if (!book.instrument->member) return true;
      return book.bar >= 0 && book.instrument->is_member(book.bar) && !broker.is_delisted(book);
    });
  };
  try {
    for (auto debut = debuts.begin(); !broker.done();) {
      const int due = std::min({debut == debuts.end() ? kNoBar : debut->first,
                                step_before_deposit(broker), market.steps() - 1});
      while (broker.current_step() < due) {
        broker.skip_idle(due + 1);
        if (broker.current_step() < due) broker.step();
      }
      if (!market.deposits.empty()) invest_deposit(broker, [](const Book&) { return true; });
      if (debut == debuts.end() || debut->first != due) continue;
      const Request purchase{.sizing = Sizing::weight, .size = 1.0 / shares()};
      for (; debut != debuts.end() && debut->first == due; ++debut)
        broker.submit(debut->second, purchase);
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

}  // namespace forestep::trading
