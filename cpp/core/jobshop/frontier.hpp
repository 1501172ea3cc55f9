#pragma once

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// A plan that grows one operation at a time, each after the last on its machine and of its worker.
// It keeps every rule of the shop, except that a pin is only an earliest start to it.
struct Frontier {
  const Shop& shop;
  std::vector<double> free;          // By machine: its last end.
  std::vector<std::int32_t> family;  // By machine: what it is set up for.
  std::vector<double> worker_free;   // By worker.
  std::vector<double> arrival;       // By operation, as far as its predecessors are placed.
  std::vector<std::int32_t> unplaced_before;  // By operation: its predecessors that are not.
  Plan plan;

  explicit Frontier(const Shop& whole);

  bool can_place(int operation) const { return unplaced_before[operation] == 0; }

  double worker_is_free(int option) const {
    const int worker = shop.option_worker[option];
    return worker < 0 ? 0 : worker_free[worker];
  }

  // The first moment from `time` on at which an option's machine and worker are free and open.
  double opens(int option, double time) const {
    return shop.opens(option,
                      std::max({time, free[shop.option_machine[option]], worker_is_free(option)}));
  }

  // When an operation would run. Not even its changeover begins before `not_before`.
  Span time(int operation, int option, double not_before = 0) const {
    const int machine = shop.option_machine[option];
    return shop.time(operation, option, std::max(free[machine], not_before), family[machine],
                     std::max(arrival[operation], worker_is_free(option)));
  }

  Span place(int operation, int option, double not_before = 0) {
    const Span span = time(operation, option, not_before);
    plan.set(shop, operation, option, span);
    if (const int machine = plan.machine[operation]; !shop.outside[machine]) {
      free[machine] = span.end;
      family[machine] = shop.family[operation];
    }
    if (const int worker = plan.worker[operation]; worker >= 0) worker_free[worker] = span.end;
    for (const int next : shop.successors(operation)) {
      arrival[next] = std::max(arrival[next], span.end + shop.wait[operation]);
      --unplaced_before[next];
    }
    return span;
  }
};

// The plan that places the operations in turn, each as early as it can be, and not before its time
// in `not_before` if that is given. `options` is by operation.
Plan earliest_plan(const Shop& shop, std::span<const std::int32_t> sequence,
                   std::span<const std::int32_t> options, std::span<const double> not_before = {});

// All operations by rising key. An operation never comes before a predecessor, whatever its key.
std::vector<std::int32_t> sequence_by(const Shop& shop, std::vector<double> keys);

// A plan's operations in an order that agrees with every machine's and worker's queue.
std::vector<std::int32_t> sequence_of(const Shop& shop, const Plan& plan);

// Each operation's option. Its machine must be eligible; a worker who is not is replaced.
std::vector<std::int32_t> options_of(const Shop& shop, const Plan& plan);

}  // namespace forestep::jobshop
