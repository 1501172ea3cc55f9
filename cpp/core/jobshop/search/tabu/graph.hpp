#pragma once

#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

using Tick = std::int32_t;

// A shop without calendars in whole ticks, laid out for the tabu search. Operations are nodes, with
// a spare node between orders that holds a release; so `node - 1` and `node + 1` are always its
// neighbours in the order. Every operation takes a tick or more, which keeps time orders strict.
struct TickShop {
  TickShop(const Shop& shop, std::span<const double> prices);

  static bool suits(const Shop& shop) {
    return shop.has_plain_orders() && !shop.has_workers && !shop.has_deadlines;
  }

  int node(int operation) const { return operation + shop.order_of[operation] + 1; }
  Tick changeover(int machine, int from_node, int to_node) const {
    return changeovers[machine * stride + row[from_node] + column[to_node]];
  }

  struct Option {
    int machine;
    Tick duration;
    float cost;  // The duration at the machine's price.
  };

  const Shop& shop;
  int nodes;  // Node 0 also ends every machine, and node `nodes + machine` begins one.
  double origin, per_unit;
  std::vector<Option> options;
  std::vector<int> operation;   // By node.
  std::vector<Tick> release;    // By node.
  std::vector<int> first_slot;  // By machine: room for all that it can run, and for both ends.
  std::vector<Tick> ready;      // By machine.
  std::vector<Tick> changeovers;
  std::vector<std::size_t> row, column;  // By node.
  std::size_t stride = 0;
};

// The disjunctive graph of a solution, with its longest paths. `end` is the longest path into a
// node and `tail` the longest one out of it, both with its own duration. Each is kept by node and
// again by slot, where a machine's operations lie side by side.
class Graph {
 public:
  explicit Graph(const TickShop& ticks);

  void load(const Solution& solution);
  void save(Solution& solution) const;

  // Puts `node` on the machine of `option`, before what is now in `before_slot`.
  void move(int node, int option, int before_slot);

  // Sorts the topological order by time. Neighbours in it then seldom wait for each other's result.
  void tidy();

  int machine(int node) const { return ticks.options[option[node]].machine; }

  const TickShop& ticks;
  Tick makespan = 0;
  std::vector<int> option, slot;                     // By node.
  std::vector<Tick> duration, end, tail;             // By node.
  std::vector<int> node_at;                          // By slot.
  std::vector<Tick> end_at, tail_at, changeover_at;  // By slot; the changeover comes before it.
  std::vector<int> end_slot;                         // By machine: the slot after its last node.

 private:
  void shift(int first, int last, int by);
  void set_changeover(int machine, int at);
  template <int kWay>
  int restore_order(int node, int past);
  template <bool kChangeovers>
  void retime(int first_rank, int last_rank);
  void retime(int first_rank, int last_rank);

  std::vector<int> order_, rank_;  // A topological order, and each node's place in it.
  std::vector<int> carried_;
  std::vector<std::uint8_t> marked_;
};

}  // namespace forestep::jobshop
