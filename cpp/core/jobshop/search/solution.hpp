#pragma once

#include <span>

#include "core/jobshop/goals.hpp"
#include "core/random.hpp"

namespace forestep::jobshop {

// A plan without its times: every machine and worker takes its operations in the order of
// `sequence`.
struct Solution {
  std::vector<std::int32_t> sequence;  // Operations, each after its predecessors.
  std::vector<std::int32_t> options;   // By operation.
  Goals goals = Goals::worst();

  bool operator<(const Solution& other) const { return goals < other.goals; }
};

// The solution with the goals of its earliest plan.
Solution judged(const Judge& judge, Solution solution);

// The solution behind a plan. Its machines must be eligible.
Solution to_solution(const Judge& judge, const Plan& plan);

// How many operations differ in their machine or in the operation before them on it.
int distance(const Shop& shop, const Solution& one, const Solution& other);

// Path relinking: the solution `share` of the way along a random shortest path from one solution to
// another, whose steps are swaps of neighbours and changes of machine.
Solution relink(const Solution& from, const Solution& to, double share, Random& random);

// One solution with a stretch of it, about `share` of the whole, put into the other's order and
// onto the other's machines. Unlike relinking, that keeps neighbours together, as changeovers need.
Solution splice(const Solution& from, const Solution& to, double share, Random& random);

}  // namespace forestep::jobshop
