#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/trading/ledger.hpp"

namespace forestep::trading {

// A portfolio's equity over so many steps stays in the cache while each symbol is added to it.
inline constexpr int kLongestSkip = 2048;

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
  int bar = -1;           // its latest bar
  bool fresh = false;     // that bar belongs to the current step
  bool eventful = false;  // a new bar can bring more than prices: a cap, carry, a dividend or split
  double capacity = kInfinity;  // what the volume cap still allows in this bar
  Target target;
  Position position;
  std::vector<Order> orders;

  const Terms& terms() const { return instrument->terms; }
};

// Walks one account through a market. After `step()` a bar has closed, and what is then submitted
// can first trade in that symbol's next bar. The rules are in docs/execution.md.
class Broker {
 public:
  // `equity` takes a value for each step from the market's first; leave it empty to keep none.
  explicit Broker(const Market& market, std::span<double> equity = {});

  // Starts over with a fresh account, whose first step will be `first_step`.
  void reset(int first_step);

  bool done() const { return step_ + 1 >= market_->steps(); }
  void step();
  // Passes, much faster than `step()` but with the same outcome, over the steps before `end` in
  // which nothing can happen. It may stop early.
  void skip_idle(int end);
  // False where `skip_idle` is sure to stop at once, so that no end need be found for it.
  bool may_skip() const;

  // Each returns the new order's id, or 0 where there was nothing to do.
  int submit(int symbol, const Request& request);
  int close_position(int symbol, bool on_close = false);
  int set_exits(int symbol, const Exits& exits);
  void set_target(int symbol, double amount, bool is_weight);
  // Changes what `changes` sets in an order and in its live exits.
  bool modify(int symbol, int id, const Request& changes);
  // Cancels one waiting order, or with id 0 all that wait. Exits stay.
  void cancel(int symbol, int id);

  const Market& market() const { return *market_; }
  const Ledger& ledger() const { return ledger_; }
  Ledger& ledger() { return ledger_; }
  const std::vector<Book>& books() const { return books_; }
  int current_step() const { return step_; }
  int ambiguous_bars() const { return ambiguous_bars_; }
  int exposed_steps() const { return exposed_steps_; }
  // "at bar 12 of SPY", for messages.
  std::string where(int symbol) const;

 private:
  friend class External;
  enum class Rank { closer, reducer, reverser, bracket, opener, waiting };
  struct Forks;

  // broker.cpp: the clock
  void open_step();
  void close_step();
  void mark_closes();
  void begin_bar(Book& book);
  void end_bar(Book& book);
  void split(Book& book, double ratio);
  void liquidate();
  void record(int step, double equity) {
    if (!equity_.empty()) equity_[step - first_step_] = equity;
  }

  // idle_steps.cpp
  void skip_alone(int end);
  void skip_together(int end);

  // orders.cpp: taking orders in
  Book& book_for_order(int symbol);
  void check_level(const Book& book, const char* name, const Level& level) const;
  void check_exits(const Book& book, int side, const Exits& exits) const;
  void check_size(const Book& book, Sizing sizing, double size, const Exits& exits) const;
  void protect(Book& book, int id, double qty, double price, const Exits& exits);
  void move_exits(Order& bracket, const Exits& exits, double price, int first_bar);

  // matching.cpp: which order trades when
  void auction(bool at_close);
  Rank rank(const Book& book, Order& order, double price, bool at_close) const;
  void settle(Book& book, double price, bool at_close, Rank stop_at);
  void trade_range(Book& book);
  void walk(Book& book, Forks& forks);

  // filling.cpp: how much trades, and at what price
  void execute(Book& book, std::size_t index, double price);
  double fill_price(const Book& book, int side, double price) const;
  double half_spread(const Book& book) const;
  double quantity(const Book& book, const Order& order, double price, Obstacle& obstacle) const;
  double affordable(const Book& book, double closing, double price) const;
  void fill(Book& book, double qty, double price, double quoted, int id, Reason reason);
  void post(Book& book, const Fill& fill, double quoted) {
    const double held = book.position.qty;
    ledger_.account.slippage += fill.qty * (fill.price - quoted) * book.terms().multiplier;
    ledger_.book(book.position, book.terms(), fill);
    if (held != 0 && held * book.position.qty <= 0) {
      std::erase_if(book.orders, [](const Order& order) { return order.role != Role::entry; });
    }
  }
  void follow_fill(Book& book, const Order& order, double opened, double price);
  void refuse(const Book& book, int id, double wanted, double filled, Obstacle obstacle);
  void reduce_to_targets();
  void add_to_targets();

  struct Purchase {
    Book* book;
    double qty, price;
  };

  const Market* market_;
  std::span<double> equity_;
  Ledger ledger_;
  std::vector<Book> books_;
  std::vector<Book*> working_;  // those with orders and a bar in this step
  std::vector<Purchase> purchases_;
  Book saved_book_;
  int first_step_ = 0, step_ = -1, last_id_ = 0;
  int ambiguous_bars_ = 0, exposed_steps_ = 0;
  std::size_t next_deposit_ = 0;
  bool has_targets_ = false;
  double sizing_equity_ = 0;          // equity before this auction's fills
  double rebalanced_equity_ = kNone;  // equity after the last rebalance
  double unsettled_ = 0;              // freed inside this step's bars, by other symbols
};

}  // namespace forestep::trading
