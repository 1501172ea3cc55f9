#pragma once

#include "core/jobshop/goals.hpp"
#include "core/jobshop/search/budget.hpp"

namespace forestep::jobshop {

struct SearchResult {
  Plan plan;
  double bound;  // No plan has a lower objective.
};

// The best plan found within the budget, and never one worse than the best dispatching rule's.
SearchResult search(const Shop& shop, const Previous& previous, const Budget& budget,
                    std::uint64_t seed, int threads);

}  // namespace forestep::jobshop
