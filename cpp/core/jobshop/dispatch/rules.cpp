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

template <class T>
using MinHeap = std::priority_queue<T, std::vector<T>, std::greater<>>;

// The least goes first.
struct Rank {
  double key, tie;
  int operation;

  bool operator>(const Rank& other) const {
    return std::tie(key, tie, operation) > std::tie(other.key, other.tie, other.operation);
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
        work_from_(shop_.operations()) {}

  void run() {
    for (const int order : floor_.arrived_orders()) {
      if (floor_.operations_left(order)) admit(order);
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
    while (floor_.next_arrival() <= floor_.now) admit(floor_.take_arrival());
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
        place(shop_.order_of[best.rank.operation]);
      }
      offer(best.machine);
    }
  }

  void admit(int order) {
    known_work_ += sum_work(shop_, order, work_from_);
    known_operations_ += floor_.operations_left(order);
    returns_.emplace(std::max(floor_.now, floor_.ready[order]), order);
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
    const double later = shop_.is_last(op) ? 0 : work_from_[op + 1];
    return shop_.due[shop_.order_of[op]] - (work_from_[op] - later) - settings_.lead * later;
  }

  Rank rank(int op) {
    const int order = shop_.order_of[op];
    switch (rule_) {
      case Rule::spt:
        return {shortest_duration(shop_, op), floor_.ready[order], op};
      case Rule::edd:
        return {shop_.due[order], floor_.ready[order], op};
      case Rule::fifo:
        return {floor_.ready[order], shop_.release[order], op};
      case Rule::mwkr:
        return {-work_from_[op], floor_.ready[order], op};
      case Rule::atc: {
        const double ratio = std::log(std::max(shortest_duration(shop_, op), 1e-100) /
                                      std::max(shop_.weight[order], 1e-100));
        return {ratio + latest_start(op) * per_slack_, ratio, op};
      }
      case Rule::random:
        break;
    }
    return {static_cast<double>(random_() >> 11), 0, op};
  }

  void enqueue(int order) {
    const int op = floor_.next_operation[order];
    const Rank ranked = rank(op);
    for (int at = shop_.first_option[op]; at < shop_.first_option[op + 1]; ++at) {
      Queue& queue = queues_[shop_.option_machine[at]];
      (rule_ == Rule::atc ? queue.with_slack : queue.steady).push(ranked);
      notice(shop_.option_machine[at]);
    }
  }

  void notice(int machine) {
    if (!std::exchange(noticed_[machine], true)) to_offer_.push_back(machine);
  }

  bool waits(int op) const { return floor_.next_operation[shop_.order_of[op]] == op; }

  std::optional<Rank> first_in(Queue& queue) {
    std::optional<Rank> best;
    for (; !queue.with_slack.empty(); queue.with_slack.pop()) {
      const auto [key, ratio, op] = queue.with_slack.top();
      if (!waits(op)) continue;
      if (latest_start(op) > floor_.now) {
        best = {key - floor_.now * per_slack_, ratio, op};
        break;
      }
      queue.steady.push({ratio, ratio, op});
    }
    while (!queue.steady.empty() && !waits(queue.steady.top().operation)) queue.steady.pop();
    if (!queue.steady.empty() && (!best || *best > queue.steady.top())) best = queue.steady.top();
    return best;
  }

  // An idle machine offers the head of its queue; any other is woken when it becomes idle.
  void offer(int machine) {
    if (const double opens = floor_.opens(machine, floor_.now); opens > floor_.now) {
      if (std::exchange(wakes_at_[machine], opens) != opens) wakes_.emplace(opens, machine);
    } else if (const auto first = first_in(queues_[machine])) {
      offers_.push({*first, machine});
    }
  }

  void place(int order) {
    const int option = floor_.best_option(order, [&](int at) {
      if (rule_ == Rule::random) return std::pair(static_cast<double>(random_() >> 11), 0.0);
      return std::pair(floor_.time(order, at).end, shop_.option_duration[at]);
    });
    const Span span = floor_.place(order, option);
    if (floor_.operations_left(order)) returns_.emplace(std::max(span.end, floor_.now), order);
  }

  const Shop& shop_;
  const Rule rule_;
  const RuleSettings settings_;
  Floor& floor_;
  std::mt19937_64 random_;
  std::vector<Queue> queues_;
  MinHeap<std::pair<double, int>> returns_, wakes_;  // Of orders and of machines.
  MinHeap<Offer> offers_;
  std::vector<double> wakes_at_;
  std::vector<std::uint8_t> noticed_;
  std::vector<int> to_offer_;
  std::vector<double> work_from_;  // By operation: its mean duration and all later ones.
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
  return std::move(floor.plan);
}

void finish_by_rule(Floor& floor) {
  Dispatcher(floor, floor.shop.objective == Objective::makespan ? Rule::mwkr : Rule::atc, {}).run();
}

}  // namespace forestep::jobshop
