#pragma once

#include <functional>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

struct TardinessBound {
  double value = 0;  // No plan has less weighted tardiness.
  // By order: when it would end if machines and workers could be shared like a fluid. It is late
  // for the orders that are best given up on.
  std::vector<double> ends;
};

// How much slower a real shop is than a fluid one: the factors on its loads, and on the time that
// an order takes. Above 1 they make the ends more realistic, and the value no bound.
struct Congestion {
  double load = 1, lead = 1;
};

// A Lagrangian relaxation. The work that a machine or worker has finished by any time fits into its
// open time until then. These limits are replaced by prices, which fall with time, and each order
// then picks the end at which its tardiness and the price of its work are least. Whatever the
// prices, that gives a bound, and they climb towards the best one.
//
// `known` is any plan. It takes up to `most_rounds` of about `kTardinessCells` steps per option,
// and ends sooner once `expired` says so.
inline constexpr int kTardinessCells = 128;
TardinessBound tardiness_bound(const Shop& shop, const Plan& known, int most_rounds,
                               const std::function<bool()>& expired, Congestion congestion = {});

}  // namespace forestep::jobshop
