#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

inline double mean_duration(const Shop& shop, int op) {
  const double* durations = shop.option_duration.data();
  const int first = shop.first_option[op], last = shop.first_option[op + 1];
  return std::accumulate(durations + first, durations + last, 0.0) / (last - first);
}

// A route is a run of an order's operations, each of which directly follows the one before. A plain
// order is one route. A fork, an assembly, a wait or outside work begins another, so a dispatcher
// can treat every route as a plain order, and work on the branches of an order side by side.
struct Routes {
  std::vector<std::int32_t> first_operation;  // By route, and one past the last.
  std::vector<std::int32_t> first_route;      // By order, and one past the last.
  std::vector<std::int32_t> order;            // By route.
  std::vector<std::int32_t> route_of;         // By operation.
  std::vector<std::uint8_t> outside;          // By route: one operation that needs no machine.
  std::vector<double> time_after;  // By route: the longest path from its end to its order's end.
  std::vector<double> work_from;   // By operation: that path from its own start.
  std::vector<double> length;      // By order: its longest path. All are at mean durations.

  explicit Routes(const Shop& shop)
      : route_of(shop.operations()), work_from(shop.operations()), length(shop.orders()) {
    for (int op = 0; op < shop.operations(); ++op) {
      const bool leaves = shop.is_outside(op);
      if (shop.is_first(op)) first_route.push_back(count());
      if (shop.is_first(op) || leaves || outside.back() || !directly_follows(shop, op)) {
        first_operation.push_back(op);
        order.push_back(shop.order_of[op]);
        outside.push_back(leaves);
      }
      route_of[op] = count() - 1;
    }
    first_operation.push_back(shop.operations());
    first_route.push_back(count());

    time_after.resize(count());
    for (int op = shop.operations(); op-- > 0;) {
      double later = 0;
      for (const int next : shop.successors(op)) {
        if (shop.order_of[next] != shop.order_of[op]) continue;
        later = std::max(later, shop.wait[op] + work_from[next]);
      }
      if (op + 1 == first_operation[route_of[op] + 1]) time_after[route_of[op]] = later;
      work_from[op] = later + mean_duration(shop, op);
      length[shop.order_of[op]] = std::max(length[shop.order_of[op]], work_from[op]);
    }
  }

  int count() const { return static_cast<int>(order.size()); }
  int operations(int route) const { return first_operation[route + 1] - first_operation[route]; }

 private:
  static bool directly_follows(const Shop& shop, int op) {
    const auto before = shop.predecessors(op);
    return before.size() == 1 && before[0] == op - 1 && shop.successors(op - 1).size() == 1 &&
           shop.wait[op - 1] == 0;
  }
};

}  // namespace forestep::jobshop
