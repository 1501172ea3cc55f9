#pragma once

#include "core/dispatch.hpp"
#include "core/jobshop/search/annealing/prices.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// The two queues that an operation stands in.
enum Side { kMachine, kWorker };

// A solution, or a window of one, with its exact times, on which a change can be tried and then
// kept or taken back. An attempt retimes only the operations that it affects.
//
// Every node has a parent, the predecessor that it waits for, and a flow: the cost of delaying it
// by a unit of time, which is the sum of the charges that wait on it through such links. The cost
// then changes by the sum of flow times the delay that a node gains over its parent. Past the
// changed operations these terms only add, so an attempt can end as soon as their sum is too high.
//
// Node 0 stands for none. Operations come next, then a head and a tail for the queue of every
// machine and worker, and then nodes of no length that only carry a charge.
class Timeline {
 public:
  static constexpr int kNone = 0;

  struct alignas(64) Node {
    double end = 0, kept_end = 0, start = 0, duration = 0, earliest = 0, wait = 0;
    double flow = 0, slack = 0;            // Slack: how much later it can start at no further cost.
    std::array<int, 2> before{}, after{};  // By side.
    std::array<int, 2> resource{0, -1};    // By side. Workers are numbered after the machines.
    int source = kNone, target = kNone;    // Its first predecessor, and its first successor.
    int parent = kNone, rank = 0, place = 0, operation = -1, option = -1, family = -1, charge = -1;
    bool marked = false, pauses = true;
    bool joins = false, forks = false;  // Whether it has more predecessors, or more successors.

    Span span() const { return {start, end}; }
  };

  // Consecutive operations on one machine.
  struct Run {
    int first, last;
  };

  Timeline(const Shop& shop, const Previous& previous, std::span<const double> machine_prices);

  // timeline_loading.cpp
  void load(const Solution& solution, const Prices& prices);
  // The operations from rank `from` up to `to` of `whole`, which must be priced by `smooth_flows`.
  // What precedes them is fixed. What follows them becomes charges on the arcs that leave.
  void load_window(const Timeline& whole, int from, int to, double smoothing);
  void smooth_flows(double smoothing);
  // Writes the loaded operations back to their stretch of the solution.
  void save(Solution& solution) const;

  // timeline.cpp
  // Brings the flows, the totals and the lists up to date. Between calls they go a little stale.
  void refresh();
  // Puts `op` directly after the node `before` on the option's machine, and into its worker's queue
  // at `time`. False, and nothing done, if that closes a cycle.
  bool move(int op, int option, int before, double time);
  // Keeps the moves since the last call if they raise the cost by less than `limit`.
  bool settle(double limit);
  void take_back();
  // The last node in a resource's queue that is more than half done at `time`, other than `except`.
  int node_at(int resource, double time, int except = kNone) const;
  // The solution's goals at their prices. Unlike the cost, it has nothing that only guides.
  double merit() const;
  double makespan() const;
  // Charges each order for ending after `target`. Unlike the makespan itself, that rewards every
  // step on the way down.
  void aim_at(double target);
  // Makes pins and deadlines cost `price` for now, so that a run can pass through broken plans.
  void soften(double price);

  // estimates.cpp: what a move adds to the cost, from its neighbours' flows and slacks alone.
  double estimate_removal(Run run) const;
  // The same but for the machine, where another operation takes its place.
  double estimate_vacancy(int op) const;
  // In place of whatever is now between `before` and `after`.
  double estimate_insertion(int op, int option, int before, int after) const;
  // For runs that follow each other in a new order between `before` and `after`. The rough one
  // takes each run to shift as a whole, and so needs no time for its length.
  double estimate_runs(int before, std::span<const Run> runs, int after);
  double estimate_runs_roughly(int before, std::span<const Run> runs, int after) const;
  double estimate_transfer(Run run, std::span<const int> options, int before) const;

  const Node& operator[](int node) const { return nodes_[node]; }
  int size() const { return size_; }
  bool is_operation(int node) const {
    return static_cast<unsigned>(node - 1) < static_cast<unsigned>(size_);
  }
  // Outside work is in no queue, and so cannot move.
  bool is_queued(int node) const {
    return is_operation(node) && nodes_[node].before[kMachine] != kNone;
  }
  int before(int node) const { return nodes_[node].before[kMachine]; }
  int after(int node) const { return nodes_[node].after[kMachine]; }
  int machine(int node) const { return nodes_[node].resource[kMachine]; }
  double changeover(int machine, int from, int to) const;
  int worker_of(int option) const {
    return shop.option_worker[option] < 0 ? -1 : shop.machines() + shop.option_worker[option];
  }
  // As of the last refresh, and so only a hint.
  const std::vector<int>& queue(int resource) const { return queues_[resource]; }

  // When a node's order lets it start, and which predecessor decides that.
  FORESTEP_INLINE double arrival(int at, int& parent) const {
    const Node& node = nodes_[at];
    double latest = nodes_[node.source].end + nodes_[node.source].wait;
    parent = latest >= node.earliest ? node.source : kNone;
    latest = std::max(latest, node.earliest);
    if (node.joins) [[unlikely]] {
      latest = node.earliest, parent = kNone;
      for (const int source : sources_[at]) {
        // A wait holds up the next operation, but is no part of an order's end.
        const double there = nodes_[source].end + (at <= size_ ? nodes_[source].wait : 0);
        if (there > latest) latest = there, parent = source;
      }
    }
    return latest;
  }
  FORESTEP_INLINE double arrival(int at) const {
    int parent;
    return arrival(at, parent);
  }

  template <class Visitor>
  FORESTEP_INLINE void each_source(int at, Visitor visit) const {
    if (!nodes_[at].joins) return visit(nodes_[at].source);
    for (const int source : sources_[at]) visit(source);
  }
  template <class Visitor>
  FORESTEP_INLINE void each_target(int at, Visitor visit) const {
    if (!nodes_[at].forks) return visit(nodes_[at].target);
    for (const int target : targets_[at]) visit(target);
  }

  const Shop& shop;
  const Previous& previous;
  double mean_duration = 0;
  double slack_price = 0;  // What a unit of delay beyond an operation's slack is taken to cost.
  // These only guide a run: the price of a unit of machine time, and an extra price for a move.
  double thrift = 0, unrest = 0;
  double last_change = 0;      // Of the cost, by the last attempt that was kept.
  std::vector<int> queued;     // The operations that can move.
  std::vector<int> critical;   // Those with flow.
  std::vector<int> unsettled;  // Those that have moved from the previous plan.
  double late_flow = 0;        // All marginal costs, each up to a few times the slack price.
  std::int64_t work = 0;       // Nodes visited: a clock that is the same in every run.

 private:
  struct Step {
    int op, option;
    std::array<int, 2> before;
  };
  struct Visit {
    int node, parent;
    double start;  // The old one.
  };
  // What depends on the queues alone, and not on times.
  struct Structure {
    double changeover = 0, work = 0;
  };

  int head(int resource) const { return size_ + 1 + 2 * resource; }
  int tail(int resource) const { return head(resource) + 1; }

  void begin_loading(std::span<const std::int32_t> operations,
                     std::span<const std::int32_t> options);
  void finish_loading();
  int add_node();
  Charge& charge_of(int node);
  void charge_order(int order, const Timeline* whole);
  void charge_exit(int node, const Timeline& whole, int next, double ready, double lag,
                   double smoothing);
  template <class Visitor>
  void each_input(int at, Visitor visit) const;
  double share_of_flow(int at, double ready, double smoothing) const;

  void take_option(int op, int option);
  void link(int op, Side side, int before);
  void unlink(int op, Side side);
  bool insert(int op, Side side, int before);
  bool place(const Step& step);
  template <int kWay, bool kPlain>
  bool restore_order(int op, int past);
  template <bool kPlain>
  Span time(int at, int& parent) const;
  template <bool kPlain>
  bool sweep(double limit);
  template <class LatestStart>
  double latest_start(int at, double own_end, LatestStart latest_of) const;
  int count_moves(int machine, std::vector<int>* found);

  double start_cost(const Node& node, double start) const;
  double order_cost(int op, Span span) const;
  double queue_cost(int next, Side side, double free, int family, int moved) const;
  double structure_cost(int machine, double changeover, double duration) const;

  std::span<const double> machine_prices_;
  Prices prices_;
  bool plain_, counts_moves_ = false, is_window_ = false, softened_ = false;
  int size_ = 0, first_rank_ = 0;
  std::vector<Node> nodes_;
  std::vector<Charge> charges_;
  std::vector<int> charged_;  // The node of each charge.
  std::vector<Arc> arcs_;
  Lists sources_, targets_;
  std::vector<int> node_of_;  // By operation of the shop, if it is loaded.
  std::vector<int> order_;    // The operations in a topological order, and then what else is timed.
  std::vector<int> carried_;
  std::vector<std::vector<int>> queues_;  // By resource.
  std::vector<double> usual_flows_;  // By operation of the shop: a running mean of its smooth flow.
  std::vector<double> last_starts_;  // By node: the latest that keeps every pin and deadline.
  double timing_cost_ = 0;
  Structure structure_, kept_structure_;
  int moves_ = 0;
  std::vector<int> moves_on_;                   // By machine.
  std::vector<std::pair<int, int>> recounted_;  // Machines, and their moves after this attempt.
  std::vector<Previous::Entry> entries_;
  std::vector<Step> steps_;  // How to take the attempt's moves back.
  std::vector<int> touched_;
  std::vector<Visit> visits_;
  std::vector<std::uint64_t> waiting_;  // A bit per rank that is still to be retimed.
};

// The shop's timing rule, on the nodes' own copies of what it needs.
template <bool kPlain>
FORESTEP_INLINE Span Timeline::time(int at, int& parent) const {
  const Node &node = nodes_[at], &before = nodes_[node.before[kMachine]];
  double start = arrival(at, parent);
  const auto wait_for = [&](int other, double free) {
    parent = free > start ? other : parent;
    start = std::max(start, free);
  };
  if constexpr (kPlain) {
    wait_for(node.before[kMachine], before.end);
    return {start, start + node.duration};
  }
  wait_for(node.before[kWorker], nodes_[node.before[kWorker]].end);
  wait_for(node.before[kMachine], node.family < 0 ? before.end
                                                  : shop.set_up(node.resource[kMachine], before.end,
                                                                before.family, node.family));
  return node.option < 0 ? Span{start, start}
                         : shop.run(node.option, start, node.duration, node.pauses);
}

// How late a node can start, if it must end by `own_end` and in time for what follows it.
template <class LatestStart>
FORESTEP_INLINE double Timeline::latest_start(int at, double own_end, LatestStart latest_of) const {
  const Node& node = nodes_[at];
  double end = latest_of(node.after[kMachine]);
  if (!plain_) {
    const double setup = changeover(machine(at), at, after(at));
    end = std::min(setup > 0 ? shop.latest_start(machine(at), end, setup) : end,
                   latest_of(node.after[kWorker]));
  }
  each_target(at, [&](int target) { end = std::min(end, latest_of(target) - node.wait); });
  end = std::min(end, own_end);
  if (end <= node.end) return node.start;
  if (shop.calendars.empty() || node.option < 0) return end - node.duration;
  return std::max(node.start, shop.calendars[shop.option_calendar[node.option]].latest_start(
                                  end, node.duration, node.pauses));
}

inline double Timeline::changeover(int machine, int from, int to) const {
  return nodes_[to].family < 0 ? 0
                               : shop.changeover(machine, nodes_[from].family, nodes_[to].family);
}

}  // namespace forestep::jobshop
