#pragma once

#include <array>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// By default, moving every operation of a running plan must save this share of the objective.
inline constexpr double kChangeShare = 0.2;

// The running plan that a new one replaces, by operation. A machine of -1 marks a new operation.
struct Previous {
  std::vector<std::int32_t> machine;
  std::vector<std::int32_t> worker;  // Empty if it is not known.
  std::vector<double> start;
  bool matters = false;     // Whether moves are to be avoided, or it is only a good start.
  double change_cost = 0;   // What a move adds to the objective.
  double change_share = 0;  // What moving everything adds, as a share of what can be avoided.

  bool empty() const { return machine.empty(); }
  bool is_priced() const { return matters && (change_cost > 0 || change_share > 0); }

  // The option that leaves an operation where it was, or at least on its machine; or -1.
  int option(const Shop& shop, int operation) const {
    const int same =
        worker.empty() ? -1 : shop.option(operation, machine[operation], worker[operation]);
    return same >= 0 ? same : shop.option(operation, machine[operation]);
  }

  // Calls `found(at)` for each place in a machine's queue whose operation has moved: it has another
  // machine or worker, or has changed places with another that was on this machine before.
  struct Entry {
    int operation, worker;
    bool overtaken = false;
  };
  template <class Found>
  void find_moves(int on_machine, std::span<Entry> queue, Found found) const {
    double latest = -kNever, soonest = kNever;
    for (Entry& entry : queue) {
      if (machine[entry.operation] != on_machine) continue;
      entry.overtaken = start[entry.operation] < latest;
      latest = std::max(latest, start[entry.operation]);
    }
    for (std::size_t at = queue.size(); at-- > 0;) {
      const auto [op, its_worker, overtaken] = queue[at];
      if (machine[op] < 0) continue;
      if (machine[op] != on_machine || overtaken || start[op] > soonest ||
          (!worker.empty() && worker[op] != its_worker))
        found(at);
      if (machine[op] == on_machine) soonest = std::min(soonest, start[op]);
    }
  }
};

// What makes a plan good, the most important first. Less is better.
struct Goals {
  double pin_delay = 0;  // By how much pinned operations start too late.
  double missed_deadlines = 0, deadline_delay = 0;
  double value = 0;  // The objective, and the price of the moves.
  double rush = 0;   // The sum of the rush orders' ends.
  double moves = 0;
  double changeover = 0;
  double makespan = 0;
  double flow = 0;  // The sum of all orders' ends.

  static Goals worst() { return {.pin_delay = kNever, .value = kNever}; }

  // Differences within rounding do not count.
  static bool exceeds(double one, double other) {
    return one > other + tolerance(1e3 * std::max(other, 0.0));
  }

  bool operator<(const Goals& other) const {
    for (const auto goal :
         {&Goals::pin_delay, &Goals::missed_deadlines, &Goals::deadline_delay, &Goals::value,
          &Goals::rush, &Goals::moves, &Goals::changeover, &Goals::makespan, &Goals::flow}) {
      if (exceeds(other.*goal, this->*goal)) return true;
      if (exceeds(this->*goal, other.*goal)) return false;
    }
    return false;
  }

  // Whether nothing is left to gain, up to and including the objective.
  bool reaches(const Goals& least) const {
    return !exceeds(pin_delay, least.pin_delay) && !exceeds(deadline_delay, least.deadline_delay) &&
           !exceeds(value, least.value);
  }

  // Whether this is better than `other`, whatever the other's moves and changeovers turn out to be.
  bool beats_on_times(const Goals& other) const {
    return Goals{pin_delay, missed_deadlines, deadline_delay, value} <
           Goals{other.pin_delay, other.missed_deadlines, other.deadline_delay, other.value};
  }

  void add_order(const Shop& shop, int order, double end);
};

// Scores the plans of one shop.
class Judge {
 public:
  Judge(const Shop& shop, const Previous& previous);

  // `sequence` has the operations in an order that agrees with every machine's queue.
  Goals operator()(const Plan& plan, std::span<const std::int32_t> sequence) const;
  Goals operator()(const Plan& plan) const;

  // By operation: whether it has moved from where the previous plan had it.
  std::vector<std::uint8_t> moved(const Plan& plan, std::span<const std::int32_t> sequence) const;

  // What one move adds to the objective of a plan whose objective is `value`.
  double move_price(double value) const {
    return previous.change_cost + share_per_move_ * std::max(0.0, value - unavoidable_);
  }

  const Shop& shop;
  const Previous& previous;

 private:
  double share_per_move_ = 0, unavoidable_ = 0;
};

// The goals that depend on times alone: all but the moves and the changeovers.
Goals timing_goals(const Shop& shop, const Plan& plan);

// When each operation would run with the shop to itself, and no changeovers. No plan is sooner.
// The machines and workers of this plan say nothing.
Plan soonest_times(const Shop& shop);

}  // namespace forestep::jobshop
