#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// A plan that grows one operation at a time, each after the last on its machine, and the orders
// that are yet to arrive. Dispatchers learn of an order only from `take_arrival`.
struct Floor {
  const Shop& shop;
  const bool online;
  double now = 0;
  std::vector<std::int32_t> next_operation;  // By order.
  std::vector<double> ready;                 // By order: its release, or its last operation's end.
  std::vector<double> free, busy;            // By machine: its last end, and its work so far.
  std::vector<std::int32_t> family;          // By machine.
  Plan plan;
  int placed = 0, arrived = 0;

  Floor(const Shop& whole, bool is_online)
      : shop(whole),
        online(is_online),
        next_operation(shop.first_operation.begin(), shop.first_operation.end() - 1),
        ready(shop.release),
        free(shop.ready),
        busy(shop.machines()),
        family(shop.initial_family),
        plan(shop.operations()),
        by_release_(shop.orders()) {
    std::iota(by_release_.begin(), by_release_.end(), 0);
    std::stable_sort(by_release_.begin(), by_release_.end(),
                     [&](int a, int b) { return shop.release[a] < shop.release[b]; });
  }

  bool done() const { return placed == shop.operations(); }
  int operations_left(int order) const {
    return shop.first_operation[order + 1] - next_operation[order];
  }

  bool more_arrivals() const { return arrived < shop.orders(); }
  double next_arrival() const {
    return more_arrivals() ? shop.release[by_release_[arrived]] : kNever;
  }
  int take_arrival() { return by_release_[arrived++]; }
  std::span<const std::int32_t> arrived_orders() const {
    return {by_release_.data(), static_cast<std::size_t>(arrived)};
  }

  // The first moment from `time` on at which a machine is free and open.
  double opens(int machine, double time) const {
    time = std::max(time, free[machine]);
    return shop.calendars.empty() ? time : shop.calendars[machine].run(time, 0).start;
  }

  // The first moment at which some machine can attend to an order.
  double available(int order) const {
    const int op = next_operation[order];
    const double from = std::max(now, ready[order]);
    double earliest = kNever;
    for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
      earliest = std::min(earliest, opens(shop.option_machine[at], from));
    }
    return earliest;
  }

  // When an order's next operation would run. Online, not even its changeover lies in the past.
  Span time(int order, int option) const {
    const int machine = shop.option_machine[option];
    return shop.time(machine, online ? std::max(free[machine], now) : free[machine],
                     family[machine], shop.family[next_operation[order]], ready[order],
                     shop.option_duration[option]);
  }

  Span place(int order, int option) {
    const Span span = time(order, option);
    const int op = next_operation[order]++, machine = shop.option_machine[option];
    plan.machine[op] = machine;
    plan.start[op] = span.start;
    plan.end[op] = ready[order] = free[machine] = span.end;
    family[machine] = shop.family[op];
    busy[machine] += shop.option_duration[option];
    ++placed;
    return span;
  }

  // The option of an order's next operation that has the least `key`; the first one of a tie.
  template <class Key>
  int best_option(int order, Key key) const {
    const int op = next_operation[order];
    int best = shop.first_option[op];
    auto least = key(best);
    for (int at = best + 1; at < shop.first_option[op + 1]; ++at) {
      if (const auto value = key(at); value < least) least = value, best = at;
    }
    return best;
  }

 private:
  std::vector<std::int32_t> by_release_;
};

inline double shortest_duration(const Shop& shop, int op) {
  const double* durations = shop.option_duration.data();
  return *std::min_element(durations + shop.first_option[op],
                           durations + shop.first_option[op + 1]);
}

inline double mean_duration(const Shop& shop, int op) {
  const double* durations = shop.option_duration.data();
  const int first = shop.first_option[op], last = shop.first_option[op + 1];
  return std::accumulate(durations + first, durations + last, 0.0) / (last - first);
}

// For each operation of an order, stores its mean duration plus all later ones. Returns the whole.
inline double sum_work(const Shop& shop, int order, std::vector<double>& work_from) {
  double work = 0;
  for (int op = shop.first_operation[order + 1]; op-- > shop.first_operation[order];) {
    work_from[op] = work += mean_duration(shop, op);
  }
  return work;
}

}  // namespace forestep::jobshop
