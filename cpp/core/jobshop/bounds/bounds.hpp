#pragma once

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

struct Bounds {
  double value;  // No plan has a lower objective.
  // By machine, with a mean of 1: how scarce its time is. These are the multipliers of the load
  // bound, so a plan of short makespan must spend little time at these prices.
  std::vector<double> prices;
};

Bounds lower_bounds(const Shop& shop);

// The largest step of which every time in the shop, but due times, is a multiple; 0 if none is
// found.
double time_step(const Shop& shop);

// Each operation's shortest duration.
std::vector<double> shortest_durations(const Shop& shop);

}  // namespace forestep::jobshop
