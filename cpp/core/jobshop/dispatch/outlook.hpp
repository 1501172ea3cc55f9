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

  void add(const Routes& routes, int route);
  void remove(const Routes& routes, int op);
  // Unless `thorough`, only the machines whose shares change get a new price.
  void refresh(const Floor& floor, std::span<const int> routes, double unit, bool thorough);

  // What an option takes from the shop: its duration, at its machine's price.
  double cost(int option) const {
    return (price[shop_.option_machine[option]] + kBasePrice) * shop_.option_duration[option];
  }

  std::vector<double> share;          // By option; an operation's shares sum to 1.
  std::vector<double> duration;       // By operation: the mean over its shares.
  std::vector<std::int32_t> machine;  // By operation: where its greatest share is.
  std::vector<double> work;           // By route: the durations left.
  std::vector<double> pending;        // By machine: its part of the work left.
  std::vector<double> price;          // By machine: 1 for the most loaded.
  double longest_load = 0, mean_load = 0;

  // From now until a machine would have done its planned and its pending work.
  double load(const Floor& floor, int at) const {
    return std::max(floor.free[at] - floor.now, 0.0) + pending[at];
  }

 private:
  static constexpr double kBasePrice = 0.02;

  double steep(double time) const;
  void reprice(const Floor& floor);
  void settle(const Floor& floor, int route, int op);

  const Shop& shop_;
  const int squarings_;
  double offset_ = 1, per_scale_ = 1;
  long visits_owed_ = 0;
  std::size_t cursor_route_ = 0;
  int cursor_step_ = 0;
};

}  // namespace forestep::jobshop
