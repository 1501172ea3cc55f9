#pragma once

#include "core/jobshop/search/annealing/annealer.hpp"

namespace forestep::jobshop {

// Annealing for a large shop, where one move would retime thousands of operations. The plan is cut
// into windows of time, and each lane anneals another one. A window sees the rest of the plan only
// as prices on the arcs that leave it, which come from a pass over the whole.
struct WindowSearch {
  std::span<Annealer* const> annealers;  // One per lane.
  int threads;

  static bool suits(const Shop& shop);

  Solution improve(const Judge& judge, Timeline& whole, const Solution& start, const Aim& aim,
                   const Budget& budget, Random& random) const;
};

}  // namespace forestep::jobshop
