#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/trading/curve_meter.hpp"
#include "core/trading/execution/book.hpp"
#include "core/trading/execution/shelf.hpp"

namespace forestep::trading {

// A portfolio's equity over so many steps stays in the cache while each symbol is added to it.
inline constexpr int kLongestSkip = 2048;

// Walks one account through a market. After `step()` some bars have ended, and what is then sent
// can trade only in bars that start later. The rules are in docs/execution.md, and the code is in
// execution/.
class Broker {
 public:
  // `equity` takes a value for each step from the market's first; leave it empty to keep none.
  // Given a `meter`, the broker keeps no records, and `equity` is room of any length that it
  // empties into the meter whenever it is full.
  explicit Broker(const Market& market, std::span<double> equity = {}, CurveMeter* meter = nullptr);

  // Starts over with a fresh account, whose first step will be `first_step`.
  void reset(int first_step);
  // Goes on in a market that has the same bars so far, and more after them.
  void continue_on(const Market& longer, std::span<double> equity);

  bool done() const { return step_ + 1 >= market_->steps(); }
  [[gnu::noinline]] void step();
  // Passes, much faster than `step()` but with the same outcome, over the steps before `end` in
  // which nothing can happen. It may stop early.
  void skip_idle(int end);
  // False where `skip_idle` is sure to stop at once, so that no end need be found for it.
  bool may_skip() const;
  // For one symbol: what `close_position` if it `closes`, then `submit` of any `entry`, and then
  // `step()` would do, but much faster. The entry is a market order with no `flat_by`, and finds
  // the symbol flat. False, with nothing done, where the next step needs more than that.
  bool trade_next_open(bool closes, const Request* entry);
  // Hands the meter the equity that it has yet to see.
  [[gnu::noinline]] void measure();

  // Each returns the new order's id, or 0 where there was nothing to do.
  [[gnu::noinline]] int submit(int symbol, const Request& request);
  [[gnu::noinline]] int close_position(int symbol, bool on_close = false, double fraction = 1);
  // Replaces all exits of the position.
  int set_exits(int symbol, const Exits& exits);
  // Changes what `exits` sets in the exits of each entry, and leaves the rest.
  void move_exits(int symbol, const Exits& exits);
  void set_target(int symbol, double amount, bool is_weight);
  // Changes what `changes` sets in an order and in its live exits.
  bool modify(int symbol, int id, const Request& changes);
  // Cancels one waiting order, or with id 0 all that wait. Exits stay.
  [[gnu::noinline]] void cancel(int symbol, int id);
  bool is_waiting(int symbol, int id) const;
  // The ids of the orders that the strategy sent and that may still fill, oldest first.
  std::vector<int> waiting(int symbol) const;
  // Everything that waits now, exits and targets included.
  std::vector<PendingOrder> pending();

  const Market& market() const { return *market_; }
  const Ledger& ledger() const { return ledger_; }
  Ledger& ledger() { return ledger_; }
  const std::vector<Book>& books() const { return books_; }
  int current_step() const { return step_; }
  int ambiguous_bars() const { return ambiguous_bars_; }
  int exposed_steps() const { return exposed_steps_; }
  // Whether any order or target has been sized as a share of equity.
  bool sized_by_equity() const { return sized_by_equity_; }
  bool is_delisted(const Book& book) const { return step_ >= book.instrument->delisted_step; }
  // What will be paid in before the next step's open.
  double next_deposit() const;
  // "at bar 12 of SPY", for messages.
  [[gnu::noinline]] std::string where(int symbol) const;

 private:
  // What most steps do without is `noinline`, so that the rest can be compiled as one short path.
  friend class External;
  enum class Rank { closer, reducer, reverser, bracket, opener, waiting };
  struct Forks;
  struct FilledOrder {
    int id, group, part;
    Role role;
  };
  struct Tradable {
    double wanted, qty;
    Obstacle obstacle;
  };

  // steps.cpp: what happens in each time step
  [[gnu::noinline]] void take_step();
  void open_step();
  [[gnu::noinline]] void move_cash();
  void open_bar(Book& book);
  void check_orders(Book& book);
  void trade_opens();
  void trade_ranges();
  void close_step();
  [[gnu::noinline]] void mark_closes();
  void close_alone(Book& book);
  void end_bar(Book& book);
  void sum_positions();
  static void value_at_close(Book& book);
  // Where the equity of the next steps goes.
  std::span<double> equity_ahead() {
    return equity_.empty() ? equity_ : equity_.subspan(step_ + 1 - equity_step_);
  }
  void record(double equity) {
    if (equity_.empty()) return;
    equity_[step_ - equity_step_] = equity;
    measure_if_full();
  }
  void measure_if_full() {
    if (step_ + 1 - equity_step_ == std::ssize(equity_) && meter_) measure();
  }

  // events.cpp: what befalls a symbol apart from its prices
  [[gnu::noinline]] void apply_events(Book& book);
  void charge_carry(Book& book);
  void charge_funding(Book& book, double rate);
  [[gnu::noinline]] void charge_funding_inside();
  void split(Book& book, double ratio);
  void roll(Book& book, double gap);
  [[gnu::noinline]] void delist(Book& book);
  [[gnu::noinline]] void refuse_unlisted_split(const Book& book) const;
  static bool is_halted(Book& book);

  // margin.cpp: sales that the strategy did not ask for
  bool is_at_risk() const;
  double margin_call_price(const Book& book) const;
  bool breaches_margin_inside() const;
  void check_margin();
  [[gnu::noinline]] void check_margin_inside();
  [[gnu::noinline]] void liquidate();
  void sell_out(Book& book, double price);
  void force_exit(Book& book, Reason reason);
  [[gnu::noinline]] void pay_withdrawals();

  // staggered.cpp: bars that are still open while others end
  bool must_delay(const Book& book) const {
    return market_->staggered && (!book.fresh || in_step_);
  }
  [[gnu::noinline]] void delay(const Book& book, std::function<void(Broker&, Book&)> apply,
                               int sends = 0, int cancels = -1);
  [[gnu::noinline]] void release(Book& book, Time decided_by);
  [[gnu::noinline]] void trade_staggered();
  double claim(const Book& book) const;
  [[gnu::noinline]] double claims_of_open_bars(Time begun_by) const;

  // idle_steps.cpp
  int next_event_step();
  bool next_bar_is_plain();
  bool pass_bar();
  [[gnu::noinline]] void pass_bars(int end);
  void skip_alone(int end);
  [[gnu::noinline]] int accrue_alone(int end, bool at_risk);
  [[gnu::noinline]] void skip_together(int end);

  // fill_to_fill.cpp
  bool next_bar_trades_plainly();
  void open_alone(Book& book);
  [[gnu::noinline]] bool leave_in_next_bar();
  [[gnu::noinline]] void finish_after_open(Book& book);

  // orders.cpp: taking orders in
  Book& book_for_order(int symbol);
  void check_level(const Book& book, const char* name, const Level& level) const;
  void check_size(const Book& book, Sizing sizing, double size, const Exits& exits) const;
  int accept(const Request& request);
  void place(Book& book, int id, const Request& request);
  int place_closer(Book& book, int id, bool on_close, double fraction);
  bool change(Book& book, int id, Request changes);
  void withdraw(Book& book, int id);
  Order& queue(Book& book, int id, int side, Role role, Reason reason, double size);
  void drop_orders(Book& book);
  [[gnu::noinline]] void shelve(Book& book);
  template <class Fetch>
  void unshelve(Book& book, Fetch fetch) {
    if (book.shelved) fetch_from_shelf(book, fetch);
  }
  template <class Fetch>
  [[gnu::noinline]] void fetch_from_shelf(Book& book, Fetch fetch) {
    Shelf& shelf = shelves_[book.symbol];
    fetch(shelf, book.orders);
    if (std::exchange(book.shelved, shelf.size()) == shelf.size()) return;
    if (!book.shelved) shelf = {};
    std::ranges::sort(book.orders, {}, &Order::sequence);
  }
  void unshelve_all(Book& book);

  // exits.cpp: the stops, targets and time limits of a position
  [[gnu::noinline]] void check_exits(const Book& book, int side, const Exits& exits,
                                     double price) const;
  [[gnu::noinline]] void protect(Book& book, int id, double qty, double price, const Exits& exits);
  void add_bracket(Book& book, int id, double qty, const Exits& exits, double price, int first_bar);
  void change_bracket(Book& book, int id, const Exits& exits, double price, int first_bar);
  void set_bracket(Book& book, Order& bracket, const Exits& exits, double price, int first_bar);
  [[gnu::noinline]] void set_targets(Book& book, const Order& bracket, const Exits& exits,
                                     double price);
  [[gnu::noinline]] void follow_exit(Book& book, const FilledOrder& exit, double qty);
  [[gnu::noinline]] void tighten_stops(Book& book);
  void leave_by_deadline(Book& book);
  void note_levels(const Book& book, const Order& bracket);
  Time deadline(const Book& book, Time flat_by) const;
  static Time bar_length(const Book& book);
  static bool is_intraday(const Book& book) { return bar_length(book) < kDay * 5 / 6; }

  // matching.cpp: which order trades when
  [[gnu::noinline]] void auction(bool at_close);
  Rank rank(const Book& book, Order& order, double price, bool at_close) const;
  void settle(Book& book, double price, bool at_close, Rank stop_at);
  [[gnu::noinline]] void trade_range(Book& book, bool watches_margin);
  bool trade_worst_path(Book& book, bool watches_margin);
  [[gnu::noinline]] bool try_each_path(Book& book, bool watches_margin);
  void walk(Book& book, Forks& forks, bool watches_margin);

  // filling.cpp: how much trades, and at what price
  [[gnu::noinline]] void execute(Book& book, std::size_t index, double price);
  double quantity(const Book& book, const Amount& order, double price, Obstacle& obstacle) const;
  Tradable tradable(const Book& book, const Amount& order, double price, double quoted) const;
  double affordable(const Book& book, double closing, double price) const;
  void fill(Book& book, double qty, double price, double quoted, int id, Reason reason);
  void post(Book& book, const Fill& fill, double quoted);
  void follow_fill(Book& book, const FilledOrder& order, double qty);
  [[gnu::noinline]] void refuse(const Book& book, int id, double wanted, double filled,
                                Obstacle obstacle);
  void reduce_to_targets();
  void add_to_targets();

  struct Purchase {
    Book* book;
    double qty, price, asked;
  };
  // What the strategy asked while the symbol's bar may have been open, kept for a later bar.
  struct Instruction {
    Time decided;
    std::function<void(Broker&, Book&)> apply;
    int sends, cancels;  // an order's id; to cancel, 0 is all and -1 is none
  };
  // The buying power that bars took up as they began, which is known only once they have ended.
  struct Commitment {
    int step;
    Time start;
    double amount;
  };

  const Market* market_;
  std::span<double> equity_;
  CurveMeter* meter_;
  int equity_step_ = 0;  // the step of the first value in `equity_`
  int event_step_ = -1;  // what `next_event_step` last found
  std::vector<Book> books_;
  std::vector<Book*> working_;  // those in play that have orders
  int first_step_ = 0, step_ = -1, last_id_ = 0;
  int ambiguous_bars_ = 0, exposed_steps_ = 0;
  std::size_t next_deposit_ = 0;
  bool has_targets_ = false, in_step_ = false, uses_shelves_ = true, sized_by_equity_ = false;
  double sizing_equity_ = 0;          // equity before this auction's fills
  double rebalanced_equity_ = kNone;  // equity after the last rebalance
  double unavailable_ = 0;  // buying power that other symbols' bars have freed or may need
  double owed_ = 0;         // the part of a withdrawal that holdings have yet to pay
  int owed_since_ = 0;
  Ledger ledger_;
  std::vector<Purchase> purchases_;
  std::vector<Shelf> shelves_;                     // by symbol, once one is needed
  std::vector<std::vector<Instruction>> delayed_;  // by symbol, in a staggered market
  std::vector<Balance> balances_;                  // as each step began, in a staggered market
  std::vector<Commitment> commitments_;
  Exits entry_exits_;
  Book saved_book_;
};

}  // namespace forestep::trading
