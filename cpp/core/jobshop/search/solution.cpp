#include "core/jobshop/search/solution.hpp"

#include <cstdlib>
#include <utility>

#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {

Solution judged(const Judge& judge, Solution solution) {
  solution.goals =
      judge(earliest_plan(judge.shop, solution.sequence, solution.options), solution.sequence);
  return solution;
}

Solution to_solution(const Judge& judge, const Plan& plan) {
  return judged(judge, {sequence_of(judge.shop, plan), options_of(judge.shop, plan)});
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
  // Only pairs that the two solutions order differently are swapped, so predecessors stay ahead.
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

Solution splice(const Solution& from, const Solution& to, double share, Random& random) {
  const int size = static_cast<int>(from.sequence.size()), length = static_cast<int>(share * size);
  const int first = random.below(size + length / 2) - length * 3 / 4;
  const int begin = std::max(first, 0), end = std::min(first + length, size);
  Solution child{from.sequence, from.options};
  std::vector<std::uint8_t> inside(size);
  for (int at = begin; at < end; ++at) inside[from.sequence[at]] = 1;
  int written = begin;
  for (const int op : to.sequence) {
    if (inside[op]) child.sequence[written++] = op, child.options[op] = to.options[op];
  }
  return child;
}

}  // namespace forestep::jobshop
