#include "core/jobshop/dispatch/simulator.hpp"

#include <cmath>
#include <optional>
#include <random>

#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

// Bounds the cost of a step. Further orders wait in the backlog, the most pressing first.
constexpr std::size_t kMaxOpenOrders = 256;
// Offline, how many units ahead a tardiness plan looks for releases.
constexpr double kForesight = 2;

}  // namespace

Simulator::Simulator(const Shop& shop, bool online, int width)
    : shop_(shop),
      width_(width),
      for_makespan_(shop.objective == Objective::makespan),
      floor_(shop, online),
      outlook_(floor_),
      demands_(shop.machines()),
      shortest_(shop.operations()) {
  advance_clock();
  survey();
  shortlist();
}

void Simulator::step(std::size_t action) {
  const Candidate chosen = shortlist_[action];
  const int order = open_[chosen.slot];
  if (shop_.rush[order]) settled_.rush_waiting += chosen.span.start - floor_.ready[order];
  outlook_.remove(floor_.next_operation[order]);
  floor_.place(order, chosen.option);
  planned_work_ += shop_.option_duration[chosen.option];
  settled_.makespan = std::max(settled_.makespan, chosen.span.end);
  if (!floor_.operations_left(order)) {
    settled_.tardiness += shop_.tardiness(order, chosen.span.end);
    open_.erase(open_.begin() + chosen.slot);
  }
  shortlist_.clear();
  if (floor_.done()) return;
  advance_clock();
  survey();
  shortlist();
}

void Simulator::advance_clock() {
  const std::size_t room = std::max<std::size_t>(kMaxOpenOrders, shop_.machines());
  double clock = kNever;
  for (const int order : open_) clock = std::min(clock, floor_.available(order));
  while (true) {
    for (; !backlog_.empty() && open_.size() < room; backlog_.pop()) {
      open(backlog_.top().second);
      clock = std::min(clock, floor_.available(open_.back()));
    }
    if (!floor_.more_arrivals() || floor_.next_arrival() > clock) break;
    floor_.now = std::max(floor_.now, floor_.next_arrival());
    while (floor_.next_arrival() <= floor_.now) {
      const int order = floor_.take_arrival();
      double work = 0;
      for (int op = shop_.first_operation[order]; op < shop_.first_operation[order + 1]; ++op) {
        work += shortest_duration(shop_, op);
      }
      const double time_left = std::max(work, shop_.due[order] - floor_.now);
      backlog_.emplace(for_makespan_ ? -work : time_left / std::max(shop_.weight[order], 1e-100),
                       order);
    }
  }
  floor_.now = clock;
  while (!floor_.online && floor_.more_arrivals() && open_.size() < room / 2 &&
         (for_makespan_ || floor_.next_arrival() <= clock + kForesight * unit_)) {
    open(floor_.take_arrival());
  }
}

void Simulator::open(int order) {
  open_.push_back(order);
  outlook_.add(order);
  for (int op = shop_.first_operation[order]; op < shop_.first_operation[order + 1]; ++op) {
    known_work_ += shortest_[op] = shortest_duration(shop_, op);
  }
  ++known_orders_;
  known_rush_ += rush(order);
  known_operations_ += floor_.operations_left(order);
  unit_ = known_work_ > 1e-9 ? known_work_ / known_operations_ : 1;
  per_unit_ = 1 / unit_;
}

void Simulator::survey() {
  outlook_.refresh(open_, unit_);
  summary_ = {};
  heads_.resize(open_.size());
  for (std::size_t slot = 0; slot < open_.size(); ++slot) {
    const int order = open_[slot];
    const double work = outlook_.work[order];
    Head& head = heads_[slot];
    head.operation = floor_.next_operation[order];
    head.tail = std::max(work - outlook_.duration[head.operation], 0.0);
    head.finish = std::max(floor_.ready[order], floor_.now) + work;
    summary_.longest_work = std::max(summary_.longest_work, work);
    summary_.order_bound = std::max(summary_.order_bound, head.finish);
    summary_.most_operations = std::max(summary_.most_operations, floor_.operations_left(order));
    summary_.weight += weight(order);
    summary_.late += head.finish > due(order);
  }
  summary_.weight = std::max(summary_.weight / static_cast<double>(open_.size()), 1e-100);
}

// Ranks every pair by a plain rule: start soon, on a suitable machine, for an urgent order.
void Simulator::shortlist() {
  std::fill(demands_.begin(), demands_.end(), Demand{});
  for (int slot = 0; slot < static_cast<int>(open_.size()); ++slot) {
    const int order = open_[slot];
    Head& head = heads_[slot];
    const int first = shop_.first_option[head.operation];
    const int last = shop_.first_option[head.operation + 1];
    const double arrival = std::max(floor_.ready[order], floor_.now);
    head.urgency = urgency(order, arrival, shortest_[head.operation], head.tail);
    head.least_cost = head.best_end = head.second_end = kNever;
    for (int at = first; at < last; ++at) {
      head.least_cost = std::min(head.least_cost, outlook_.cost(at));
    }
    for (int at = first; at < last; ++at) {
      const Span span = floor_.time(order, at);
      head.second_end = std::min(head.second_end, std::max(head.best_end, span.end));
      head.best_end = std::min(head.best_end, span.end);
      const double delay = span.end - shop_.option_duration[at] - floor_.now;
      const double excess = shop_.option_duration[at] - shortest_[head.operation];
      const double waste = 0.5 * excess + (outlook_.cost(at) - head.least_cost);
      const double share = outlook_.share[at];
      const Candidate candidate{slot, at, span,
                                (delay + waste) * per_unit_ - 0.2 * share - head.urgency};

      Demand& demand = demands_[shop_.option_machine[at]];
      demand.work += share * shop_.option_duration[at];
      demand.pressure += share * head.urgency;
      if (candidate.rank < demand.best[1].rank) {
        demand.best[1] = candidate;
        if (candidate.rank < demand.best[0].rank) std::swap(demand.best[0], demand.best[1]);
      }

      if (shortlist_.size() < width_) {
        shortlist_.push_back(candidate);
      } else if (!(candidate.rank < shortlist_.back().rank)) {
        continue;
      }
      std::size_t place = shortlist_.size() - 1;
      for (; place && candidate.rank < shortlist_[place - 1].rank; --place) {
        shortlist_[place] = shortlist_[place - 1];
      }
      shortlist_[place] = candidate;
    }
  }
}

double Simulator::bound() const {
  return std::max({settled_.makespan, summary_.order_bound, floor_.now + outlook_.longest_load});
}

Simulator::Costs Simulator::costs() const {
  if (floor_.done()) return settled_;
  Costs costs{bound(), settled_.tardiness, settled_.rush_waiting};
  for (std::size_t slot = 0; slot < open_.size(); ++slot) {
    const int order = open_[slot];
    costs.tardiness += shop_.tardiness(order, heads_[slot].finish);
    if (shop_.rush[order]) costs.rush_waiting += std::max(floor_.now - floor_.ready[order], 0.0);
  }
  return costs;
}

Plan play(const Shop& shop, const Network& network, const PlaySettings& settings) {
  if (!(settings.temperature >= 0 && settings.temperature < kNever)) {
    fail("temperature must be 0 or more, not ", settings.temperature, ".");
  }
  Simulator simulator(shop, settings.online);
  Network::Scratch scratch;
  std::array<Lanes, kFeatures> features;
  std::optional<std::mt19937_64> random;
  if (settings.temperature > 0) random.emplace(settings.seed);
  while (!simulator.floor().done()) {
    const int count = static_cast<int>(simulator.candidates().size());
    Lanes scores{};
    if (count > 1) {
      simulator.describe(0, features.data());
      scores = network.score(features.data(), scratch);
    }
    for (int lane = 0; random && lane < count; ++lane) {
      const double uniform = (static_cast<double>((*random)() >> 12) + 0.5) * 0x1p-52;
      scores[lane] -= static_cast<float>(settings.temperature * std::log(-std::log(uniform)));
    }
    simulator.step(std::max_element(scores.values, scores.values + count) - scores.values);
    if (settings.poll && simulator.floor().placed % 2048 == 0) settings.poll();
  }
  return std::move(simulator.floor().plan);
}

}  // namespace forestep::jobshop
