#pragma once

#include "core/jobshop/search/annealing/timeline.hpp"
#include "core/jobshop/search/budget.hpp"

namespace forestep::jobshop {

// Local search with exact times, for all that heads and tails cannot estimate: weighted tardiness,
// closed periods and changes to a running plan. It moves critical operations and whole orders, and
// accepts a worse plan with a chance that falls as its budget is spent.
class Annealer {
 public:
  // An iteration of the budget is about as much work as one of the tabu search.
  struct Settings {
    double heat;    // The first temperature, in mean durations of lateness at the mean weight.
    double unrest;  // The price of a changed operation, in the same unit; it falls too.
    double bound;   // The objective at which there is nothing left to gain.
  };

  Annealer(const Shop& shop, const Previous& previous);

  // The solution with its exact value, and with its unrest if that has a price.
  Solution score(const Solution& solution, double unrest = 1);

  // With a bound of minus infinity, it ends only when no unrest is left.
  Solution improve(const Solution& start, const Settings& settings, const Budget& budget,
                   Random random);

 private:
  struct Target {
    int option, before;
  };

  bool promising(double estimate) const { return estimate < limit_ + 0.5 * unit_; }
  bool propose();
  int pick_operation();
  int pick_option(int op);
  bool slide(int op);
  bool reassign(int op, int option);
  bool join_family(int op);
  bool exchange(int op);
  bool shift_order(int op);
  bool put_back();
  void aim_below(double makespan);
  Solution standing() const;

  const Shop& shop_;
  const Previous& previous_;
  Timeline line_;
  Random random_{0};
  std::vector<Target> targets_;
  std::vector<double> tolerances_;  // Quantiles of the exponential distribution.
  double unit_ = 0;                 // One mean duration of lateness at the mean weight.
  double limit_ = 0;                // What the next move may add to the cost.
};

}  // namespace forestep::jobshop
