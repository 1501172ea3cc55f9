#pragma once

#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// The running plan that a new one replaces, by operation. A machine of -1 marks a new operation.
struct Previous {
  std::vector<std::int32_t> machine;
  std::vector<double> start;
  bool matters = false;    // Whether changes are to be avoided, or it is only a good start.
  double change_cost = 0;  // What a changed operation adds to the objective.

  bool empty() const { return machine.empty(); }
};

// The solution's plan with every operation back at its previous start where that is possible
// and costs nothing, so that work does not move just because it could begin sooner.
Plan hold_starts(const Shop& shop, const Previous& previous, const Solution& solution);

}  // namespace forestep::jobshop
