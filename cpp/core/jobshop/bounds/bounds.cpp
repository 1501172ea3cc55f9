#include "core/jobshop/bounds/bounds.hpp"

#include <cmath>
#include <numeric>

#include "core/jobshop/dispatch/floor.hpp"

namespace forestep::jobshop {
namespace {

// When each operation ends at the soonest, with the shop to itself and no changeovers.
std::vector<double> soonest_ends(const Shop& shop, std::vector<double>& first_starts) {
  std::vector<double> ends(shop.operations(), kNever);
  first_starts.assign(shop.machines(), kNever);
  for (int op = 0; op < shop.operations(); ++op) {
    const double arrival = shop.is_first(op) ? shop.release[shop.order_of[op]] : ends[op - 1];
    for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
      const int machine = shop.option_machine[at];
      const Span span =
          shop.time(machine, shop.ready[machine], -1, 0, arrival, shop.option_duration[at]);
      ends[op] = std::min(ends[op], span.end);
      first_starts[machine] = std::min(first_starts[machine], span.start);
    }
  }
  return ends;
}

// A machine's load and its unavoidable idle time fit into the makespan, and so does any weighted
// mean of them. That mean is least when every operation takes its cheapest option at those weights.
// The weights climb towards the best such bound, growing on the machines that the choice overloads.
double load_bound(const Shop& shop, const std::vector<double>& idle, std::vector<double>& prices) {
  const int machines = shop.machines();
  const auto rounds = std::clamp<std::size_t>(1'500'000 / shop.option_machine.size(), 8, 400);
  std::vector<double> weights(machines, 1), load;
  double best = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    load = idle;
    for (int op = 0; op < shop.operations(); ++op) {
      int cheapest = 0;
      double least = kNever;
      for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
        const double cost = weights[shop.option_machine[at]] * shop.option_duration[at];
        cheapest = cost < least ? at : cheapest;
        least = std::min(least, cost);
      }
      load[shop.option_machine[cheapest]] += shop.option_duration[cheapest];
    }
    const double bound =
        std::inner_product(load.begin(), load.end(), weights.begin(), 0.0) / machines;
    if (bound > best) best = bound, prices = weights;
    if (bound <= 0) break;
    const double left = 1 - static_cast<double>(round) / static_cast<double>(rounds);
    const double rate = 0.005 + 0.6 * left * left * left;
    for (int machine = 0; machine < machines; ++machine) {
      weights[machine] *= 1 + rate * std::min(load[machine] / bound - 1, 1.0);
    }
    const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / machines;
    for (double& weight : weights) weight = std::max(weight / mean, 1e-100);
  }
  return best;
}

}  // namespace

std::vector<double> shortest_durations(const Shop& shop) {
  std::vector<double> shortest(shop.operations());
  for (int op = 0; op < shop.operations(); ++op) shortest[op] = shortest_duration(shop, op);
  return shortest;
}

double time_step(const Shop& shop) {
  constexpr double kFinest = 6000;  // Covers thousandths, and minutes in hours.
  std::int64_t step = 0;
  for (const auto* times : {&shop.option_duration, &shop.release, &shop.ready, &shop.changeovers}) {
    for (const double time : *times) {
      const double scaled = time * kFinest;
      const auto whole = static_cast<std::int64_t>(scaled + 0.5);
      if (std::abs(scaled - static_cast<double>(whole)) > 1e-7) return 0;
      if (step == 0 || whole % step != 0) step = std::gcd(step, whole);
    }
  }
  return static_cast<double>(step) / kFinest;
}

Bounds lower_bounds(const Shop& shop) {
  std::vector<double> idle;
  const std::vector<double> ends = soonest_ends(shop, idle), shortest = shortest_durations(shop);
  const double longest_order = shop.makespan(ends);

  // Beside the least work that follows on each machine, the load of what can run nowhere else.
  std::vector<double> after(shop.machines(), kNever), fixed_load(shop.machines(), 0);
  std::vector<double> fixed_before = after, fixed_after = after;
  double rest = 0;
  for (int op = shop.operations() - 1; op >= 0; --op) {
    rest = shop.is_last(op) ? 0 : rest + shortest[op + 1];
    for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
      after[shop.option_machine[at]] = std::min(after[shop.option_machine[at]], rest);
    }
    if (shop.first_option[op + 1] - shop.first_option[op] > 1) continue;
    const int machine = shop.option_machine[shop.first_option[op]];
    const double arrival = shop.is_first(op) ? shop.release[shop.order_of[op]] : ends[op - 1];
    fixed_load[machine] += shortest[op];
    fixed_before[machine] = std::min(fixed_before[machine], arrival);
    fixed_after[machine] = std::min(fixed_after[machine], rest);
  }
  double makespan = longest_order;
  for (int machine = 0; machine < shop.machines(); ++machine) {
    // A machine may stay unused, and then only the makespan itself limits its idle time.
    idle[machine] = std::min(idle[machine] + after[machine], longest_order);
    if (fixed_after[machine] == kNever) continue;
    const Span span =
        shop.time(machine, shop.ready[machine], -1, 0, fixed_before[machine], fixed_load[machine]);
    makespan = std::max(makespan, span.end + fixed_after[machine]);
  }
  Bounds bounds{0, std::vector<double>(shop.machines(), 1)};
  makespan = std::max(makespan, load_bound(shop, idle, bounds.prices));
  if (const double step = shop.calendars.empty() ? time_step(shop) : 0; step > 0) {
    makespan = std::ceil(makespan / step * (1 - 1e-12) - 1e-6) * step;
  }
  bounds.value = shop.objective == Objective::makespan ? makespan : shop.tardiness(ends);
  return bounds;
}

}  // namespace forestep::jobshop
