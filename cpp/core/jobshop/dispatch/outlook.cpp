#include "core/jobshop/dispatch/outlook.hpp"

#include <utility>

namespace forestep::jobshop {
namespace {

constexpr int kVisitsPerStep = 12, kVisitsPerNewOperation = 6, kVisitsPerPricing = 64;

}  // namespace

// Only the most loaded machines bear on the makespan, but every queue makes orders late.
Outlook::Outlook(const Floor& floor)
    : share(floor.shop.option_machine.size()),
      duration(floor.shop.operations()),
      machine(floor.shop.operations()),
      work(floor.routes->count()),
      pending(floor.shop.machines()),
      price(floor.shop.machines(), 1),
      shop_(floor.shop),
      squarings_(floor.shop.objective == Objective::makespan ? 4 : 2) {}

void Outlook::add(const Routes& routes, int route) {
  for (int op = routes.first_operation[route]; op < routes.first_operation[route + 1]; ++op) {
    const auto key = [&](int at) { return std::pair(cost(at), pending[shop_.option_machine[at]]); };
    int best = shop_.first_option[op];
    for (int at = best + 1; at < shop_.first_option[op + 1]; ++at) {
      if (key(at) < key(best)) best = at;
    }
    share[best] = 1;
    machine[op] = shop_.option_machine[best];
    duration[op] = shop_.option_duration[best];
    work[route] += duration[op];
    pending[machine[op]] += duration[op];
    visits_owed_ += kVisitsPerNewOperation;
  }
}

void Outlook::remove(const Routes& routes, int op) {
  for (int at = shop_.first_option[op]; at < shop_.first_option[op + 1]; ++at) {
    double& left = pending[shop_.option_machine[at]];
    left = std::max(left - share[at] * shop_.option_duration[at], 0.0);
  }
  const int route = routes.route_of[op];
  double& left = work[route];
  left = op + 1 == routes.first_operation[route + 1] ? 0 : std::max(left - duration[op], 0.0);
}

void Outlook::refresh(const Floor& floor, std::span<const int> routes, double unit, bool thorough) {
  offset_ = 3 * unit;
  const long visits = kVisitsPerStep + std::exchange(visits_owed_, 0);
  const int between_pricings = std::max(kVisitsPerPricing, shop_.machines() / 4);
  for (long visit = 0; visit < visits; ++visit) {
    if (thorough && visit % between_pricings == 0) reprice(floor);
    if (cursor_route_ >= routes.size() ||
        ++cursor_step_ >= floor.operations_left(routes[cursor_route_])) {
      cursor_route_ = cursor_route_ + 1 < routes.size() ? cursor_route_ + 1 : 0;
      cursor_step_ = 0;
    }
    const int op = floor.next_operation[routes[cursor_route_]] + cursor_step_;
    if (shop_.first_option[op + 1] - shop_.first_option[op] > 1)
      settle(floor, routes[cursor_route_], op);
  }
  if (thorough) reprice(floor);
}

double Outlook::steep(double time) const {
  double power = std::min((time + offset_) * per_scale_, 2.0);
  for (int round = 0; round < squarings_; ++round) power *= power;
  return power;
}

void Outlook::reprice(const Floor& floor) {
  const int machines = shop_.machines();
  longest_load = mean_load = 0;
  for (int at = 0; at < machines; ++at) {
    price[at] = load(floor, at);
    longest_load = std::max(longest_load, price[at]);
    mean_load += price[at];
  }
  mean_load /= machines;
  per_scale_ = 1 / (longest_load + offset_);
  for (double& value : price) value = steep(value);
}

// One Newton step that moves a share from the dearest option in use to the cheapest.
void Outlook::settle(const Floor& floor, int route, int op) {
  const int first = shop_.first_option[op], last = shop_.first_option[op + 1];
  const double own_price = steep(std::max(floor.ready(route) - floor.now, 0.0) + work[route]);
  int from = first, to = first;
  double dearest = -1, cheapest = kNever;
  for (int at = first; at < last; ++at) {
    const double value = cost(at) + own_price * shop_.option_duration[at];
    if (value < cheapest) cheapest = value, to = at;
    if (share[at] > 0 && value > dearest) dearest = value, from = at;
  }
  if (dearest <= cheapest) return;

  const int source = shop_.option_machine[from], target = shop_.option_machine[to];
  const double saved = shop_.option_duration[from], added = shop_.option_duration[to];
  const double curvature = (saved * saved * (price[source] + kBasePrice) +
                            added * added * (price[target] + kBasePrice)) *
                           per_scale_ * (1 << squarings_);
  const double moved = std::min(share[from], (dearest - cheapest) / curvature);
  share[from] -= moved;
  share[to] += moved;
  pending[source] = std::max(pending[source] - moved * saved, 0.0);
  pending[target] += moved * added;
  price[source] = steep(load(floor, source));
  price[target] = steep(load(floor, target));
  duration[op] += moved * (added - saved);
  work[route] += moved * (added - saved);
  machine[op] =
      shop_.option_machine[std::max_element(&share[first], &share[last - 1] + 1) - share.data()];
}

}  // namespace forestep::jobshop
