#pragma once

#include <span>
#include <vector>

#include "core/jobshop/dispatch/floor.hpp"

namespace forestep::jobshop {

// Where the known, unplanned work will probably run. Each operation is split over its machines so
// as to level their loads, and each machine has a price that rises steeply with its load: the
// primal and the dual of a softened "least greatest load" problem. A few operations are settled
// again at every step, so the cost of a step does not grow with the shop.
class Outlook {
 public:
  explicit Outlook(const Floor& floor);

  void add(int order);
  void remove(int op);
  // Unless `thorough`, only the machines whose shares change get a new price.
  void refresh(std::span<const int> orders, double unit, bool thorough);

  // What an option takes from the shop: its duration, at its machine's price.
  double cost(int option) const {
    return (price[floor_.shop.option_machine[option]] + kBasePrice) *
           floor_.shop.option_duration[option];
  }

  std::vector<double> share;          // By option; an operation's shares sum to 1.
  std::vector<double> duration;       // By operation: the mean over its shares.
  std::vector<std::int32_t> machine;  // By operation: where its greatest share is.
  std::vector<double> work;           // By order: the durations left.
  std::vector<double> pending;        // By machine: its part of the work left.
  std::vector<double> price;          // By machine: 1 for the most loaded.
  double longest_load = 0, mean_load = 0;

  // From now until a machine would have done its planned and its pending work.
  double load(int at) const { return std::max(floor_.free[at] - floor_.now, 0.0) + pending[at]; }

 private:
  static constexpr double kBasePrice = 0.02;

  double steep(double time) const;
  void reprice();
  void settle(int op);

  const Floor& floor_;
  const int squarings_;
  double offset_ = 1, per_scale_ = 1;
  long visits_owed_ = 0;
  std::size_t cursor_order_ = 0;
  int cursor_step_ = 0;
};

}  // namespace forestep::jobshop
