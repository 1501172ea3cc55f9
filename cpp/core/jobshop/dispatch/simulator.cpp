#include "core/jobshop/dispatch/simulator.hpp"

#include <chrono>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "core/error.hpp"
#include "core/jobshop/dispatch/rules.hpp"

namespace forestep::jobshop {
namespace {

// Bounds the cost of a step. Further orders wait in the backlog, the most pressing first.
constexpr std::size_t kMaxOpenOrders = 256;
// Offline, how many units ahead a tardiness plan looks for releases.
constexpr double kForesight = 2;
// The rule that finishes a plan takes less than this, and the clock is read every so many steps.
constexpr double kRuleSecondsPerOption = 1e-6;
constexpr int kStepsPerPoll = 1024;

}  // namespace

Simulator::Simulator(const Shop& shop, bool online, int width)
    : shop_(shop),
      width_(width),
      for_makespan_(shop.objective == Objective::makespan),
      floor_(shop, online),
      outlook_(floor_),
      demands_(shop.machines()),
      shortest_(shop.operations()) {
  look();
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
  if (aside_) aside_demands_[shop_.option_machine[chosen.option]].best = Demand{}.best;
  if (!floor_.done()) look();
}

void Simulator::look() {
  if (--steps_aside_ <= 0) aside_ = 0;
  advance_clock();
  outlook_.refresh(open_, unit_, !aside_);
  const int count = static_cast<int>(open_.size());
  heads_.resize(count);
  if (!aside_) {
    summary_ = {};
    std::fill(demands_.begin(), demands_.end(), Demand{});
    survey(0, count);
    shortlist(0, count);
    if (open_.size() <= std::max(kMaxOpenOrders, 8 * width_)) return;
    set_aside();
  }
  summary_ = aside_summary_;
  for (const int machine : demanded_) demands_[machine] = aside_demands_[machine];
  demanded_.clear();
  survey(aside_, count);
  shortlist(aside_, count);
  for (int slot = aside_; slot < count; ++slot) {
    const int op = heads_[slot].operation;
    demanded_.insert(demanded_.end(), shop_.option_machine.begin() + shop_.first_option[op],
                     shop_.option_machine.begin() + shop_.first_option[op + 1]);
  }
}

// A shop of very many machines keeps as many orders open. Only the most promising of them are
// looked at in the next steps, so that a step costs about the square root of their number.
void Simulator::set_aside() {
  const int count = static_cast<int>(open_.size());
  const int kept = std::max<int>(4 * width_, static_cast<int>(3 * std::sqrt(count)));
  aside_ = count - kept;
  steps_aside_ = kept / 4;
  std::vector<std::pair<double, int>> ranked(count);
  for (int slot = 0; slot < count; ++slot) ranked[slot] = {heads_[slot].best_rank, open_[slot]};
  auto best = ranked;
  std::nth_element(best.begin(), best.begin() + kept, best.end());
  std::stable_partition(ranked.begin(), ranked.end(),
                        [&](auto one) { return !(one < best[kept]); });
  for (int slot = 0; slot < count; ++slot) open_[slot] = ranked[slot].second;

  // What `urgency` divides by must still be that of the whole shop.
  const Summary whole = std::exchange(summary_, {});
  survey(0, aside_);
  aside_summary_ = std::exchange(summary_, whole);
  std::fill(demands_.begin(), demands_.end(), Demand{});
  shortlist(0, aside_);
  aside_demands_ = demands_;
  demanded_.clear();
}

void Simulator::advance_clock() {
  const std::size_t room = std::max<std::size_t>(kMaxOpenOrders, shop_.machines());
  double clock = kNever;
  for (const int order : std::span(open_).subspan(aside_))
    clock = std::min(clock, floor_.available(order));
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

void Simulator::survey(int first_slot, int last_slot) {
  for (int slot = first_slot; slot < last_slot; ++slot) {
    const int order = open_[slot];
    const double work = outlook_.work[order];
    Head& head = heads_[slot];
    head.operation = floor_.next_operation[order];
    head.tail = std::max(work - outlook_.duration[head.operation], 0.0);
    head.finish = std::max(floor_.ready[order], floor_.now) + work;
    summary_.longest_work = std::max(summary_.longest_work, work);
    summary_.order_bound = std::max(summary_.order_bound, head.finish);
    summary_.most_operations = std::max(summary_.most_operations, floor_.operations_left(order));
    summary_.total_weight += weight(order);
    summary_.late += head.finish > due(order);
  }
  summary_.weight = std::max(summary_.total_weight / static_cast<double>(open_.size()), 1e-100);
}

// Ranks every pair by a plain rule: start soon, on a suitable machine, for an urgent order.
void Simulator::shortlist(int first_slot, int last_slot) {
  shortlist_.clear();
  for (int slot = first_slot; slot < last_slot; ++slot) {
    const int order = open_[slot];
    Head& head = heads_[slot];
    const int first = shop_.first_option[head.operation];
    const int last = shop_.first_option[head.operation + 1];
    const double arrival = std::max(floor_.ready[order], floor_.now);
    head.urgency = urgency(order, arrival, shortest_[head.operation], head.tail);
    head.least_cost = head.best_end = head.second_end = head.best_rank = kNever;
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

      head.best_rank = std::min(head.best_rank, candidate.rank);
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

Plan play(const Shop& shop, const Network& network, const PlaySettings& settings, int& by_rule) {
  if (!(settings.temperature >= 0 && settings.temperature < kNever)) {
    fail("temperature must be 0 or more, not ", settings.temperature, ".");
  }
  if (network.inputs() != kFeatures || network.outputs() != 1) {
    fail("A dispatcher's network maps ", kFeatures, " features to one score.");
  }
  const auto began = std::chrono::steady_clock::now();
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
      network.forward(features.data(), &scores, scratch);
    }
    for (int lane = 0; random && lane < count; ++lane) {
      const double uniform = (static_cast<double>((*random)() >> 12) + 0.5) * 0x1p-52;
      scores[lane] -= static_cast<float>(settings.temperature * std::log(-std::log(uniform)));
    }
    simulator.step(std::max_element(scores.values, scores.values + count) - scores.values);
    const int placed = simulator.floor().placed;
    if (placed % kStepsPerPoll) continue;
    if (settings.poll) settings.poll();
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
    const double left = 1 - static_cast<double>(placed) / shop.operations();
    const double reserve =
        kRuleSecondsPerOption * left * static_cast<double>(shop.option_machine.size());
    if (spent.count() * (1 + static_cast<double>(kStepsPerPoll) / placed) + reserve >
        settings.seconds) {
      by_rule = shop.operations() - placed;
      finish_by_rule(simulator.floor());
    }
  }
  return std::move(simulator.floor().plan);
}

}  // namespace forestep::jobshop
