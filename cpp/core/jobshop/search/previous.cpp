#include "core/jobshop/search/previous.hpp"

#include <utility>

namespace forestep::jobshop {

Plan hold_starts(const Shop& shop, const Previous& previous, const Solution& solution) {
  const Plan earliest = earliest_plan(shop, solution);
  const auto could_stay = [&](int op) {
    return previous.machine[op] == earliest.machine[op] &&
           earliest.start[op] <= previous.start[op] + tolerance(previous.start[op]);
  };

  // Backwards: how late each operation may start without raising the objective, delaying a rush
  // order, or pushing another operation past its own previous start.
  const double makespan = shop.makespan(earliest.end);
  std::vector<double> latest(shop.operations());
  std::vector<int> following(shop.machines(), -1);
  for (auto at = solution.sequence.rbegin(); at != solution.sequence.rend(); ++at) {
    const int op = *at, order = shop.order_of[op], machine = earliest.machine[op];
    double deadline = !shop.is_last(op)                       ? latest[op + 1]
                      : shop.objective == Objective::makespan ? makespan
                                                              : shop.due[order];
    if (shop.is_last(op) && shop.rush[order] && !could_stay(op)) deadline = 0;
    if (shop.is_last(op)) deadline = std::max(deadline, earliest.end[op]);
    if (const int next = std::exchange(following[machine], op); next >= 0) {
      const double changeover = shop.changeover(machine, shop.family[op], shop.family[next]);
      deadline = std::min(deadline, shop.latest_start(machine, latest[next], changeover));
    }
    latest[op] =
        std::max(earliest.start[op],
                 shop.latest_start(machine, deadline, shop.option_duration[solution.options[op]]));
    if (could_stay(op) && previous.start[op] < latest[op]) latest[op] = previous.start[op];
  }

  std::vector<double> held(shop.operations());
  for (int op = 0; op < shop.operations(); ++op) {
    if (could_stay(op) && previous.start[op] <= latest[op] + tolerance(previous.start[op]))
      held[op] = previous.start[op];
  }
  return earliest_plan(shop, solution, held);
}

}  // namespace forestep::jobshop
