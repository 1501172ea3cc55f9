#pragma once

#include "core/jobshop/search/budget.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// A start for a large shop with due times. Which orders go first, and which are given up on, is
// more than local moves can change there. So each order gets a target in place of its due time,
// from a relaxation of the shop, and the `atc` rule plans towards those. The budget goes into
// trying other relaxations, other settings of the rule, and other targets for single orders.
Solution plan_to_targets(const Judge& judge, const Plan& known, const Budget& budget, int lanes,
                         int threads, Random& random);

}  // namespace forestep::jobshop
