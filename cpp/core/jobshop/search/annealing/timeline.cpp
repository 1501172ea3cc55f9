#include "core/jobshop/search/annealing/timeline.hpp"

#include <bit>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/jobshop/bounds/bounds.hpp"

namespace forestep::jobshop {
namespace {

// A rush order that waits for one mean duration counts as much as this many changed operations.
constexpr double kRushUnrest = 20;

}  // namespace

Timeline::Timeline(const Shop& shop, const Previous& previous)
    : due(shop.due),
      weight(shop.weight),
      shop_(shop),
      previous_(previous),
      size_(shop.operations()),
      nodes_(size_ + shop.machines() + shop.orders() + 1),
      carried_(size_),
      queues_(shop.machines()),
      visits_(size_),
      waiting_(size_ / 64 + 2),
      rush_price_(size_) {
  const std::vector<double> shortest = shortest_durations(shop);
  mean_duration = std::max(std::accumulate(shortest.begin(), shortest.end(), 0.0) / size_, 1e-9);
  if (shop.objective == Objective::makespan) weight.assign(shop.orders(), 1);
  mean_weight = std::max(std::accumulate(weight.begin(), weight.end(), 0.0) / shop.orders(), 1e-9);
  const int releases = size_ + shop.machines(), dummy = static_cast<int>(nodes_.size()) - 1;
  // Whatever is no operation has a rank in the last word of `waiting_`, which no sweep reads.
  for (Node& node : nodes_) node.rank = static_cast<int>(waiting_.size() - 1) * 64;
  for (int machine = 0; machine < shop.machines(); ++machine) {
    Node& node = nodes_[size_ + machine];
    node.start = node.end = node.kept_end = shop.ready[machine];
    node.family = shop.initial_family[machine];
    node.machine = machine;
  }
  nodes_[dummy].start = kNever;
  for (int op = 0; op < size_; ++op) {
    const int order = shop.order_of[op];
    nodes_[releases + order].end = nodes_[releases + order].kept_end = shop.release[order];
    nodes_[op].source = shop.is_first(op) ? releases + order : op - 1;
    nodes_[op].target = shop.is_last(op) ? dummy : op + 1;
    nodes_[op].family = shop.family[op];
    if (shop.is_last(op) && shop.hurries(order)) rush_price_[op] = kRushUnrest / mean_duration;
  }
}

FORESTEP_INLINE double Timeline::unrest_of(int op) const {
  const Node& node = nodes_[op];
  const double hurry = rush_price_[op] * node.start;
  if (!previous_.matters || previous_.machine[op] < 0) return hurry;
  if (previous_.machine[op] != node.machine) return hurry + 1.25;
  const double delay = (node.start - previous_.start[op]) / mean_duration;
  if (delay > 1e-7) return hurry + 0.9 + std::min(0.2, 0.04 * delay);
  // An early start is held back in the end, unless the operation has overtaken another one.
  const bool overtaken = is_operation(node.before) &&
                         previous_.machine[node.before] == node.machine &&
                         previous_.start[node.before] > previous_.start[op];
  return hurry + overtaken;
}

template <bool kPlain>
FORESTEP_INLINE Span Timeline::time(const Node& node, int& parent) const {
  const Node& before = nodes_[node.before];
  const double arrival = nodes_[node.source].end;
  if constexpr (kPlain) {
    parent = before.end > arrival ? node.before : node.source;
    const double start = std::max(before.end, arrival);
    return {start, start + node.duration};
  }
  parent = before.end + shop_.changeover(node.machine, before.family, node.family) > arrival
               ? node.before
               : node.source;
  return shop_.time(node.machine, before.end, before.family, node.family, arrival, node.duration);
}

void Timeline::link(int op, int option, int before) {
  Node& node = nodes_[op];
  node.option = option;
  node.machine = shop_.option_machine[option];
  node.duration = shop_.option_duration[option];
  node.before = before;
  node.after = std::exchange(nodes_[before].after, op);
  nodes_[node.after].before = op;
}

void Timeline::load(const Solution& solution) {
  for (int ring = size_; ring < size_ + shop_.machines(); ++ring)
    nodes_[ring].before = nodes_[ring].after = ring;
  order_ = solution.sequence;
  for (const int op : order_) {
    const int option = solution.options[op];
    link(op, option, nodes_[size_ + shop_.option_machine[option]].before);
    Node& node = nodes_[op];
    const Span span = time<false>(node, node.parent);
    node.start = span.start;
    node.end = node.kept_end = span.end;
  }
  refresh();
}

void Timeline::save(Solution& solution) const {
  solution.sequence = order_;
  solution.options.resize(size_);
  for (int op = 0; op < size_; ++op) solution.options[op] = nodes_[op].option;
}

double Timeline::makespan() const {
  double latest = 0;
  for (int ring = size_; ring < size_ + shop_.machines(); ++ring) {
    if (nodes_[ring].before != ring) latest = std::max(latest, nodes_[nodes_[ring].before].end);
  }
  return latest;
}

void Timeline::refresh() {
  // An order that follows time keeps a move's effects close together. Ties keep their places.
  for (int rank = 1; rank < size_; ++rank) {
    const int op = order_[rank];
    int at = rank;
    for (; at > 0 && nodes_[order_[at - 1]].start > nodes_[op].start; --at)
      order_[at] = order_[at - 1];
    order_[at] = op;
  }
  for (auto& queue : queues_) queue.clear();
  unrest = tardiness = late_weight = 0;
  unsettled.clear();
  for (int rank = 0; rank < size_; ++rank) {
    const int op = order_[rank];
    Node& node = nodes_[op];
    node.rank = rank;
    node.flow = 0;
    queues_[node.machine].push_back(op);
    if (unrest_price == 0) continue;
    unrest += node.unrest = unrest_of(op);
    node.flow = unrest_price * rush_price_[op];
    if (node.unrest > 0.5) unsettled.push_back(op);
  }
  for (int order = 0; order < shop_.orders(); ++order) {
    Node& last = nodes_[shop_.first_operation[order + 1] - 1];
    if (last.end <= due[order]) continue;
    last.flow += weight[order];
    late_weight += weight[order];
    tardiness += weight[order] * (last.end - due[order]);
  }
  critical.resize(size_);
  int count = 0;
  for (int rank = size_ - 1; rank >= 0; --rank) {
    const int op = order_[rank];
    Node& node = nodes_[op];
    const Node &target = nodes_[node.target], &after = nodes_[node.after];
    double latest =
        is_operation(node.target) ? target.start + target.slack : due[shop_.order_of[op]];
    if (is_operation(node.after)) {
      latest = std::min(latest, after.start + after.slack -
                                    shop_.changeover(node.machine, node.family, after.family));
    }
    node.slack = node.flow > 0 ? 0 : std::max(0.0, latest - node.end);
    nodes_[node.parent].flow += node.flow;
    critical[count] = order_[rank];
    count += node.flow > 0;
  }
  critical.resize(count);
}

int Timeline::node_at(int machine, double time) const {
  const auto is_past = [&](int op) { return nodes_[op].start + nodes_[op].end < 2 * time; };
  const std::vector<int>& queue = queues_[machine];
  int node = size_ + machine;
  if (!queue.empty()) {
    const int* at = queue.data();
    for (std::size_t count = queue.size(); count > 1; count -= count / 2) {
      at += is_past(at[count / 2]) * (count / 2);
    }
    // The queue is only a hint: operations have moved since it was made.
    while (at > queue.data() && nodes_[*at].machine != machine) --at;
    if (nodes_[*at].machine == machine) node = *at;
  }
  while (is_operation(node) && !is_past(node)) node = nodes_[node].before;
  while (is_operation(nodes_[node].after) && is_past(nodes_[node].after)) node = nodes_[node].after;
  return node;
}

FORESTEP_INLINE double Timeline::start_cost(const Node& node, double start) const {
  const double delay = start - node.start;
  return node.flow * delay + mean_weight * std::max(0.0, delay - node.slack);
}

// What it costs the rest of its order when `op` ends at `end`.
FORESTEP_INLINE double Timeline::order_cost(int op, double end) const {
  const Node& node = nodes_[op];
  if (!is_operation(node.target)) {
    const int order = shop_.order_of[op];
    return weight[order] * (std::max(end, due[order]) - std::max(node.end, due[order]));
  }
  const Node &target = nodes_[node.target], &before = nodes_[target.before];
  if (target.before == op) return 0;
  const double free = before.end + shop_.changeover(target.machine, before.family, target.family);
  return start_cost(target, target.start + std::max(end, free) - std::max(node.end, free));
}

// What it costs when the machine is left to `next` at `free`, set up for `family`.
FORESTEP_INLINE double Timeline::machine_cost(int machine, double free, int family,
                                              int next) const {
  if (!is_operation(next)) return 0;
  const Node& node = nodes_[next];
  return start_cost(
      node, shop_.time(machine, free, family, node.family, nodes_[node.source].end, 0).start);
}

double Timeline::estimate_removal(int op) const {
  const Node &node = nodes_[op], &before = nodes_[node.before];
  return machine_cost(node.machine, before.end, before.family, node.after);
}

double Timeline::estimate_insertion(int op, int option, int before, int after) const {
  const Node& node = nodes_[op];
  const int machine = shop_.option_machine[option];
  const double end = shop_
                         .time(machine, nodes_[before].end, nodes_[before].family, node.family,
                               nodes_[node.source].end, shop_.option_duration[option])
                         .end;
  return order_cost(op, end) + machine_cost(machine, end, node.family, after);
}

double Timeline::estimate_slide(int op, int before) const {
  const Node& moved = nodes_[op];
  const bool later = is_operation(before) && nodes_[before].rank > moved.rank;
  const Node& head = nodes_[later ? moved.before : before];
  double free = head.end, cost = 0;
  int family = head.family;
  const auto run = [&](int next) {
    const Node& node = nodes_[next];
    free =
        shop_.time(node.machine, free, family, node.family, nodes_[node.source].end, node.duration)
            .end;
    family = node.family;
    cost += order_cost(next, free);
  };
  if (!later) run(op);
  const int stop = later ? nodes_[before].after : op;
  for (int next = later ? moved.after : head.after; next != stop; next = nodes_[next].after)
    run(next);
  if (later) run(op);
  return cost + machine_cost(moved.machine, free, family, later ? stop : moved.after);
}

// Carries `op`, and whatever hangs on it in between, just beyond `past` in the topological order.
// If `past` itself hangs on it, there is a cycle, and the order is left as it was.
template <int kWay>
bool Timeline::restore_order(int op, int past) {
  const int first = nodes_[op].rank, last = nodes_[past].rank;
  int count = 1;
  nodes_[carried_[0] = op].marked = true;
  for (int rank = first + kWay; rank != last + kWay; rank += kWay) {
    Node& node = nodes_[carried_[count] = order_[rank]];
    node.marked = nodes_[kWay > 0 ? node.before : node.after].marked |
                  nodes_[kWay > 0 ? node.source : node.target].marked;
    count += node.marked;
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

bool Timeline::place(int op, int option, int before) {
  const Node& node = nodes_[op];
  nodes_[node.before].after = node.after;
  nodes_[node.after].before = node.before;
  link(op, option, before);
  if (is_operation(before) && nodes_[before].rank > node.rank) return restore_order<1>(op, before);
  return nodes_[node.after].rank > node.rank || restore_order<-1>(op, node.after);
}

bool Timeline::move(int op, int option, int before) {
  const Node& node = nodes_[op];
  if (before == op || before == node.before) return true;
  const Step back{op, node.option, node.before};
  const int left = node.after;
  if (!place(op, option, before)) {
    place(op, back.option, back.before);
    return false;
  }
  steps_.push_back(back);
  for (const int changed : {op, left, node.after}) {
    if (is_operation(changed)) touched_.push_back(changed);
  }
  return true;
}

void Timeline::take_back() {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step)
    place(step->op, step->option, step->before);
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
  for (const int op : touched_) {
    wake(op);
    first = std::min(first, nodes_[op].rank);
    last_touched = std::max(last_touched, nodes_[op].rank);
  }
  double added_unrest = 0, added_tardiness = 0;
  const auto delay = [&](int node) { return nodes_[node].end - nodes_[node].kept_end; };
  const double margin = limit + mean_duration + 1e-9;
  double bound = 0;
  int visited = 0, word = first >> 6;
  bool hopeless = false;
  const int words = static_cast<int>(waiting_.size()) - 1;
  for (; word < words && !hopeless; word += !hopeless) {
    while (waiting_[word] != 0 && !hopeless) {
      const int rank = word * 64 + std::countr_zero(waiting_[word]), op = order_[rank];
      waiting_[word] &= waiting_[word] - 1;
      Node& node = nodes_[op];
      Visit& visit = visits_[visited++] = {op, 0, node.start, 0};
      const Span span = time<kPlain>(node, visit.parent);
      node.start = span.start;
      node.end = span.end;
      if (unrest_price > 0) added_unrest += (visit.unrest = unrest_of(op)) - node.unrest;
      if (span.end != node.kept_end) {
        wake(node.after);
        wake(node.target);
        if (!is_operation(node.target)) {
          const int order = shop_.order_of[op];
          const double added = weight[order] * (std::max(0.0, span.end - due[order]) -
                                                std::max(0.0, node.kept_end - due[order]));
          added_tardiness += added;
          bound += added - (node.kept_end > due[order] ? weight[order] * delay(op) : 0);
        }
      }
      if (rank > last_touched) {
        bound += node.flow * (delay(op) - delay(node.parent));
      } else if (rank == last_touched) {
        for (int at = 0; at < visited; ++at) {
          const Node& seen = nodes_[visits_[at].op];
          bound += seen.flow * (delay(visits_[at].op) - delay(seen.parent));
        }
      }
      hopeless = rank >= last_touched && bound + unrest_price * added_unrest * 0.5 > margin;
    }
  }
  work += visited + 8;
  if (hopeless || added_tardiness + unrest_price * added_unrest > limit) {
    std::fill(waiting_.begin() + word, waiting_.end(), 0);
    for (int at = 0; at < visited; ++at) {
      Node& node = nodes_[visits_[at].op];
      node.start = visits_[at].start;
      node.end = node.kept_end;
    }
    return false;
  }
  for (int at = 0; at < visited; ++at) {
    Node& node = nodes_[visits_[at].op];
    node.parent = visits_[at].parent;
    node.kept_end = node.end;
    node.unrest = visits_[at].unrest;
  }
  tardiness += added_tardiness;
  unrest += added_unrest;
  return true;
}

bool Timeline::settle(double limit) {
  if (steps_.empty()) return false;
  const bool kept = shop_.is_plain() ? sweep<true>(limit) : sweep<false>(limit);
  if (kept) steps_.clear();
  take_back();
  return kept;
}

}  // namespace forestep::jobshop
