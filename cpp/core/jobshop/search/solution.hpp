#pragma once

#include <span>

#include "core/jobshop/shop.hpp"
#include "core/random.hpp"

namespace forestep::jobshop {

// A plan without its times: every machine runs its operations in the order of `sequence`.
struct Solution {
  std::vector<std::int32_t> sequence;  // Operations, each after the one before it in its order.
  std::vector<std::int32_t> options;   // By operation.
  double value = kNever;
  double second = 0;  // What decides between equal values.

  bool reaches(double bound) const {
    return value <= bound + tolerance(1e3 * std::max(bound, 0.0));
  }

  bool operator<(const Solution& other) const {
    const double margin = tolerance(1e3 * std::min(value, other.value));
    return value < other.value - margin || (value <= other.value + margin && second < other.second);
  }
};

// Every operation as early as it can be, and not before its time in `not_before` if that is given.
Plan earliest_plan(const Shop& shop, const Solution& solution,
                   std::span<const double> not_before = {});

// The solution behind a plan, with its value. Its machines must be eligible.
Solution to_solution(const Shop& shop, const Plan& plan);

// All operations by rising key. An operation never comes before its predecessor, whatever its key.
std::vector<std::int32_t> sequence_by(const Shop& shop, std::vector<double> keys);

// How many operations differ in their machine or in the operation before them on it.
int distance(const Shop& shop, const Solution& one, const Solution& other);

// Path relinking: the solution `share` of the way along a random shortest path from one solution to
// another, whose steps are swaps of neighbours and changes of machine.
Solution relink(const Solution& from, const Solution& to, double share, Random& random);

}  // namespace forestep::jobshop
