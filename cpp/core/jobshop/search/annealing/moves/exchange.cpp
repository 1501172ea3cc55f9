// Two operations that run at about the same time trade their machines, or their workers.

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {
namespace {

bool trade_workers(Attempt& attempt, int op, int wanted, double time) {
  Timeline& line = attempt.line;
  const Shop& shop = line.shop;
  const int other = line[line.node_at(line.worker_of(wanted), time)].after[kWorker];
  if (!line.is_operation(other)) return false;
  const int back =
      shop.option(line[other].operation, line.machine(other), shop.option_worker[line[op].option]);
  return back >= 0 && line.move(op, wanted, op, line[op].start) &&
         line.move(other, back, other, line[other].start);
}

bool exchange(Attempt& attempt) {
  Timeline& line = attempt.line;
  const Shop& shop = line.shop;
  const int op = attempt.pick_operation(), option = attempt.pick_option(op);
  const Timeline::Node& node = line[op];
  if (option == node.option) return false;
  const int machine = line.machine(op), to = shop.option_machine[option];
  const double time = std::max(
      line.arrival(op), node.start + (attempt.random.uniform() - 0.5) * 3 * line.mean_duration);
  if (to == machine)
    return shop.option_worker[option] >= 0 && trade_workers(attempt, op, option, node.start);
  const int vacated = line.before(op), before = line.node_at(to, time), other = line.after(before);
  const int back = line.is_operation(other) ? attempt.option_on(other, machine) : -1;
  if (back < 0) return false;
  const double estimate = line.estimate_insertion(op, option, before, line.after(other)) +
                          line.estimate_insertion(other, back, vacated, line.after(op)) +
                          line.estimate_vacancy(op) + line.estimate_vacancy(other);
  return attempt.promising(estimate) &&
         line.move(op, option, before, attempt.start_after(op, before)) &&
         line.move(other, back, vacated, attempt.start_after(other, vacated));
}

}  // namespace

const Move kExchange{
    "exchange", [](const Shop& shop, const Previous&) { return shop.is_flexible() ? 0.25 : 0; },
    exchange};

}  // namespace forestep::jobshop
