#pragma once

#include "core/jobshop/search/previous.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// A solution with its exact times, changeovers and closed periods included, on which a change can
// be tried and then kept or taken back. A trial retimes only the operations that it affects.
//
// Its cost is the weighted tardiness. Every operation has a parent, the predecessor that it waits
// for, and a flow: the weight of the late orders that wait on it through such links. The cost then
// changes by the sum of flow times the delay that an operation gains over its parent. Past the
// changed operations these terms only add, so a trial can end as soon as their sum is too high.
class Timeline {
 public:
  struct Node {
    double end = 0, kept_end = 0, start = 0, duration = 0, unrest = 0;
    double flow = 0, slack = 0;  // Slack: how much later it can start at no cost.
    int before = 0, after = 0;   // On the machine, in a ring through the machine's own node.
    int source = 0, target = 0;  // In the order; beyond its ends lie its release and a dummy.
    int parent = 0, rank = 0, machine = 0, option = 0, family = 0;
    std::uint8_t marked = 0;
  };

  Timeline(const Shop& shop, const Previous& previous);

  void load(const Solution& solution);
  void save(Solution& solution) const;

  // Brings the flows, the totals and the lists up to date. Between calls they go a little stale.
  void refresh();

  const Node& operator[](int node) const { return nodes_[node]; }
  bool is_operation(int node) const { return node < size_; }

  // The last node on `machine` that is more than half done at `time`.
  int node_at(int machine, double time) const;

  // Estimates of what a move adds to the cost, from the flows and slacks of its neighbours alone.
  double estimate_removal(int op) const;
  double estimate_insertion(int op, int option, int before, int after) const;
  double estimate_slide(int op, int before) const;

  // Puts `op` directly after the node `before`. False, and nothing done, if that closes a cycle.
  bool move(int op, int option, int before);

  // Keeps the moves since the last call if they raise the cost by less than `limit`.
  bool settle(double limit);
  void take_back();

  double makespan() const;

  std::vector<double> due, weight;  // By order.
  double unrest_price = 0;          // The cost of one unit of unrest.
  double tardiness = 0, late_weight = 0;
  double unrest = 0;  // Changed operations, and the waiting of rush orders with no due time.
  std::vector<int> critical;   // The operations with flow.
  std::vector<int> unsettled;  // The operations with unrest.
  std::int64_t work = 0;       // Operations visited: a clock that is the same in every run.
  double mean_duration = 0, mean_weight = 0;

 private:
  struct Step {
    int op, option, before;
  };
  struct Visit {
    int op, parent;
    double start, unrest;  // The old start, and the new unrest.
  };

  void link(int op, int option, int before);
  bool place(int op, int option, int before);
  template <int kWay>
  bool restore_order(int op, int past);
  template <bool kPlain>
  Span time(const Node& node, int& parent) const;
  template <bool kPlain>
  bool sweep(double limit);
  double start_cost(const Node& node, double start) const;
  double order_cost(int op, double end) const;
  double machine_cost(int machine, double free, int family, int next) const;
  double unrest_of(int op) const;

  const Shop& shop_;
  const Previous& previous_;
  int size_;
  std::vector<Node> nodes_;  // Operations, machines, releases, the dummy.
  std::vector<int> order_, carried_;
  std::vector<std::vector<int>> queues_;  // By machine, as of the last refresh.
  std::vector<Step> steps_;               // How to take the trial's moves back.
  std::vector<int> touched_;
  std::vector<Visit> visits_;
  std::vector<std::uint64_t> waiting_;  // A bit per rank that is still to be retimed.
  std::vector<double> rush_price_;      // By operation.
};

}  // namespace forestep::jobshop
