#pragma once

#include <vector>

#include "core/trading/broker.hpp"

namespace forestep::trading {

// An order for another engine to work.
struct Ticket {
  int symbol;
  bool has_bar;
  Order order;  // with id 0, a market order of `size` on the way to a target
};

// Drives a broker whose orders another engine matches. That engine says whether, when and at what
// price an order trades; the broker still sizes it, keeps its exits and books the result.
class External {
 public:
  explicit External(Broker& broker) : broker_(broker) { broker.uses_shelves_ = false; }

  // Begins a step. Orders that can trade at the open come first, in the sequence that funds them.
  std::vector<Ticket> open();
  // What the order would trade at `price`: 0 once it is gone, or when it is refused here.
  double size(int symbol, int id, bool bracket, double price);
  // Books the execution of a ticket, and retires its order.
  void fill(int symbol, int id, bool bracket, double qty, double price, double quoted, double fee);
  // Books an execution alone.
  void book(int symbol, int id, Reason reason, double qty, double price, double quoted, double fee);
  void refuse(int symbol, int id, double wanted, double filled, Obstacle obstacle);
  void close();
  // Counts the spread on a fill as part of the fee that the engine charged.
  void count_spread(int symbol, double qty) {
    broker_.ledger_.account.spread += std::abs(qty) * book_of(symbol).half_spread();
  }
  // Whether the symbol has a bar in this step, and is not halted.
  bool can_trade(int symbol) { return book_of(symbol).in_play; }

 private:
  Book& book_of(int symbol);
  std::vector<Fill> rehearse_open();

  Broker& broker_;
  std::vector<Fill> rehearsed_;
  bool in_step_ = false, at_close_ = false;
};

}  // namespace forestep::trading
