#pragma once

#include "core/jobshop/goals.hpp"

namespace forestep::jobshop {

struct Bounds {
  Goals least;  // No plan is lower on any one of these.
  // By machine, with a mean of 1: how scarce its time is. These are the multipliers of the load
  // bound, so a plan of short makespan must spend little time at these prices.
  std::vector<double> prices;
};

// The bounds that are quick to find. See tardiness.hpp for a stronger one on the tardiness.
Bounds lower_bounds(const Shop& shop);

// The largest step of which every time in the shop, but due times and closed periods, is a
// multiple; 0 if none is found.
double time_step(const Shop& shop);

// The mean of the operations' shortest durations, leaving out outside work. It is above 0.
double mean_shortest_duration(const Shop& shop);

// By operation: the least time from its end to the end of all that follows it, or of its order.
std::vector<double> least_tails(const Shop& shop, bool own_order = false);

// The resources are the machines, and then the workers.
template <class Visit>
void each_resource(const Shop& shop, int option, Visit visit) {
  if (!shop.outside[shop.option_machine[option]]) visit(shop.option_machine[option]);
  if (shop.option_worker[option] >= 0) visit(shop.machines() + shop.option_worker[option]);
}

}  // namespace forestep::jobshop
