#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <tuple>
#include <vector>

#include "core/error.hpp"
#include "core/jobshop/decoding/decoder.hpp"
#include "core/jobshop/dispatch/routes.hpp"
#include "core/jobshop/frontier.hpp"

namespace forestep::jobshop {

// What a plan costs, or is bound to cost.
struct Costs {
  double makespan = 0, tardiness = 0, rush_waiting = 0;
};

// A plan that grows one operation at a time, and the orders that are yet to arrive. Dispatchers
// learn of work only from `startable`, and never see outside work, which plans itself.
class Floor : public Frontier {
 public:
  const std::shared_ptr<const Routes> routes;
  const bool online;
  double now = 0;
  std::vector<std::int32_t> next_operation;  // By route.
  std::vector<double> busy;                  // By machine: its work so far.
  // By order, as a dispatcher should see them: a deadline is a due time of great weight, and an
  // order is as urgent as the known orders that need it.
  std::vector<double> due, deadline, weight;
  std::vector<int> startable;  // Routes that nothing holds back any more. A dispatcher empties it.
  Costs settled;
  int placed = 0, arrived = 0;

  Floor(const Shop& whole, bool is_online)
      : Frontier(whole),
        routes(std::make_shared<Routes>(shop)),
        online(is_online),
        next_operation(routes->first_operation.begin(), routes->first_operation.end() - 1),
        busy(shop.machines()),
        due(shop.due),
        deadline(shop.deadline),
        weight(shop.weight),
        by_release_(shop.orders()),
        has_arrived_(shop.orders()),
        unplaced_(shop.orders()) {
    if (online && shop.has_pins) {
      fail("An online plan cannot keep pinned starts, as it knows no order before its release. ",
           "Leave out --online, or the pins.");
    }
    std::iota(by_release_.begin(), by_release_.end(), 0);
    std::stable_sort(by_release_.begin(), by_release_.end(),
                     [&](int a, int b) { return shop.release[a] < shop.release[b]; });
    for (int order = 0; order < shop.orders(); ++order) {
      unplaced_[order] = shop.first_operation[order + 1] - shop.first_operation[order];
      if (deadline[order] == kNever) continue;
      due[order] = std::min(due[order], deadline[order]);
      weight[order] = kDeadlineWeight * std::max(weight[order], 1.0);
    }
    if (online || shop.needs.empty()) return;
    for (auto op = shop.topological.rbegin(); op != shop.topological.rend(); ++op) {
      if (shop.is_first(*op)) hurry_needed(shop.order_of[*op]);
    }
  }

  bool done() const { return placed == shop.operations(); }
  int order_of(int route) const { return routes->order[route]; }
  int operations_left(int route) const {
    return routes->first_operation[route + 1] - next_operation[route];
  }
  // Whether a route's next operation may be planned.
  bool is_open(int route) const {
    return has_arrived_[order_of(route)] && operations_left(route) &&
           can_place(next_operation[route]);
  }
  // When a route's next operation has all that it waits for, but a machine and a worker.
  double ready(int route) const { return arrival[next_operation[route]]; }

  bool more_arrivals() const { return arrived < shop.orders(); }
  double next_arrival() const {
    return more_arrivals() ? shop.release[by_release_[arrived]] : kNever;
  }
  int take_arrival() {
    const int order = by_release_[arrived++];
    has_arrived_[order] = true;
    if (online) hurry_needed(order);
    for (int route = routes->first_route[order]; route < routes->first_route[order + 1]; ++route) {
      if (is_open(route)) unblocked_.push_back(route);
    }
    hand_over();
    return order;
  }

  // The first moment at which some machine can attend to a route, or `earliest` if that is sooner.
  double available(int route, double earliest) const {
    const int op = next_operation[route];
    const double from = std::max(now, arrival[op]);
    for (int at = shop.first_option[op]; from < earliest && at < shop.first_option[op + 1]; ++at) {
      if (free[shop.option_machine[at]] < earliest) earliest = std::min(earliest, opens(at, from));
    }
    return earliest;
  }

  // When a route's next operation would run. Online, not even its changeover lies in the past.
  Span time_next(int route, int option) const {
    return time(next_operation[route], option, online ? now : 0);
  }

  Span place_next(int route, int option) {
    const Span span = book(route, option, online ? now : 0);
    hand_over();
    return span;
  }

  // The option of a route's next operation that has the least `key`; the first one of a tie.
  template <class Key>
  int best_option(int route, Key key) const {
    const int op = next_operation[route];
    int best = shop.first_option[op];
    auto least = key(best);
    for (int at = best + 1; at < shop.first_option[op + 1]; ++at) {
      if (const auto value = key(at); value < least) least = value, best = at;
    }
    return best;
  }

  Plan finished_plan() const {
    if (!done()) fail("The plan is not complete yet.");
    return shop.has_pins ? honour_pins(shop, plan) : plan;
  }

 private:
  static constexpr double kDeadlineWeight = 20;

  Span book(int route, int option, double not_before) {
    const int op = next_operation[route]++, order = order_of(route);
    const Span span = place(op, option, not_before);
    busy[shop.option_machine[option]] += shop.option_duration[option];
    ++placed;
    settled.makespan = std::max(settled.makespan, span.end);
    if (shop.rush[order]) settled.rush_waiting += span.start - arrival[op];
    if (!--unplaced_[order]) {
      settled.tardiness += shop.tardiness(order, shop.order_end(order, plan.end));
    }
    if (operations_left(route)) return span;
    for (const int next : shop.successors(op)) {
      if (is_open(routes->route_of[next])) unblocked_.push_back(routes->route_of[next]);
    }
    return span;
  }

  void hand_over() {
    for (std::size_t at = 0; at < unblocked_.size(); ++at) {
      if (const int route = unblocked_[at]; routes->outside[route]) {
        book(route, shop.first_option[next_operation[route]], 0);
      } else {
        startable.push_back(route);
      }
    }
    unblocked_.clear();
  }

  // Passes an order's urgency on to the orders that it needs, and to theirs.
  void hurry_needed(int first) {
    if (shop.needed(first).empty()) return;
    for (std::vector<int> changed{first}; !changed.empty();) {
      const int order = changed.back();
      changed.pop_back();
      for (const int needed : shop.needed(order)) {
        const std::tuple before(due[needed], deadline[needed], weight[needed]);
        due[needed] = std::min(due[needed], due[order] - routes->length[order]);
        deadline[needed] = std::min(deadline[needed], deadline[order] - routes->length[order]);
        weight[needed] = std::max(weight[needed], weight[order]);
        if (unplaced_[needed] &&
            before != std::tie(due[needed], deadline[needed], weight[needed])) {
          changed.push_back(needed);
        }
      }
    }
  }

  std::vector<std::int32_t> by_release_;
  std::vector<std::uint8_t> has_arrived_;  // By order.
  std::vector<std::int32_t> unplaced_;     // By order: its operations that are left.
  std::vector<int> unblocked_;
};

}  // namespace forestep::jobshop
