// How a timeline changes: moves, the order in which nodes are timed, and the retiming itself.

#include "core/jobshop/search/annealing/timeline.hpp"

#include <bit>
#include <utility>

namespace forestep::jobshop {
namespace {

// Flows go stale, so an attempt ends early only if it is this many mean durations over its limit.
constexpr double kStale = 0.2;

}  // namespace

double Timeline::makespan() const {
  double latest = 0;
  for (const int node : charged_) latest = std::max(latest, nodes_[node].end);
  return latest;
}

double Timeline::merit() const {
  double total = timing_cost_ + prices_.move * moves_ + prices_.changeover * structure_.changeover;
  const bool aims = prices_.makespan > 0 && !is_window_;
  if (!aims && !softened_) return total;
  total -= timing_cost_;
  for (std::size_t at = 0; at < charges_.size(); ++at) {
    Charge charge = charges_[at];
    if (aims) charge.slope[Charge::kTarget] = 0;
    charge.slope[Charge::kDeadline] = prices_.broken;
    total += charge.cost(nodes_[charged_[at]].span());
  }
  return aims ? total + prices_.makespan * makespan() : total;
}

void Timeline::aim_at(double target) {
  for (Charge& charge : charges_) {
    if (charge.is_order) charge.set(Charge::kTarget, target, prices_.makespan);
  }
}

void Timeline::soften(double price) {
  softened_ = true;
  for (Charge& charge : charges_) charge.slope[Charge::kDeadline] = std::min(price, prices_.broken);
}

int Timeline::count_moves(int machine, std::vector<int>* found) {
  entries_.clear();
  for (int at = after(head(machine)); at != tail(machine); at = after(at))
    entries_.push_back({nodes_[at].operation, shop.option_worker[nodes_[at].option]});
  work += std::ssize(entries_) / 2;
  int count = 0;
  previous.find_moves(machine, entries_, [&](std::size_t at) {
    ++count;
    if (found) found->push_back(node_of_[entries_[at].operation]);
  });
  return count;
}

void Timeline::refresh() {
  // An order that follows time keeps a move's effects close together. Ties keep their places.
  const auto starts_sooner = [&](int one, int other) {
    return nodes_[one].start < nodes_[other].start;
  };
  for (int rank = 1, shifted = 0; rank < size_; ++rank) {
    const int op = order_[rank];
    int at = rank;
    for (; at > 0 && starts_sooner(op, order_[at - 1]); --at) order_[at] = order_[at - 1];
    order_[at] = op;
    if ((shifted += rank - at) > 32 * size_) {
      std::stable_sort(order_.begin(), order_.begin() + size_, starts_sooner);
      break;
    }
  }
  for (auto& queue : queues_) queue.clear();
  const int timed = static_cast<int>(order_.size());
  for (int rank = 0; rank < timed; ++rank) {
    const int at = order_[rank];
    Node& node = nodes_[at];
    node.rank = rank;
    node.flow = 0;
    if (!is_queued(at)) continue;
    node.place = static_cast<int>(queues_[node.resource[kMachine]].size());
    queues_[node.resource[kMachine]].push_back(at);
    if (node.resource[kWorker] >= 0) queues_[node.resource[kWorker]].push_back(at);
  }
  unsettled.clear();
  moves_ = 0;
  for (int machine = 0; counts_moves_ && machine < shop.machines(); ++machine)
    moves_ += moves_on_[machine] = count_moves(machine, &unsettled);

  timing_cost_ = late_flow = 0;
  critical.resize(size_ + 1);
  int count = 0;
  for (int rank = timed - 1; rank >= 0; --rank) {
    const int at = order_[rank];
    Node& node = nodes_[at];
    double latest = kNever;
    if (node.charge >= 0) {
      const Charge& charge = charges_[node.charge];
      const double marginal = charge.marginal(node.span());
      timing_cost_ += charge.cost(node.span());
      node.flow += marginal;
      late_flow += std::min(marginal, 8 * slack_price);
      latest = charge.latest_end(node.span());
    }
    node.slack = latest_start(at, latest,
                              [&](int next) { return nodes_[next].start + nodes_[next].slack; }) -
                 node.start;
    if (is_operation(node.parent)) nodes_[node.parent].flow += node.flow;
    critical[count] = at;
    count += node.flow > 0.1 * slack_price && is_queued(at);
  }
  critical.resize(count);
}

int Timeline::node_at(int resource, double time, int except) const {
  const Side side = resource < shop.machines() ? kMachine : kWorker;
  const auto is_past = [&](int op) { return nodes_[op].start + nodes_[op].end < 2 * time; };
  const std::vector<int>& hints = queues_[resource];
  int node = head(resource);
  if (!hints.empty()) {
    const int* at = hints.data();
    for (std::size_t count = hints.size(); count > 1; count -= count / 2) {
      at += is_past(at[count / 2]) * (count / 2);
    }
    while (at > hints.data() && nodes_[*at].resource[side] != resource) --at;
    if (nodes_[*at].resource[side] == resource) node = *at;
  }
  while (is_operation(node) && !is_past(node)) node = nodes_[node].before[side];
  for (int next; is_operation(next = nodes_[node].after[side]) && is_past(next);) node = next;
  return node == except ? nodes_[node].before[side] : node;
}

void Timeline::take_option(int op, int option) {
  Node& node = nodes_[op];
  structure_.work -= machine_prices_[node.resource[kMachine]] * node.duration;
  node.option = option;
  node.resource = {shop.option_machine[option], worker_of(option)};
  node.duration = shop.option_duration[option];
  structure_.work += machine_prices_[node.resource[kMachine]] * node.duration;
}

void Timeline::link(int op, Side side, int before) {
  Node& node = nodes_[op];
  const int next = node.after[side] = std::exchange(nodes_[before].after[side], op);
  node.before[side] = std::exchange(nodes_[next].before[side], op);
  if (side == kWorker || shop.changeovers.empty()) return;
  const int on = node.resource[kMachine];
  structure_.changeover +=
      changeover(on, before, op) + changeover(on, op, next) - changeover(on, before, next);
}

void Timeline::unlink(int op, Side side) {
  Node& node = nodes_[op];
  if (node.before[side] == kNone) return;
  const int prior = std::exchange(node.before[side], kNone),
            next = std::exchange(node.after[side], kNone);
  nodes_[prior].after[side] = next;
  nodes_[next].before[side] = prior;
  if (side == kWorker || shop.changeovers.empty()) return;
  const int on = node.resource[kMachine];
  structure_.changeover -=
      changeover(on, prior, op) + changeover(on, op, next) - changeover(on, prior, next);
}

// Carries `op`, and whatever hangs on it in between, just beyond `past` in the topological order.
// If `past` itself hangs on it, there is a cycle, and the order is left as it was.
template <int kWay, bool kPlain>
bool Timeline::restore_order(int op, int past) {
  const int first = nodes_[op].rank, last = nodes_[past].rank;
  int count = 1;
  nodes_[carried_[0] = op].marked = true;
  for (int rank = first + kWay; rank != last + kWay; rank += kWay) {
    const int at = carried_[count] = order_[rank];
    Node& node = nodes_[at];
    const auto& neighbours = kWay > 0 ? node.before : node.after;
    bool hangs = nodes_[neighbours[kMachine]].marked;
    if constexpr (!kPlain) hangs |= nodes_[neighbours[kWorker]].marked;
    const auto note = [&](int other) { hangs |= nodes_[other].marked; };
    kWay > 0 ? each_source(at, note) : each_target(at, note);
    count += node.marked = hangs;
  }
  const bool cycle = nodes_[past].marked;
  int written = first;
  for (int rank = first; !cycle && rank != last + kWay; rank += kWay) {
    Node& node = nodes_[order_[written] = order_[rank]];
    node.rank = written;
    written += kWay * !node.marked;
  }
  for (int at = 0; at < count; ++at, written += kWay) {
    nodes_[carried_[at]].marked = false;
    if (!cycle) nodes_[order_[written] = carried_[at]].rank = written;
  }
  work += (last - first) * kWay / 4;
  return !cycle;
}

bool Timeline::insert(int op, Side side, int before) {
  link(op, side, before);
  const int rank = nodes_[op].rank, next = nodes_[op].after[side];
  if (is_operation(before) && nodes_[before].rank > rank)
    return shop.has_workers ? restore_order<1, false>(op, before)
                            : restore_order<1, true>(op, before);
  if (nodes_[next].rank > rank) return true;
  return shop.has_workers ? restore_order<-1, false>(op, next) : restore_order<-1, true>(op, next);
}

// One queue at a time, so that each insertion begins from a valid order.
bool Timeline::place(const Step& step) {
  unlink(step.op, kWorker);
  unlink(step.op, kMachine);
  if (step.option != nodes_[step.op].option) take_option(step.op, step.option);
  return insert(step.op, kMachine, step.before[kMachine]) &&
         (step.before[kWorker] == kNone || insert(step.op, kWorker, step.before[kWorker]));
}

bool Timeline::move(int op, int option, int before, double time) {
  const Node& node = nodes_[op];
  const int worker = worker_of(option);
  const Step back{op, node.option, node.before};
  const Step step{op,
                  option,
                  {before == op ? node.before[kMachine] : before,
                   worker < 0 ? kNone : node_at(worker, time, op)}};
  if (step.before == back.before && option == back.option) return true;
  const std::array<int, 2> left = node.after;
  if (!place(step)) {
    place(back);
    return false;
  }
  steps_.push_back(back);
  for (const int changed :
       {op, left[kMachine], left[kWorker], node.after[kMachine], node.after[kWorker]}) {
    if (nodes_[changed].rank < std::ssize(order_)) touched_.push_back(changed);
  }
  return true;
}

void Timeline::take_back() {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) place(*step);
  structure_ = kept_structure_;
  steps_.clear();
  touched_.clear();
}

template <bool kPlain>
bool Timeline::sweep(double limit) {
  int first = size_, last_touched = 0;
  const auto wake = [&](int node) {
    const int rank = nodes_[node].rank;
    waiting_[rank >> 6] |= std::uint64_t{1} << (rank & 63);
  };
  for (const int at : touched_) {
    wake(at);
    first = std::min(first, nodes_[at].rank);
    last_touched = std::max(last_touched, nodes_[at].rank);
  }
  const auto delay = [&](int node) { return nodes_[node].end - nodes_[node].kept_end; };
  const double margin = limit + kStale * slack_price * mean_duration;
  double added = 0, bound = 0;
  int visited = 0, word = first >> 6;
  bool hopeless = false;
  const int words = static_cast<int>(waiting_.size()) - 1;
  for (; word < words && !hopeless; word += !hopeless) {
    while (waiting_[word] != 0 && !hopeless) {
      const int rank = word * 64 + std::countr_zero(waiting_[word]), at = order_[rank];
      waiting_[word] &= waiting_[word] - 1;
      Node& node = nodes_[at];
      Visit& visit = visits_[visited++] = {at, 0, node.start};
      const Span span = time<kPlain>(at, visit.parent), old{node.start, node.kept_end};
      node.start = span.start;
      node.end = span.end;
      if (span.end != old.end) {
        wake(node.after[kMachine]);
        if constexpr (!kPlain) wake(node.after[kWorker]);
        each_target(at, wake);
      }
      if (node.charge >= 0) {
        const Charge& charge = charges_[node.charge];
        const double change = charge.cost(span) - charge.cost(old);
        added += change;
        bound += change - charge.marginal(old) * (span.end - old.end);
      }
      if (rank > last_touched) {
        bound += node.flow * (delay(at) - delay(node.parent));
      } else if (rank == last_touched) {
        for (int seen = 0; seen < visited; ++seen) {
          const int other = visits_[seen].node;
          bound += nodes_[other].flow * (delay(other) - delay(nodes_[other].parent));
        }
      }
      hopeless = rank >= last_touched && bound > margin;
    }
  }
  work += visited + 8;
  if (hopeless || added > limit) {
    std::fill(waiting_.begin() + word, waiting_.end(), 0);
    for (int seen = 0; seen < visited; ++seen) {
      Node& node = nodes_[visits_[seen].node];
      node.start = visits_[seen].start;
      node.end = node.kept_end;
    }
    return false;
  }
  for (int seen = 0; seen < visited; ++seen) {
    Node& node = nodes_[visits_[seen].node];
    node.parent = visits_[seen].parent;
    node.kept_end = node.end;
  }
  timing_cost_ += last_change = added;
  return true;
}

bool Timeline::settle(double limit) {
  if (steps_.empty()) return false;
  int added_moves = 0;
  recounted_.clear();
  for (std::size_t at = 0; counts_moves_ && at < 2 * steps_.size(); ++at) {
    const Step& step = steps_[at / 2];
    const int on = at % 2 ? machine(step.op) : shop.option_machine[step.option];
    if (std::ranges::find(recounted_, on, &std::pair<int, int>::first) != recounted_.end())
      continue;
    added_moves += recounted_.emplace_back(on, count_moves(on, nullptr)).second - moves_on_[on];
  }
  const double added =
      (prices_.move + unrest) * added_moves +
      (prices_.changeover + thrift) * (structure_.changeover - kept_structure_.changeover) +
      thrift * (structure_.work - kept_structure_.work);
  const bool kept = plain_ ? sweep<true>(limit - added) : sweep<false>(limit - added);
  if (kept) {
    steps_.clear();
    kept_structure_ = structure_;
    last_change += added;
    moves_ += added_moves;
    for (const auto& [on, count] : recounted_) moves_on_[on] = count;
  }
  take_back();
  return kept;
}

}  // namespace forestep::jobshop
