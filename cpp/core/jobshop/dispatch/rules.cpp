#include "core/jobshop/dispatch/rules.hpp"

#include <cmath>
#include <functional>
#include <optional>
#include <queue>
#include <random>
#include <tuple>
#include <utility>

#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

constexpr long kDeferralsPerOperation = 8;  // Keeps the time linear.

template <class T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

// The least goes first, so under every rule deadlines come before all else.
struct Rank {
  double deadline, key, tie;
  int operation;

  bool operator>(const Rank& other) const {
    return std::tie(deadline, key, tie, operation) >
           std::tie(other.deadline, other.key, other.tie, other.operation);
  }
};

// An operation waits at all its machines, and is dropped from the others once it surfaces there.
// Under atc an operation's key falls with time until its slack is gone. All fall alike, so those
// with slack keep their order in a heap of their own.
struct Queue {
  MinHeap<Rank> steady, with_slack;
};

class Dispatcher {
 public:
  Dispatcher(Floor& floor, Rule rule, const RuleSettings& settings)
      : shop_(floor.shop),
        rule_(rule),
        settings_(settings),
        floor_(floor),
        random_(settings.seed),
        queues_(shop_.machines()),
        wakes_at_(shop_.machines(), -1),
        noticed_(shop_.machines()),
        routes_(*floor.routes),
        deferred_(routes_.count()) {}

  void run() {
    floor_.startable.clear();
    for (int route = 0; route < routes_.count(); ++route) {
      if (floor_.is_open(route)) admit(route);
    }
    while (!floor_.done()) {
      take_events();
      start_work();
    }
  }

 private:
  struct Offer {
    Rank rank;
    int machine;

    bool operator>(const Offer& other) const { return rank > other.rank; }
  };

  void take_events() {
    const auto first = [](const auto& events) {
      return events.empty() ? kNever : events.top().first;
    };
    floor_.now =
        std::max(floor_.now, std::min({floor_.next_arrival(), first(returns_), first(wakes_)}));
    while (floor_.next_arrival() <= floor_.now) floor_.take_arrival();
    admit_startable();
    if (rule_ == Rule::atc && known_operations_ > 2 * scaled_operations_) rescale();
    for (; first(returns_) <= floor_.now; returns_.pop()) enqueue(returns_.top().second);
    for (; first(wakes_) <= floor_.now; wakes_.pop()) {
      wakes_at_[wakes_.top().second] = -1;
      notice(wakes_.top().second);
    }
  }

  void start_work() {
    for (const int machine : to_offer_) {
      noticed_[machine] = false;
      offer(machine);
    }
    to_offer_.clear();
    while (!offers_.empty()) {
      const Offer best = offers_.top();
      offers_.pop();
      if (waits(best.rank.operation) && floor_.free[best.machine] <= floor_.now) {
        place(routes_.route_of[best.rank.operation]);
      }
      offer(best.machine);
    }
  }

  void admit(int route) {
    known_work_ += routes_.work_from[floor_.next_operation[route]] - routes_.time_after[route];
    known_operations_ += floor_.operations_left(route);
    returns_.emplace(std::max(floor_.now, floor_.ready(route)), route);
  }

  void admit_startable() {
    for (const int route : floor_.startable) admit(route);
    floor_.startable.clear();
  }

  // atc measures slack in the mean duration of the orders seen so far. That is taken anew each time
  // their size doubles, which keeps the cost of reordering the heaps linear.
  void rescale() {
    scaled_operations_ = known_operations_;
    per_slack_ = 1 / std::max(settings_.lookahead * known_work_ / known_operations_, 1e-12);
    for (Queue& queue : queues_) {
      for (auto old = std::exchange(queue.with_slack, {}); !old.empty(); old.pop()) {
        if (waits(old.top().operation)) queue.with_slack.push(rank(old.top().operation));
      }
    }
  }

  double latest_start(int op) const {
    const int route = routes_.route_of[op];
    const bool is_last = op + 1 == routes_.first_operation[route + 1];
    const double later = is_last ? routes_.time_after[route] : routes_.work_from[op + 1];
    return floor_.due[shop_.order_of[op]] - (routes_.work_from[op] - later) -
           settings_.lead * later;
  }

  Rank rank(int op) {
    const int order = shop_.order_of[op];
    const double deadline = floor_.deadline[order], ready = floor_.arrival[op];
    switch (rule_) {
      case Rule::spt:
        return {deadline, shop_.shortest_duration(op), ready, op};
      case Rule::edd:
        return {deadline, floor_.due[order], ready, op};
      case Rule::fifo:
        return {deadline, ready, shop_.release[order], op};
      case Rule::mwkr:
        return {deadline, -routes_.work_from[op], ready, op};
      case Rule::atc: {
        const double ratio = std::log(std::max(shop_.shortest_duration(op), 1e-100) /
                                      std::max(floor_.weight[order], 1e-100));
        return {deadline, ratio + latest_start(op) * per_slack_, ratio, op};
      }
      case Rule::random:
        break;
    }
    return {deadline, static_cast<double>(random_() >> 11), 0, op};
  }

  void enqueue(int route) {
    const int op = floor_.next_operation[route];
    const Rank ranked = rank(op);
    deferred_[route] = false;
    for (int at = shop_.first_option[op], last = -1; at < shop_.first_option[op + 1]; ++at) {
      const int machine = shop_.option_machine[at];
      if (std::exchange(last, machine) == machine) continue;  // The same, with another worker.
      (rule_ == Rule::atc ? queues_[machine].with_slack : queues_[machine].steady).push(ranked);
      notice(machine);
    }
  }

  void notice(int machine) {
    if (!std::exchange(noticed_[machine], true)) to_offer_.push_back(machine);
  }

  bool waits(int op) const {
    const int route = routes_.route_of[op];
    return floor_.next_operation[route] == op && !deferred_[route];
  }

  std::optional<Rank> first_in(Queue& queue) {
    std::optional<Rank> best;
    for (; !queue.with_slack.empty(); queue.with_slack.pop()) {
      const auto [deadline, key, ratio, op] = queue.with_slack.top();
      if (!waits(op)) continue;
      if (latest_start(op) > floor_.now) {
        best = {deadline, key - floor_.now * per_slack_, ratio, op};
        break;
      }
      queue.steady.push({deadline, ratio, ratio, op});
    }
    while (!queue.steady.empty() && !waits(queue.steady.top().operation)) queue.steady.pop();
    if (!queue.steady.empty() && (!best || *best > queue.steady.top())) best = queue.steady.top();
    return best;
  }

  // An idle machine offers the head of its queue; any other is woken when it becomes idle.
  void offer(int machine) {
    const double opens = shop_.machine_opens(machine, std::max(floor_.now, floor_.free[machine]));
    if (opens > floor_.now) {
      if (std::exchange(wakes_at_[machine], opens) != opens) wakes_.emplace(opens, machine);
    } else if (const auto first = first_in(queues_[machine])) {
      offers_.push({*first, machine});
    }
  }

  void place(int route) {
    const int op = floor_.next_operation[route];
    const int option = floor_.best_option(route, [&](int at) {
      if (rule_ == Rule::random) return std::pair(static_cast<double>(random_() >> 11), 0.0);
      return std::pair(floor_.time_next(route, at).end, shop_.option_duration[at]);
    });
    // Work that must wait for a longer open stretch leaves the rest of this one to others.
    if (!shop_.may_pause[op] && !shop_.calendars.empty()) {
      const double from = floor_.opens(option, floor_.now);
      const double fits = shop_.run(option, from, shop_.option_duration[option], false).start;
      if (fits > from && deferrals_++ < kDeferralsPerOperation * shop_.operations()) {
        deferred_[route] = true;
        returns_.emplace(fits, route);
        return;
      }
    }
    floor_.place_next(route, option);
    if (floor_.operations_left(route))
      returns_.emplace(std::max(floor_.ready(route), floor_.now), route);
    admit_startable();
  }

  const Shop& shop_;
  const Rule rule_;
  const RuleSettings settings_;
  Floor& floor_;
  std::mt19937_64 random_;
  std::vector<Queue> queues_;
  MinHeap<std::pair<double, int>> returns_, wakes_;  // Of routes and of machines.
  MinHeap<Offer> offers_;
  std::vector<double> wakes_at_;
  std::vector<std::uint8_t> noticed_;
  std::vector<int> to_offer_;
  const Routes& routes_;
  std::vector<std::uint8_t> deferred_;  // By route.
  long deferrals_ = 0;
  double known_work_ = 0, per_slack_ = 1;
  int known_operations_ = 0, scaled_operations_ = 0;
};

}  // namespace

Rule rule_named(std::string_view name) {
  const auto found = std::find(kRuleNames.begin(), kRuleNames.end(), name);
  if (found == kRuleNames.end()) fail("Unknown rule '", name, "'.");
  return static_cast<Rule>(found - kRuleNames.begin());
}

Plan dispatch_by_rule(const Shop& shop, Rule rule, const RuleSettings& settings) {
  if (!(settings.lookahead > 0 && settings.lookahead <= 1e6)) {
    fail("lookahead must be above 0 and at most 1,000,000, not ", settings.lookahead, ".");
  }
  if (!(settings.lead >= 0 && settings.lead <= 1e6)) {
    fail("lead must be from 0 to 1,000,000, not ", settings.lead, ".");
  }
  Floor floor(shop, settings.online);
  Dispatcher(floor, rule, settings).run();
  return floor.finished_plan();
}

void finish_by_rule(Floor& floor) {
  Dispatcher(floor, floor.shop.objective == Objective::makespan ? Rule::mwkr : Rule::atc, {}).run();
}

}  // namespace forestep::jobshop
