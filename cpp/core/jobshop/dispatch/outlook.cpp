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
      work(floor.shop.orders()),
      pending(floor.shop.machines()),
      price(floor.shop.machines(), 1),
      floor_(floor),
      squarings_(floor.shop.objective == Objective::makespan ? 4 : 2) {}

void Outlook::add(int order) {
  const Shop& shop = floor_.shop;
  for (int op = shop.first_operation[order]; op < shop.first_operation[order + 1]; ++op) {
    const auto key = [&](int at) { return std::pair(cost(at), pending[shop.option_machine[at]]); };
    int best = shop.first_option[op];
    for (int at = best + 1; at < shop.first_option[op + 1]; ++at) {
      if (key(at) < key(best)) best = at;
    }
    share[best] = 1;
    machine[op] = shop.option_machine[best];
    duration[op] = shop.option_duration[best];
    work[order] += duration[op];
    pending[machine[op]] += duration[op];
    visits_owed_ += kVisitsPerNewOperation;
  }
}

void Outlook::remove(int op) {
  const Shop& shop = floor_.shop;
  for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
    double& left = pending[shop.option_machine[at]];
    left = std::max(left - share[at] * shop.option_duration[at], 0.0);
  }
  double& left = work[shop.order_of[op]];
  left = shop.is_last(op) ? 0 : std::max(left - duration[op], 0.0);
}

void Outlook::refresh(std::span<const int> orders, double unit, bool thorough) {
  const Shop& shop = floor_.shop;
  offset_ = 3 * unit;
  const long visits = kVisitsPerStep + std::exchange(visits_owed_, 0);
  const int between_pricings = std::max(kVisitsPerPricing, shop.machines() / 4);
  for (long visit = 0; visit < visits; ++visit) {
    if (thorough && visit % between_pricings == 0) reprice();
    if (cursor_order_ >= orders.size() ||
        ++cursor_step_ >= floor_.operations_left(orders[cursor_order_])) {
      cursor_order_ = cursor_order_ + 1 < orders.size() ? cursor_order_ + 1 : 0;
      cursor_step_ = 0;
    }
    const int op = floor_.next_operation[orders[cursor_order_]] + cursor_step_;
    if (shop.first_option[op + 1] - shop.first_option[op] > 1) settle(op);
  }
  if (thorough) reprice();
}

double Outlook::steep(double time) const {
  double power = std::min((time + offset_) * per_scale_, 2.0);
  for (int round = 0; round < squarings_; ++round) power *= power;
  return power;
}

void Outlook::reprice() {
  const int machines = floor_.shop.machines();
  longest_load = mean_load = 0;
  for (int at = 0; at < machines; ++at) {
    price[at] = load(at);
    longest_load = std::max(longest_load, price[at]);
    mean_load += price[at];
  }
  mean_load /= machines;
  per_scale_ = 1 / (longest_load + offset_);
  for (double& value : price) value = steep(value);
}

// One Newton step that moves a share from the dearest option in use to the cheapest.
void Outlook::settle(int op) {
  const Shop& shop = floor_.shop;
  const int first = shop.first_option[op], last = shop.first_option[op + 1];
  const int order = shop.order_of[op];
  const double own_price = steep(std::max(floor_.ready[order] - floor_.now, 0.0) + work[order]);
  int from = first, to = first;
  double dearest = -1, cheapest = kNever;
  for (int at = first; at < last; ++at) {
    const double value = cost(at) + own_price * shop.option_duration[at];
    if (value < cheapest) cheapest = value, to = at;
    if (share[at] > 0 && value > dearest) dearest = value, from = at;
  }
  if (dearest <= cheapest) return;

  const int source = shop.option_machine[from], target = shop.option_machine[to];
  const double saved = shop.option_duration[from], added = shop.option_duration[to];
  const double curvature = (saved * saved * (price[source] + kBasePrice) +
                            added * added * (price[target] + kBasePrice)) *
                           per_scale_ * (1 << squarings_);
  const double moved = std::min(share[from], (dearest - cheapest) / curvature);
  share[from] -= moved;
  share[to] += moved;
  pending[source] = std::max(pending[source] - moved * saved, 0.0);
  pending[target] += moved * added;
  price[source] = steep(load(source));
  price[target] = steep(load(target));
  duration[op] += moved * (added - saved);
  work[order] += moved * (added - saved);
  machine[op] =
      shop.option_machine[std::max_element(&share[first], &share[last - 1] + 1) - share.data()];
}

}  // namespace forestep::jobshop
