// What befalls a symbol apart from its prices: carry, splits, rolls, halts and delistings.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "core/error.hpp"
#include "core/trading/broker.hpp"

namespace forestep::trading {

namespace {

std::string date_text(Time time) {
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{day_of(time)}}};
  char text[32];
  std::snprintf(text, sizeof text, "%04d-%02u-%02u", static_cast<int>(date.year()),
                static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  return text;
}

// Takes every price of a book's orders to price / `ratio` + `gap`, and distances to match.
void restate_orders(Book& book, double ratio, double gap) {
  const auto restate = [=](Level& level) {
    if (level.kind != Level::Kind::fraction) level.amount /= ratio;
    if (level.kind == Level::Kind::price) level.amount += gap;
  };
  for (Order& order : book.orders) {
    for (double* price : {&order.limit, &order.stop, &order.break_even_at, &order.cost}) {
      *price = book.on_tick(*price / ratio + gap, order.side);
    }
    restate(order.trail);
    order.exits.for_each_level(restate);
  }
}

}  // namespace

// Called as a bar opens, while the position still stands at the last close.
void Broker::apply_events(Book& book) {
  const Instrument& instrument = *book.instrument;
  const Terms& terms = instrument.terms;
  Position& position = book.position;
  const int bar = book.bar;
  if (terms.volume_cap > 0)
    book.capacity = book.whole_lots(terms.volume_cap * instrument.volume[bar]);
  if (position.qty != 0) charge_carry(book);
  if (instrument.open_rate) position.set_rate(terms, instrument.open_rate[bar]);
  if (instrument.split && instrument.split[bar] != 1) split(book, instrument.split[bar]);
  if (instrument.roll_gap && given(instrument.roll_gap[bar])) roll(book, instrument.roll_gap[bar]);
  if (position.qty == 0) return;
  if (instrument.dividend) {
    ledger_.pay_dividend(position, instrument.dividend[bar] * position.qty * position.point_value);
  }
  if (instrument.funding_before) charge_funding(book, instrument.funding_before[bar]);
  if (!instrument.is_member(bar)) force_exit(book, Reason::left_index);
}

void Broker::charge_carry(Book& book) {
  const Instrument& instrument = *book.instrument;
  Position& position = book.position;
  const int bar = book.bar;
  const bool is_short = position.qty < 0;
  const double swap = is_short ? instrument.terms.swap_short : instrument.terms.swap_long;
  double cost =
      is_short && instrument.borrow ? instrument.borrow[bar] * std::abs(position.mark) : 0;
  if (swap != 0) {
    cost += swap * (day_of(instrument.local_time[bar]) - day_of(instrument.local_time[bar - 1]));
  }
  ledger_.charge_carry(position, cost * std::abs(position.qty) * position.point_value);
}

void Broker::charge_funding(Book& book, double rate) {
  Position& position = book.position;
  if (position.qty == 0) return;
  const double amount =
      rate * position.qty * position.point_value * book.instrument->open[book.bar];
  ledger_.charge_carry(position, amount);
  ledger_.account.funding += amount;
}

void Broker::charge_funding_inside() {
  for (Book& book : books_) {
    const double* rates = book.instrument->funding_inside;
    if (rates && book.in_play) charge_funding(book, rates[book.bar]);
  }
}

void Broker::split(Book& book, double ratio) {
  Position& position = book.position;
  position.qty *= ratio;
  position.trade.qty *= ratio;
  for (double* price : {&position.entry_price, &position.basis, &position.mark}) *price /= ratio;
  if (!book.target.is_weight) book.target.amount *= ratio;
  unshelve_all(book);
  restate_orders(book, ratio, 0);
  // An odd lot can be held, but a fraction of a share cannot.
  const double share = std::min(book.terms().lot, 1.0);
  for (Order& order : book.orders) {
    if (order.sizing == Sizing::qty) order.size = whole_steps(order.size * ratio, share);
  }
  const double held = std::abs(position.qty), fraction = held - whole_steps(held, share);
  if (fraction <= 0) return;
  post(book,
       {step_, book.symbol, std::copysign(fraction, -position.qty), position.mark, 0, 0,
        static_cast<std::int32_t>(Reason::cash_in_lieu)},
       position.mark);
}

void Broker::roll(Book& book, double gap) {
  unshelve_all(book);
  restate_orders(book, 1, gap);
  Position& position = book.position;
  if (position.qty == 0) return;
  const double open = book.instrument->open[book.bar], amount = std::abs(position.qty);
  const int held = sign(position.qty);
  for (const auto& [side, quoted] : {std::pair{-held, as_quoted(open - gap)}, {held, open}}) {
    const double slip = book.slippage(quoted), spread = amount * book.half_spread();
    const double price = slip == 0 ? quoted : book.on_tick(quoted + side * slip, side);
    ledger_.account.spread += spread;
    ledger_.account.slippage += side * amount * (price - quoted) * position.point_value;
    ledger_.book_roll(
        position, {step_, book.symbol, side * amount, price, book.fee(amount, price) + spread, 0,
                   static_cast<std::int32_t>(Reason::roll)});
  }
  position.entry_price += gap;
}

void Broker::delist(Book& book) {
  if (!delayed_.empty()) delayed_[book.symbol].clear();
  drop_orders(book);
  Position& position = book.position;
  if (position.qty == 0) return;
  const double price = position.mark * (1 - book.terms().delisting_haircut);
  post(
      book,
      {step_, book.symbol, -position.qty, price, 0, 0, static_cast<std::int32_t>(Reason::delisted)},
      price);
}

void Broker::refuse_unlisted_split(const Book& book) const {
  const Instrument& bars = *book.instrument;
  const double ratio = bars.terms.refuses_gaps ? bars.apparent_split(book.bar) : 0;
  if (ratio == 0) return;
  const std::string date = date_text(bars.local_time[book.bar]);
  fail(bars.name, " is held when it opens at ", bars.open[book.bar], " on ", date, " (bar ",
       book.bar, ") after a close of ", bars.close[book.bar - 1], ". That looks like a ",
       std::max(ratio, 1.0), "-for-", std::max(std::round(1 / ratio), 1.0),
       " split, which the bars do not list. If it is a split, set gaps=\"split\" (--gaps split). "
       "If it is a real move, set gaps=\"real\" (--gaps real). To name this one alone, give "
       "splits={\"",
       bars.name, "\": {\"", date, "\": ", ratio, "}}, with 1 for a real move.");
}

// A flat bar without volume, in a symbol that has shown volume before.
bool Broker::is_halted(Book& book) {
  const Instrument& bars = *book.instrument;
  const int bar = book.bar;
  if (bars.high[bar] != bars.low[bar] || bars.volume[bar] != 0) return false;
  int& without = book.bars_without_volume;
  while (without < bar && bars.volume[without] == 0) ++without;
  return without < bar;
}

}  // namespace forestep::trading
