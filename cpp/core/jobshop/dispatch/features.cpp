// What an agent sees of a candidate. No feature depends on the shop's size or its unit of time.

#include <bit>
#include <cmath>
#include <utility>

#include "core/dispatch.hpp"
#include "core/jobshop/dispatch/simulator.hpp"

namespace forestep::jobshop {
namespace {

constexpr int kRouteSteps = 10;  // How many of a route's later operations are looked at.
constexpr int kShopFeatures = 9;
constexpr double kFar = 1e6;

// Within 0.01 of log2, and the same on every platform.
float rough_log2(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(std::clamp(value, 1e-6, 1e6));
  const float fraction = static_cast<float>(static_cast<int>(bits >> 29 & 0x7fffff)) * 0x1p-23f;
  return static_cast<float>(static_cast<int>(bits >> 52) - 1023) +
         fraction * (1.3466f - 0.3466f * fraction);
}

// Keeps small values, and bends large ones to within -4 and 4.
FORESTEP_KERNEL void squash(Lanes* features) {
  for (int row = 0; row < kFeatures; ++row) {
    for (float& value : features[row].values) {
      const float low = value < 1e6f ? value : 1e6f;
      const float bounded = low > -1e6f ? low : -1e6f;
      value = bounded / (1 + 0.25f * std::fabs(bounded));
    }
  }
}

}  // namespace

// clang-format off
const std::array<std::string_view, kFeatures> kFeatureNames{
    // The operation on this machine.
    "rank", "wait", "duration", "log_duration", "excess_duration", "excess_end", "end_regret",
    "changeover", "pause", "share", "excess_cost", "relative_cost", "cost_regret", "inflexibility",
    // The machine, and the best other operation for it.
    "machine_idle", "machine_price", "machine_slack", "machine_slack_share", "machine_queue",
    "machine_pressure", "rival_lead", "rival_delay", "delay_by_rival", "rival_urgency",
    "rival_slack", "rival_harm",
    // The order's later operations.
    "next_wait", "next_queue", "next_price", "next_duration", "route_price", "route_mean_price",
    "route_queue", "route_feed", "route_tail", "route_inflexibility", "queued_slack",
    // The order.
    "position", "steps_left", "last_step", "work_left", "work_behind", "order_slack",
    "order_slack_share", "urgency", "log_weight", "rush", "slack", "slack_over_work",
    "log_work", "log_slack",
    // The shop.
    "progress", "horizon", "order_bound", "balance", "utilisation", "crowding", "rush_share",
    "late_share", "online",
    // What a delay costs this order and the others. Format-1 models read none of these.
    "log_delay_cost", "others_delay_cost", "cost_to_others", "log_cost_rate", "cost_of_excess",
    "cost_of_regret", "log_bottleneck_index", "next_delay_cost", "worker_idle", "cost_to_rival",
    "cost_balance", "rival_start", "rival_tail"};
// clang-format on

// From 0 to about 1.5: the work left for the makespan, or a bounded apparent tardiness cost.
float Simulator::urgency(int route, double start, double duration, double tail) const {
  if (for_makespan_) {
    return static_cast<float>(1.5 * (tail + 0.5 * duration) / (summary_.longest_work + unit_));
  }
  const double slack =
      std::clamp((due(route) - start - duration - 1.3 * tail) * per_unit_, 0.0, kFar);
  const double ratio =
      weight(route) * unit_ / (summary_.weight * (duration + 0.1 * tail + 0.1 * unit_));
  const double index = rough_log2(ratio) - 2 * rough_log2(1 + 0.5 * slack);
  return static_cast<float>(0.6 + 0.6 * index / (3 + std::abs(index)));
}

// Relative to the mean weight. For the makespan it is the urgency.
double Simulator::delay_cost(int route, double start) const {
  const double work = work_left(route);
  if (for_makespan_) return 1.5 * work / (summary_.longest_work + unit_);
  const double slack =
      std::clamp((due(route) - start - 1.5 * work) / (0.5 * work + unit_), -1e3, 1e3);
  return weight(route) / summary_.weight * (0.5 - 0.5 * slack / std::sqrt(1 + slack * slack));
}

// How much later `second` ends, on this machine or its next best, if `first` goes before it.
double Simulator::delay_by(const Candidate& first, const Candidate& second) const {
  const Head& head = heads_[second.slot];
  const double escape = second.span.end > head.best_end ? head.best_end : head.second_end;
  return std::clamp(escape - second.span.end, 0.0,
                    std::max(first.span.end - second.span.start, 0.0));
}

template <class Put>
void Simulator::describe_pair(const Candidate& candidate, Put put) const {
  const auto& [slot, option, span, rank] = candidate;
  const Head& head = heads_[slot];
  const int op = head.operation, machine = shop_.option_machine[option];
  const int first = shop_.first_option[op], last = shop_.first_option[op + 1];
  const double duration = shop_.option_duration[option], cost = outlook_.cost(option);
  const double changeover = shop_.changeover(machine, floor_.family[machine], shop_.family[op]);
  double other_cost = cost + 8 * unit_;
  for (int at = first; at < last; ++at) {
    if (at != option) other_cost = std::min(other_cost, outlook_.cost(at));
  }
  put(2 * (rank - shortlist_[0].rank));
  put(2 * (span.start - floor_.now) * per_unit_);
  put(duration * per_unit_);
  put(rough_log2(duration * per_unit_ + 0.1));
  put(2 * (duration - shortest_[op]) * per_unit_);
  put(2 * (span.end - head.best_end) * per_unit_);
  put(std::clamp((head.second_end - span.end) * per_unit_, 0.0, 4.0));
  put(2 * changeover * per_unit_);
  put((span.end - span.start - duration) * per_unit_);
  put(outlook_.share[option]);
  put(4 * (cost - head.least_cost) * per_unit_);
  put(2 * (cost - head.least_cost) / (cost + 1e-3 * unit_));
  put(std::max(other_cost - cost, 0.0) * per_unit_);
  put(1.0 / (last - first));

  const Demand& demand = demands_[machine];
  const double end = bound(), own_part = outlook_.share[option] * duration;
  const double slack = end - (span.end + outlook_.pending[machine] - own_part);
  const double idle = span.start - changeover - std::max(floor_.free[machine], floor_.now);
  put(2 * std::max(idle, 0.0) * per_unit_);
  put(outlook_.price[machine]);
  put(slack * per_unit_);
  put(3 * slack / (end - floor_.now + unit_));
  put(0.5 * (demand.work - own_part) * per_unit_);
  put(0.5 * (demand.pressure - outlook_.share[option] * head.urgency));

  const Candidate& rival = demand.best[demand.best[0].slot == slot];
  if (rival.slot < 0) {
    for (const double value : {-4.0, 0.0, 0.0, 0.0, 8.0, 0.0}) put(value);
    return;
  }
  const Head& other = heads_[rival.slot];
  const double delay = std::max(span.end - rival.span.start, 0.0);
  const double lost = delay_by(candidate, rival);
  const double deadline = for_makespan_ ? end : due(open_[rival.slot]) - 0.3 * other.tail;
  put(std::max(2 * (rank - rival.rank), -4.0));
  put(delay * per_unit_);
  put(std::max(rival.span.end - span.start, 0.0) * per_unit_);
  put(2 * other.urgency);
  put(std::min((deadline - rival.span.end - lost - other.tail) * 0.5 * per_unit_, 8.0));
  put(2 * lost * per_unit_ * other.urgency);
}

template <class Put>
void Simulator::describe_route(const Candidate& candidate, Put put) const {
  const Head& head = heads_[candidate.slot];
  const int route = open_[candidate.slot], next = head.operation + 1;
  const int last = std::min(floor_.routes->first_operation[route + 1], next + kRouteSteps);
  const double end = candidate.span.end;
  const auto clears = [&](int machine) {
    return std::max(floor_.free[machine], floor_.now) + demands_[machine].work;
  };

  double next_wait = 0, next_queue = 0, next_price = 0, next_duration = 0;
  if (next < last) {
    next_wait = kNever;
    next_duration = outlook_.duration[next];
    for (int at = shop_.first_option[next]; at < shop_.first_option[next + 1]; ++at) {
      const int machine = shop_.option_machine[at];
      next_wait = std::min(next_wait, std::max(floor_.free[machine] - end, 0.0) +
                                          shop_.option_duration[at] - shortest_[next]);
      next_queue += outlook_.share[at] * (clears(machine) - end);
      next_price += outlook_.share[at] * outlook_.price[machine];
    }
  }
  put(2 * next_wait * per_unit_);
  put(next_queue * per_unit_);
  put(next_price);
  put(next_duration * per_unit_);

  double priced = 0, queued = 0, feed = 0, tail = 0, inflexibility = 0, lead = 0;
  for (int op = next; op < last; ++op) {
    const int machine = outlook_.machine[op];
    const double price = outlook_.price[machine], duration = outlook_.duration[op];
    const double queue = std::max(clears(machine) - end - lead, 0.0);
    const double sole = 1.0 / (shop_.first_option[op + 1] - shop_.first_option[op]);
    priced += price * duration;
    queued += sole * demands_[machine].work;
    feed = std::max(feed, price / (1 + (0.5 * queue + lead) * per_unit_));
    tail = tail * (1 - std::min(price, 1.0)) + (1 - price) * duration;
    inflexibility += sole;
    lead += duration;
  }
  put(0.5 * priced * per_unit_);
  put(2 * priced / (lead + 0.1 * unit_));
  put(0.3 * queued * per_unit_);
  put(3 * feed);
  put(0.5 * tail * per_unit_);
  put(0.5 * inflexibility);
  put(0.3 * (due(route) - end - head.tail - 0.5 * queued) * per_unit_);
}

template <class Put>
void Simulator::describe_order(const Candidate& candidate, Put put) const {
  const Head& head = heads_[candidate.slot];
  const int route = open_[candidate.slot], left = floor_.operations_left(route);
  const int steps = floor_.routes->operations(route);
  const double work = work_left(route), end = bound();
  const double finish = candidate.span.end + head.tail;
  const double slack = due(route) - finish;
  put(1 - static_cast<double>(left) / steps);
  put(2.0 * left / summary_.most_operations);
  put(left == 1 && floor_.routes->time_after[route] == 0);
  put(2 * head.tail / (summary_.longest_work + 0.1 * unit_));
  put(0.5 * (summary_.longest_work - work) * per_unit_);
  put(0.5 * (end - finish) * per_unit_);
  put(3 * (end - finish) / (end - floor_.now + unit_));
  put(3 * head.urgency);
  put(rough_log2(weight(route) / summary_.weight));
  put(rush(route));
  put(0.5 * slack * per_unit_);
  put(2 * std::max(slack, 0.0) / (work + 0.2 * unit_));
  put(rough_log2(work * per_unit_ + 0.1) - 1);
  put(rough_log2(1 + std::max(slack, 0.0) * per_unit_));
}

template <class Put>
void Simulator::describe_stakes(const Candidate& candidate, Put put) const {
  const auto& [slot, option, span, rank] = candidate;
  const Head& head = heads_[slot];
  const int op = head.operation, machine = shop_.option_machine[option];
  const Demand& demand = demands_[machine];
  const double own = head.delay_cost, options = shop_.first_option[op + 1] - shop_.first_option[op];
  const double others = std::max(demand.delay_cost - own / options, 0.0);
  const double held =
      std::max(span.end - std::max(floor_.free[machine], floor_.now), 0.0) * per_unit_;
  put(rough_log2(own + 0.02) + 1);
  put(others);
  put(others * held);
  put(rough_log2((own + 0.02) / (held + 0.1)) + 1);
  put(2 * own * (span.end - head.best_end) * per_unit_);
  put(2 * own * std::clamp((head.second_end - span.end) * per_unit_, 0.0, 4.0));

  // What finishing this route would cost the orders that queue at its machines.
  const int last = std::min(floor_.routes->first_operation[open_[slot] + 1], op + 1 + kRouteSteps);
  double toll = (others + 0.1) * held;
  for (int later = op + 1; later < last; ++later) {
    toll +=
        (demands_[outlook_.machine[later]].delay_cost + 0.1) * outlook_.duration[later] * per_unit_;
  }
  put(rough_log2((own + 0.02) / (toll + 0.05)) + 2);
  put(op + 1 < last ? demands_[outlook_.machine[op + 1]].delay_cost : 0);
  const double worker_idle = span.start - std::max(floor_.worker_is_free(option), floor_.now);
  put(shop_.option_worker[option] < 0 ? 0 : 2 * worker_idle * per_unit_);

  const Candidate& rival = demand.best[demand.best[0].slot == slot];
  if (rival.slot < 0) {
    for (int feature = 0; feature < 4; ++feature) put(0);
    return;
  }
  const double harm = heads_[rival.slot].delay_cost * delay_by(candidate, rival);
  put(2 * harm * per_unit_);
  put(2 * (own * delay_by(rival, candidate) - harm) * per_unit_);
  put(2 * (rival.span.start - span.start) * per_unit_);
  put(0.5 * (heads_[rival.slot].tail - head.tail) * per_unit_);
}

template <class Put>
void Simulator::describe_shop(Put put) const {
  const double horizon = bound() - floor_.now + unit_, open = static_cast<double>(open_.size());
  put(static_cast<double>(floor_.placed) / known_operations_);
  put(0.5 * rough_log2(horizon * per_unit_) - 1);
  put(2 * (summary_.order_bound - floor_.now + unit_) / horizon);
  put(2 * outlook_.mean_load / horizon);
  put(planned_work_ / (shop_.machines() * (floor_.settled.makespan + unit_)));
  put(rough_log2(open / shop_.machines()));
  put(3.0 * known_rush_ / known_orders_);
  put(2 * summary_.late / open);
  put(floor_.online);
}

void Simulator::describe(std::size_t first, Lanes* features) const {
  const int count = static_cast<int>(std::min<std::size_t>(kLanes, shortlist_.size() - first));
  const auto narrow = [](double value) { return static_cast<float>(value); };
  Lanes* shop_rows = nullptr;
  for (int lane = 0; lane < count; ++lane) {
    Lanes* row = features;
    const auto put = [&](double value) { (*row++)[lane] = narrow(value); };
    const Candidate& candidate = shortlist_[first + lane];
    describe_pair(candidate, put);
    describe_route(candidate, put);
    describe_order(candidate, put);
    shop_rows = std::exchange(row, row + kShopFeatures);
    describe_stakes(candidate, put);
  }
  describe_shop([&](double value) { std::fill_n((shop_rows++)->values, kLanes, narrow(value)); });
  for (int at = 0; count < kLanes && at < kFeatures; ++at) {
    std::fill(features[at].values + count, features[at].values + kLanes, features[at][0]);
  }
  squash(features);
}

}  // namespace forestep::jobshop
