#pragma once

#include "core/jobshop/search/budget.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// A start for the makespan of a large shop with few, long orders. Neither machines nor orders have
// time to spare there, so one wrong choice early on costs more than local moves can win back.
//
// The shop is played forwards, and no machine waits while it has work. Wherever two orders wait for
// one machine, both choices are followed. Only the plays that have wasted the least go on, and the
// whole is repeated with ever more of them.
bool suits_beam(const Shop& shop);
Solution plan_by_beam(const Judge& judge, double bound, const Budget& budget);

}  // namespace forestep::jobshop
