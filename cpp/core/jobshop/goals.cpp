#include "core/jobshop/goals.hpp"

#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {
namespace {

// In a very small shop, one move must not cost a large part of the objective.
constexpr double kLeastOperations = 50;

}  // namespace

void Goals::add_order(const Shop& shop, int order, double end) {
  if (end > shop.deadline[order] + tolerance(end)) {
    missed_deadlines += 1;
    deadline_delay += end - shop.deadline[order];
  }
  makespan = std::max(makespan, end);
  value = shop.objective == Objective::makespan ? makespan : value + shop.tardiness(order, end);
  rush += shop.rush[order] ? end : 0;
  flow += end;
}

Goals timing_goals(const Shop& shop, const Plan& plan) {
  Goals goals;
  for (int order = 0; order < shop.orders(); ++order)
    goals.add_order(shop, order, shop.order_end(order, plan.end));
  for (int op = 0; shop.has_pins && op < shop.operations(); ++op) {
    if (plan.start[op] > shop.pinned_start[op] + tolerance(plan.start[op]))
      goals.pin_delay += plan.start[op] - shop.pinned_start[op];
  }
  return goals;
}

Plan soonest_times(const Shop& shop) {
  Plan plan(shop.operations());
  for (const int op : shop.topological) {
    const double arrival = shop.arrival(op, plan.end);
    plan.start[op] = plan.end[op] = kNever;
    for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
      const int worker = shop.option_worker[at];
      const Span span = shop.time(op, at, shop.ready[shop.option_machine[at]], -1,
                                  std::max(arrival, worker < 0 ? 0 : shop.worker_ready[worker]));
      plan.start[op] = std::min(plan.start[op], span.start);
      plan.end[op] = std::min(plan.end[op], span.end);
    }
  }
  return plan;
}

Judge::Judge(const Shop& whole, const Previous& running) : shop(whole), previous(running) {
  if (!previous.matters || previous.change_share == 0) return;
  const auto old = std::ranges::count_if(previous.machine, [](int at) { return at >= 0; });
  share_per_move_ = previous.change_share / std::max<double>(old, kLeastOperations);
  const Plan soonest = soonest_times(shop);
  unavoidable_ = shop.objective == Objective::makespan ? std::ranges::min(soonest.start)
                                                       : shop.tardiness(soonest.end);
}

std::vector<std::uint8_t> Judge::moved(const Plan& plan,
                                       std::span<const std::int32_t> sequence) const {
  std::vector<std::vector<Previous::Entry>> queues(shop.machines());
  for (const int op : sequence) queues[plan.machine[op]].push_back({op, plan.worker[op]});
  std::vector<std::uint8_t> found(shop.operations());
  for (int machine = 0; machine < shop.machines(); ++machine) {
    if (shop.outside[machine]) continue;
    auto& queue = queues[machine];
    previous.find_moves(machine, queue, [&](std::size_t at) { found[queue[at].operation] = 1; });
  }
  return found;
}

Goals Judge::operator()(const Plan& plan, std::span<const std::int32_t> sequence) const {
  Goals goals = timing_goals(shop, plan);
  if (!shop.changeovers.empty()) {
    std::vector<std::int32_t> family = shop.initial_family;
    for (const int op : sequence) {
      const int machine = plan.machine[op];
      goals.changeover += shop.changeover(machine, family[machine], shop.family[op]);
      if (!shop.outside[machine]) family[machine] = shop.family[op];
    }
  }
  if (previous.matters) {
    goals.moves = static_cast<double>(std::ranges::count(moved(plan, sequence), 1));
    goals.value += goals.moves * move_price(goals.value);
  }
  return goals;
}

Goals Judge::operator()(const Plan& plan) const { return (*this)(plan, sequence_of(shop, plan)); }

}  // namespace forestep::jobshop
