#include "core/jobshop/bounds/bounds.hpp"

#include <cmath>
#include <numeric>
#include <queue>

namespace forestep::jobshop {
namespace {

// An operation that only one machine, or only one worker, can do.
struct Duty {
  double head, work, tail;
};

// Jackson's bound: the best that one resource could do if it might interrupt its work. It always
// works on the duty with the longest tail.
double interrupted_makespan(std::vector<Duty>& duties) {
  std::ranges::sort(duties, {}, &Duty::head);
  std::priority_queue<std::pair<double, double>> open;  // Tail, and work left.
  double now = 0, makespan = 0;
  for (auto next = duties.begin(); next != duties.end() || !open.empty();) {
    if (open.empty()) now = std::max(now, next->head);
    for (; next != duties.end() && next->head <= now; ++next) open.emplace(next->tail, next->work);
    const auto [tail, work] = open.top();
    open.pop();
    if (next != duties.end() && next->head < now + work) {
      open.emplace(tail, now + work - next->head);
      now = next->head;
    } else {
      makespan = std::max(makespan, (now += work) + tail);
    }
  }
  return makespan;
}

// A resource's load and its unavoidable idle time fit into the makespan, and so does any weighted
// mean of them. That mean is least when every operation takes its cheapest option at those weights.
// The weights climb towards the best such bound, growing where that choice overloads.
double load_bound(const Shop& shop, const std::vector<double>& idle, std::vector<double>& prices) {
  const auto count = static_cast<double>(idle.size());
  const auto rounds = std::clamp<std::size_t>(1'500'000 / shop.option_machine.size(), 8, 400);
  std::vector<double> weights(idle.size(), 1), load;
  double best = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    load = idle;
    for (int op = 0; op < shop.operations(); ++op) {
      int cheapest = 0;
      double least = kNever;
      for (int at = shop.first_option[op]; at < shop.first_option[op + 1]; ++at) {
        const int worker = shop.option_worker[at];
        const double cost = (weights[shop.option_machine[at]] +
                             (worker < 0 ? 0 : weights[shop.machines() + worker])) *
                            shop.option_duration[at];
        cheapest = cost < least ? at : cheapest;
        least = std::min(least, cost);
      }
      each_resource(shop, cheapest,
                    [&](int resource) { load[resource] += shop.option_duration[cheapest]; });
    }
    const double bound = std::inner_product(load.begin(), load.end(), weights.begin(), 0.0) / count;
    if (bound > best) best = bound, prices = weights;
    if (bound <= 0 || !shop.is_flexible()) break;
    const double left = 1 - static_cast<double>(round) / static_cast<double>(rounds);
    const double rate = 0.005 + 0.6 * left * left * left;
    for (std::size_t at = 0; at < weights.size(); ++at)
      weights[at] *= 1 + rate * std::min(load[at] / bound - 1, 1.0);
    const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / count;
    for (double& weight : weights) weight = std::max(weight / mean, 1e-100);
  }
  return best;
}

double makespan_bound(const Shop& shop, const Plan& soonest, std::vector<double>& prices) {
  const std::vector<double> tails = least_tails(shop);
  const int resources = shop.machines() + shop.workers();
  std::vector<double> first_start(resources, kNever), least_tail(resources, kNever);
  std::vector<std::vector<Duty>> duties(resources);
  std::vector<int> uses(resources);
  for (int op = 0; op < shop.operations(); ++op) {
    const int first = shop.first_option[op], last = shop.first_option[op + 1];
    for (int at = first; at < last; ++at) {
      const double start = std::max(soonest.start[op], shop.ready[shop.option_machine[at]]);
      each_resource(shop, at, [&](int resource) {
        first_start[resource] = std::min(first_start[resource], start);
        least_tail[resource] = std::min(least_tail[resource], tails[op]);
        if (++uses[resource] == last - first)
          duties[resource].push_back({soonest.start[op], shop.shortest_duration(op), tails[op]});
      });
    }
    for (int at = first; at < last; ++at)
      each_resource(shop, at, [&](int resource) { uses[resource] = 0; });
  }

  const double longest_order = shop.makespan(soonest.end);
  double makespan = longest_order;
  std::vector<double> idle(resources);
  for (int resource = 0; resource < resources; ++resource) {
    // A resource may stay unused, and then only the makespan itself limits its idle time.
    idle[resource] = std::min(first_start[resource] + least_tail[resource], longest_order);
    makespan = std::max(makespan, interrupted_makespan(duties[resource]));
    if (resource >= shop.machines() || shop.calendars.empty() || duties[resource].empty()) continue;
    double work = 0;
    for (const Duty& duty : duties[resource]) work += duty.work;
    makespan = std::max(makespan, shop.calendars[resource].run(first_start[resource], work).end +
                                      least_tail[resource]);
  }
  // What is closed before a known bound is idle time too, so each bound may give a higher one.
  prices.assign(resources, 1);
  const double open_bound = load_bound(shop, idle, prices);
  makespan = std::max(makespan, open_bound);
  for (int round = 0; round < 20 && !shop.calendars.empty(); ++round) {
    double closed = 0;
    for (int machine = 0; machine < shop.machines(); ++machine) {
      const Span span{first_start[machine], makespan - least_tail[machine]};
      if (span.start < span.end)
        closed += prices[machine] * (span.end - span.start - shop.open_time(machine, span));
    }
    makespan = std::max(makespan, open_bound + closed / resources);
  }
  prices.resize(shop.machines());
  const double mean = std::accumulate(prices.begin(), prices.end(), 0.0) / shop.machines();
  for (double& price : prices) price /= mean;
  const double step = shop.calendars.empty() ? time_step(shop) : 0;
  return step > 0 ? std::ceil(makespan / step * (1 - 1e-12) - 1e-6) * step : makespan;
}

}  // namespace

double mean_shortest_duration(const Shop& shop) {
  double total = 0, count = 0;
  for (int op = 0; op < shop.operations(); ++op) {
    if (!shop.is_outside(op)) total += shop.shortest_duration(op), ++count;
  }
  return total > 1e-9 * count ? total / count : 1;
}

std::vector<double> least_tails(const Shop& shop, bool own_order) {
  std::vector<double> tails(shop.operations());
  for (auto op = shop.topological.rbegin(); op != shop.topological.rend(); ++op) {
    for (const int next : shop.successors(*op)) {
      if (own_order && shop.order_of[next] != shop.order_of[*op]) continue;
      tails[*op] =
          std::max(tails[*op], shop.wait[*op] + shop.shortest_duration(next) + tails[next]);
    }
  }
  return tails;
}

double time_step(const Shop& shop) {
  constexpr double kFinest = 6000;  // Covers thousandths, and minutes in hours.
  std::int64_t step = 0;
  for (const auto* times : {&shop.option_duration, &shop.earliest, &shop.wait, &shop.ready,
                            &shop.worker_ready, &shop.changeovers}) {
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
  const Plan soonest = soonest_times(shop);
  Bounds bounds{timing_goals(shop, soonest), {}};
  bounds.least.makespan = makespan_bound(shop, soonest, bounds.prices);
  if (shop.objective == Objective::makespan) bounds.least.value = bounds.least.makespan;
  return bounds;
}

}  // namespace forestep::jobshop
