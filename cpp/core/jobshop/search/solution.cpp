#include "core/jobshop/search/solution.hpp"

#include <cstdlib>

namespace forestep::jobshop {

Plan earliest_plan(const Shop& shop, const Solution& solution, std::span<const double> not_before) {
  Plan plan(shop.operations());
  std::vector<double> free = shop.ready, arrival = shop.release;
  std::vector<std::int32_t> family = shop.initial_family;
  for (const int op : solution.sequence) {
    const int option = solution.options[op], order = shop.order_of[op];
    const int machine = plan.machine[op] = shop.option_machine[option];
    if (!not_before.empty()) arrival[order] = std::max(arrival[order], not_before[op]);
    const Span span = shop.time(machine, free[machine], family[machine], shop.family[op],
                                arrival[order], shop.option_duration[option]);
    plan.start[op] = span.start;
    plan.end[op] = free[machine] = arrival[order] = span.end;
    family[machine] = shop.family[op];
  }
  return plan;
}

std::vector<std::int32_t> sequence_by(const Shop& shop, std::vector<double> keys) {
  std::vector<std::pair<double, std::int32_t>> keyed(keys.size());
  for (int op = 0; op < shop.operations(); ++op) {
    if (!shop.is_first(op)) keys[op] = std::max(keys[op], keys[op - 1]);
    keyed[op] = {keys[op], op};
  }
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::int32_t> sequence(keys.size());
  std::transform(keyed.begin(), keyed.end(), sequence.begin(),
                 [](auto pair) { return pair.second; });
  return sequence;
}

Solution to_solution(const Shop& shop, const Plan& plan) {
  Solution solution;
  std::vector<double> middles(shop.operations());
  for (int op = 0; op < shop.operations(); ++op) {
    middles[op] = plan.start[op] + plan.end[op];
    solution.options.push_back(shop.option(op, plan.machine[op]));
  }
  solution.sequence = sequence_by(shop, std::move(middles));
  solution.value = shop.value(earliest_plan(shop, solution).end);
  return solution;
}

int distance(const Shop& shop, const Solution& one, const Solution& other) {
  const auto predecessors = [&](const Solution& solution) {
    std::vector<int> last(shop.machines(), -1), before(shop.operations());
    for (const int op : solution.sequence) {
      before[op] = std::exchange(last[shop.option_machine[solution.options[op]]], op);
    }
    return before;
  };
  const std::vector<int> first = predecessors(one), second = predecessors(other);
  int count = 0;
  for (int op = 0; op < shop.operations(); ++op) {
    count += one.options[op] != other.options[op] || first[op] != second[op];
  }
  return count;
}

Solution relink(const Solution& from, const Solution& to, double share, Random& random) {
  const int size = static_cast<int>(from.sequence.size());
  Solution child{from.sequence, from.options};
  std::vector<int> goal(size);
  for (int at = 0; at < size; ++at) goal[to.sequence[at]] = at;
  std::int64_t away = 0;
  for (int at = 0; at < size; ++at) {
    away += std::abs(goal[child.sequence[at]] - at);
    if (random.chance(share)) child.options[at] = to.options[at];
  }
  // Only pairs that the two solutions order differently are swapped, so the chains stay whole.
  for (const double enough = static_cast<double>(away) * (1 - share);
       static_cast<double>(away) > enough;) {
    int at = random.below(size - 1);
    const int step = random.chance(0.5) ? 1 : -1;
    for (; at >= 0 && at + 1 < size; at += step) {
      const int left = goal[child.sequence[at]], right = goal[child.sequence[at + 1]];
      if (left < right) break;
      away += (left > at ? -1 : 1) + (right <= at ? -1 : 1);
      std::swap(child.sequence[at], child.sequence[at + 1]);
    }
  }
  return child;
}

}  // namespace forestep::jobshop
