#include "core/jobshop/search/aims.hpp"

#include <bit>
#include <numeric>

#include "core/jobshop/bounds/bounds.hpp"
#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {
namespace {

// A goal that is settled costs this many times the one in hand, and each before it more again.
constexpr double kWall = 1e4, kWallStep = 30;
// See `Aim`.
constexpr double kThrift = 0.7;
constexpr double kMakespanThrift = 0.5;
constexpr double kMakespanThriftWithWorkers = 0.3;
constexpr double kHeat = 0.65;
constexpr double kMakespanHeat = 0.2;

// The price of a move, for a plan whose value already includes that of its moves.
double move_price(const Judge& judge, const Solution& solution) {
  if (!judge.previous.is_priced()) return 0;
  return judge.move_price(
      judge.shop.value(earliest_plan(judge.shop, solution.sequence, solution.options).end));
}

// Each order is held to the lateness that it has. Gains in tardiness would be paid for with moves,
// and that trade is already made.
std::vector<double> held_due_times(const Shop& shop, const Solution& solution) {
  const Plan plan = earliest_plan(shop, solution.sequence, solution.options);
  std::vector<double> due = shop.due;
  for (int order = 0; order < shop.orders(); ++order)
    due[order] = std::max(due[order], shop.order_end(order, plan.end));
  return due;
}

}  // namespace

bool is_met(Goal goal, const Goals& goals, const Goals& least) {
  const auto met = [&](double Goals::* which) {
    return !Goals::exceeds(goals.*which, least.*which);
  };
  switch (goal) {
    case Goal::promises:
      return met(&Goals::pin_delay) && met(&Goals::deadline_delay);
    case Goal::objective:
      return goals.reaches(least);
    case Goal::rush:
      return met(&Goals::rush);
    case Goal::moves:
      return met(&Goals::moves);
    case Goal::changeover:
      return met(&Goals::changeover);
    case Goal::makespan:
      return met(&Goals::makespan);
    case Goal::flow:
      break;
  }
  return met(&Goals::flow);
}

int heat_doublings(const Shop& shop) {
  std::vector<double> lengths;
  for (const auto* lists : {&shop.closed, &shop.worker_closed}) {
    for (const auto& periods : *lists) {
      if (const std::size_t middle = periods.size() / 2; middle > 0)
        lengths.push_back(periods[middle].end - periods[middle].start);
    }
  }
  if (lengths.empty()) return 0;
  std::ranges::nth_element(lengths, lengths.begin() + lengths.size() / 2);
  const double durations = lengths[lengths.size() / 2] / mean_shortest_duration(shop);
  return std::bit_width(static_cast<unsigned>(std::clamp(durations, 1.0, 15.0)));
}

Aim aim_for(Goal goal, const Judge& judge, const Solution& solution, const Goals& least) {
  const Shop& shop = judge.shop;
  const bool by_tardiness = shop.objective == Objective::tardiness;
  const double duration = mean_shortest_duration(shop);
  const std::vector<double> weights = by_tardiness ? weight_scales(shop) : std::vector{1.0};
  Aim aim;
  Prices& prices = aim.prices;
  const double heaviest = by_tardiness ? std::max(std::ranges::max(shop.weight), weights[0]) : 1;
  if (goal == Goal::promises) {
    prices.broken = 1;
    // So that the rest of the plan is not scrambled on the way.
    if (by_tardiness) prices.tardiness = 0.01 / heaviest;
    aim.scales = {0.1};
    aim.unrest = 0.03;
    return aim;
  }
  if (goal == Goal::objective) {
    (by_tardiness ? prices.tardiness : prices.makespan) = 1;
    prices.broken = kWall * heaviest * shop.orders();
    prices.move = move_price(judge, solution);
    aim.scales = weights;
    aim.heat = by_tardiness ? kHeat : kMakespanHeat;
    aim.thrift = by_tardiness       ? kThrift
                 : shop.has_workers ? kMakespanThriftWithWorkers
                                    : kMakespanThrift;
    aim.unrest = 0.03;
    aim.enough = least.value;
    return aim;
  }

  // From the last goal to the first, since each wall is higher than the one after it.
  double wall = kWall;
  const auto price = [&](Goal which, bool exists = true) {
    if (which >= goal || !exists) return which == goal ? 1.0 : 0.0;
    return (wall *= kWallStep) / kWallStep;
  };
  prices.flow = price(Goal::flow);
  prices.makespan = price(Goal::makespan, by_tardiness);
  prices.changeover = price(Goal::changeover, !shop.changeovers.empty());
  prices.move = price(Goal::moves, judge.previous.matters) * duration;
  prices.rush = price(Goal::rush, least.rush > 0);
  (by_tardiness ? prices.tardiness : prices.makespan) = price(Goal::objective) / weights.back();
  prices.broken = wall * heaviest / weights.back();
  if (goal == Goal::rush) prices.move = 1e-3 * duration;
  if (judge.previous.is_priced()) prices.due = held_due_times(shop, solution);
  aim.heat = goal == Goal::makespan ? kMakespanHeat : goal == Goal::flow ? 0.1 : 0.3;
  if (goal == Goal::changeover) {
    // Changeovers are often far shorter than operations, or far longer.
    const auto count = static_cast<double>(
        std::ranges::count_if(shop.changeovers, [](double time) { return time > 0; }));
    aim.heat *=
        std::accumulate(shop.changeovers.begin(), shop.changeovers.end(), 0.0) / count / duration;
  }
  return aim;
}

}  // namespace forestep::jobshop
