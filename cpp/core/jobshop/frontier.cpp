#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {

Frontier::Frontier(const Shop& whole)
    : shop(whole),
      free(shop.ready),
      family(shop.initial_family),
      worker_free(shop.worker_ready),
      arrival(shop.earliest),
      unplaced_before(shop.operations()),
      plan(shop.operations()) {
  for (int op = 0; op < shop.operations(); ++op)
    unplaced_before[op] = static_cast<int>(shop.predecessors(op).size());
}

Plan earliest_plan(const Shop& shop, std::span<const std::int32_t> sequence,
                   std::span<const std::int32_t> options, std::span<const double> not_before) {
  Frontier frontier(shop);
  for (std::size_t op = 0; op < not_before.size(); ++op)
    frontier.arrival[op] = std::max(frontier.arrival[op], not_before[op]);
  for (const int op : sequence) frontier.place(op, options[op]);
  return std::move(frontier.plan);
}

std::vector<std::int32_t> sequence_by(const Shop& shop, std::vector<double> keys) {
  std::vector<std::pair<double, std::int32_t>> keyed(keys.size());
  for (int rank = 0; rank < shop.operations(); ++rank) {
    const int op = shop.topological[rank];
    for (const int before : shop.predecessors(op)) keys[op] = std::max(keys[op], keys[before]);
    keyed[rank] = {keys[op], rank};
  }
  std::sort(keyed.begin(), keyed.end());
  std::vector<std::int32_t> sequence(keys.size());
  std::transform(keyed.begin(), keyed.end(), sequence.begin(),
                 [&](auto pair) { return shop.topological[pair.second]; });
  return sequence;
}

std::vector<std::int32_t> sequence_of(const Shop& shop, const Plan& plan) {
  // By the middle, so that an operation of no length comes before one that starts with it.
  std::vector<double> middles(shop.operations());
  for (int op = 0; op < shop.operations(); ++op) middles[op] = plan.start[op] + plan.end[op];
  return sequence_by(shop, std::move(middles));
}

std::vector<std::int32_t> options_of(const Shop& shop, const Plan& plan) {
  std::vector<std::int32_t> options(shop.operations());
  for (int op = 0; op < shop.operations(); ++op) {
    const int option = shop.option(op, plan.machine[op], plan.worker[op]);
    options[op] = option >= 0 ? option : shop.option(op, plan.machine[op]);
  }
  return options;
}

}  // namespace forestep::jobshop
