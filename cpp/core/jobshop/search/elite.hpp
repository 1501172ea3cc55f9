#pragma once

#include <functional>

#include "core/jobshop/search/budget.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// Keeps a few good and different solutions, and improves points on the paths between them.
struct EliteSearch {
  // Both are called side by side; `lane` tells the callers apart. `founder` counts from 0.
  std::function<Solution(int founder, int lane, const Budget&, Random&)> found;
  std::function<Solution(const Solution&, bool relinked, int lane, const Budget&, Random&)> improve;
  int size;    // Of the elite. With 1, every lane goes on from the best solution.
  int rounds;  // In each round, every lane improves `batch` solutions.
  int lanes, threads;
  int batch = 1;        // Short runs are done several at a time, since lanes meet after each round.
  double splicing = 0;  // The share of children that are spliced, and not relinked.
  Goals bound;          // The search ends once a solution reaches it.

  Solution run(const Shop& shop, const Budget& budget, Random& random) const;
};

}  // namespace forestep::jobshop
