// How a timeline is made from a solution, or from a window of another timeline.

#include <numeric>

#include "core/jobshop/bounds/bounds.hpp"
#include "core/jobshop/search/annealing/timeline.hpp"

namespace forestep::jobshop {
namespace {

// A missed deadline counts as this many mean durations more, so that one near miss is not traded
// for two.
constexpr double kMiss = 20;
// An arc that leaves a window earns nothing more once it is this many times the smoothing earlier.
constexpr double kReward = 4;
// Beyond its slack, it costs this many times the slack price on top of its flow.
constexpr double kOverrun = 1.5;
// An order counts as partly late within this many times the smoothing of its due time.
constexpr double kDueBlur = 3;
// Flows are averaged over the passes, or they would swing from one set of paths to another.
constexpr double kFlowMemory = 0.8;

// How much an input counts that is `gap` too early to be the one that a node waits for.
double closeness(double gap, double smoothing) {
  const double root = smoothing / (smoothing + std::max(gap, 0.0));
  return root * root * root;
}

}  // namespace

Timeline::Timeline(const Shop& whole, const Previous& running,
                   std::span<const double> machine_prices)
    : shop(whole),
      previous(running),
      mean_duration(mean_shortest_duration(shop)),
      machine_prices_(machine_prices),
      plain_(shop.is_plain()),
      node_of_(shop.operations()),
      queues_(shop.machines() + shop.workers()),
      moves_on_(shop.machines()) {}

int Timeline::add_node() {
  nodes_.emplace_back();
  return static_cast<int>(nodes_.size()) - 1;
}

Charge& Timeline::charge_of(int node) {
  if (nodes_[node].charge < 0) {
    nodes_[node].charge = static_cast<int>(charges_.size());
    charges_.emplace_back().slope[Charge::kDeadline] = prices_.broken;
    charged_.push_back(node);
  }
  return charges_[nodes_[node].charge];
}

// Makes the nodes of the operations, their queues, and the arcs between them.
void Timeline::begin_loading(std::span<const std::int32_t> operations,
                             std::span<const std::int32_t> options) {
  for (int node = 1; node <= size_; ++node) node_of_[nodes_[node].operation] = kNone;
  size_ = static_cast<int>(operations.size());
  nodes_.assign(head(static_cast<int>(queues_.size())), {});
  nodes_[kNone].start = kNever;
  charges_.clear();
  charged_.clear();
  arcs_.clear();
  structure_ = {};
  softened_ = false;
  counts_moves_ = previous.matters;
  for (int resource = 0; resource < std::ssize(queues_); ++resource) {
    const Side side = resource < shop.machines() ? kMachine : kWorker;
    Node &first = nodes_[head(resource)], &last = nodes_[tail(resource)];
    first.resource[side] = last.resource[side] = resource;
    first.after[side] = tail(resource);
    last.before[side] = head(resource);
    first.end =
        side == kMachine ? shop.ready[resource] : shop.worker_ready[resource - shop.machines()];
    if (side == kMachine) first.family = shop.initial_family[resource];
  }
  for (int at = 1; at <= size_; ++at) {
    Node& node = nodes_[at];
    const int op = node.operation = operations[at - 1];
    node_of_[op] = at;
    node.earliest = shop.earliest[op];
    node.wait = shop.wait[op];
    node.family = shop.family[op];
    node.pauses = shop.may_pause[op];
    take_option(at, options[at - 1]);
    for (const Side side : {kMachine, kWorker}) {
      if (node.resource[side] >= 0 && !shop.outside[node.resource[kMachine]])
        link(at, side, nodes_[tail(node.resource[side])].before[side]);
    }
    for (const int source : shop.predecessors(op)) {
      if (node_of_[source] != kNone) arcs_.push_back({node_of_[source], at});
    }
    if (shop.is_pinned(op))
      charge_of(at).pin = shop.pinned_start[op] + tolerance(shop.pinned_start[op]);
  }
}

// The charge goes onto the order's final operation or, if it has several, onto a node after them.
void Timeline::charge_order(int order, const Timeline* whole) {
  const int first = shop.first_operation[order], last = shop.first_operation[order + 1] - 1;
  int node = node_of_[last];
  for (int op = first; op < last && !shop.is_chains; ++op) {
    if (!shop.is_final(op)) continue;
    node = add_node();
    nodes_[node].joins = true;
    for (; op <= last; ++op) {
      if (!shop.is_final(op)) continue;
      if (node_of_[op] != kNone) {
        arcs_.push_back({node_of_[op], node});
      } else {
        nodes_[node].earliest = std::max(nodes_[node].earliest, (*whole)[whole->node_of_[op]].end);
      }
    }
  }
  if (node == kNone) return;
  Charge& charge = charge_of(node);
  charge.is_order = true;
  charge.set(Charge::kHurry, 0, prices_.flow + prices_.rush * shop.rush[order]);
  if (const double price = prices_.tardiness * shop.weight[order]; price > 0)
    charge.set(Charge::kDue, prices_.due.empty() ? shop.due[order] : prices_.due[order], price);
  charge.knee[Charge::kDeadline] = shop.deadline[order] + tolerance(shop.deadline[order]);
  charge.miss = kMiss * mean_duration;
}

void Timeline::finish_loading() {
  const int count = static_cast<int>(nodes_.size());
  for (const auto [from, to] : arcs_) {
    nodes_[to].joins |= nodes_[to].source != kNone;
    nodes_[from].forks |= nodes_[from].target != kNone;
    if (nodes_[to].source == kNone) nodes_[to].source = from;
    if (!nodes_[from].forks) nodes_[from].target = to;
  }
  sources_ = Lists(count, arcs_, &Arc::to, &Arc::from);
  targets_ = Lists(count, arcs_, &Arc::from, &Arc::to);
  order_.resize(size_);
  std::iota(order_.begin(), order_.end(), 1);
  for (const int node : charged_) {
    if (node > size_) order_.push_back(node);
  }
  carried_.resize(order_.size() + 1);
  visits_.resize(order_.size());
  // Whatever is not timed has a rank in the last word of `waiting_`, which no sweep reads.
  waiting_.assign(order_.size() / 64 + 2, 0);
  for (Node& node : nodes_) {
    node.rank = static_cast<int>(waiting_.size() - 1) * 64;
    node.kept_end = node.end;
  }
  for (int resource = 0; resource < std::ssize(queues_); ++resource) {
    nodes_[head(resource)].start = nodes_[head(resource)].end;
    nodes_[tail(resource)].start = kNever;
  }
  queued.clear();
  for (const int at : order_) {
    Node& node = nodes_[at];
    const Span span = time<false>(at, node.parent);
    node.start = span.start;
    node.end = node.kept_end = span.end;
    if (is_queued(at)) queued.push_back(at);
  }
  kept_structure_ = structure_;
  refresh();
}

void Timeline::load(const Solution& solution, const Prices& prices) {
  prices_ = prices;
  is_window_ = false;
  first_rank_ = 0;
  std::vector<std::int32_t> options;
  for (const int op : solution.sequence) options.push_back(solution.options[op]);
  begin_loading(solution.sequence, options);
  for (int order = 0; order < shop.orders(); ++order) charge_order(order, nullptr);
  finish_loading();
}

void Timeline::save(Solution& solution) const {
  for (int rank = 0; rank < size_; ++rank) {
    const Node& node = nodes_[order_[rank]];
    solution.sequence[first_rank_ + rank] = node.operation;
    solution.options[node.operation] = node.option;
  }
}

// Calls `visit(node, time)` for all that a node waits for.
template <class Visitor>
void Timeline::each_input(int at, Visitor visit) const {
  const Node& node = nodes_[at];
  visit(kNone, node.earliest);
  each_source(at, [&](int source) {
    if (source != kNone) visit(source, nodes_[source].end + nodes_[source].wait);
  });
  if (const int other = node.before[kWorker]; other != kNone) visit(other, nodes_[other].end);
  if (const int other = before(at); other != kNone)
    visit(other, shop.set_up(machine(at), nodes_[other].end, nodes_[other].family, node.family));
}

// The part of a node's flow that goes to an input which is there at `ready`.
double Timeline::share_of_flow(int at, double ready, double smoothing) const {
  double last = 0, total = 0;
  each_input(at, [&](int, double time) { last = std::max(last, time); });
  each_input(at, [&](int, double time) { total += closeness(last - time, smoothing); });
  return closeness(last - ready, smoothing) / total;
}

// Exact flows jump from path to path with every small change. These are what a delay costs on
// average once the rest has been rearranged a little: each node shares its flow among all inputs
// that come within about `smoothing` of deciding its start.
void Timeline::smooth_flows(double smoothing) {
  for (Node& node : nodes_) node.flow = 0;
  for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
    Node& node = nodes_[*at];
    for (int term = 0; node.charge >= 0 && term < Charge::kDeadline; ++term) {
      const Charge& charge = charges_[node.charge];
      node.flow +=
          charge.slope[term] *
          std::clamp(0.5 + (node.end - charge.knee[term]) / (2 * kDueBlur * smoothing), 0.0, 1.0);
    }
    double last = 0, total = 0;
    each_input(*at, [&](int, double time) { last = std::max(last, time); });
    each_input(*at, [&](int, double time) { total += closeness(last - time, smoothing); });
    each_input(*at, [&](int input, double time) {
      nodes_[input].flow += node.flow * closeness(last - time, smoothing) / total;
    });
  }
  last_starts_.assign(nodes_.size(), kNever);
  for (auto at = order_.rbegin(); (shop.has_pins || shop.has_deadlines) && at != order_.rend();
       ++at) {
    const Node& node = nodes_[*at];
    const double promised =
        node.charge < 0 ? kNever : charges_[node.charge].promised_end(node.span());
    last_starts_[*at] = latest_start(*at, promised, [&](int next) { return last_starts_[next]; });
  }
  usual_flows_.resize(shop.operations(), -1);
  for (int at = 1; at <= size_; ++at) {
    double& usual = usual_flows_[nodes_[at].operation];
    nodes_[at].flow = usual =
        usual < 0 ? nodes_[at].flow : kFlowMemory * usual + (1 - kFlowMemory) * nodes_[at].flow;
  }
}

// The arc into `next` of the whole is there at `ready`, which is `lag` after `node` ends.
void Timeline::charge_exit(int node, const Timeline& whole, int next, double ready, double lag,
                           double smoothing) {
  const Node& outer = whole[next];
  const double own = outer.flow * whole.share_of_flow(next, ready, smoothing);
  Charge& charge = charge_of(node);
  charge.knee[Charge::kDeadline] = whole.last_starts_[next] - lag + tolerance(ready);
  charge.set(Charge::kHurry, ready - lag - kReward * smoothing, own);
  charge.set(Charge::kDue, outer.start - lag, outer.flow - own);
  charge.set(Charge::kTarget, outer.start + outer.slack - lag, kOverrun * slack_price);
}

void Timeline::load_window(const Timeline& whole, int from, int to, double smoothing) {
  prices_ = whole.prices_;
  slack_price = whole.slack_price;
  is_window_ = true;
  first_rank_ = from;
  std::vector<std::int32_t> operations, options;
  for (int rank = from; rank < to; ++rank) {
    operations.push_back(whole[whole.order_[rank]].operation);
    options.push_back(whole[whole.order_[rank]].option);
  }
  begin_loading(operations, options);

  for (int resource = 0; resource < std::ssize(queues_); ++resource) {
    const std::vector<int>& all = whole.queues_[resource];
    const auto first_from = [&](int rank) {
      return std::ranges::partition_point(all, [&](int at) { return whole[at].rank < rank; });
    };
    if (const auto inside = first_from(from); inside != all.begin()) {
      nodes_[head(resource)].end = whole[inside[-1]].end;
      if (resource < shop.machines()) nodes_[head(resource)].family = whole[inside[-1]].family;
    }
    if (const auto next = first_from(to); next != all.end()) {
      const Side side = resource < shop.machines() ? kMachine : kWorker;
      const Node& last = whole[whole[*next].before[side]];
      double ready = last.end;
      if (side == kMachine) {
        nodes_[tail(resource)].family = whole[*next].family;
        ready = shop.set_up(resource, last.end, last.family, whole[*next].family);
      }
      charge_exit(tail(resource), whole, *next, ready, 0, smoothing);
    }
  }

  std::vector<int> ending;
  for (const int op : operations) {
    if (shop.is_final(op)) ending.push_back(shop.order_of[op]);
  }
  std::ranges::sort(ending);
  ending.erase(std::unique(ending.begin(), ending.end()), ending.end());
  for (const int order : ending) charge_order(order, &whole);

  for (int at = 1; at <= size_; ++at) {
    const int op = nodes_[at].operation, outer = whole.node_of_[op];
    for (const int source : shop.predecessors(op)) {
      const Node& done = whole[whole.node_of_[source]];
      if (done.rank < from)
        nodes_[at].earliest = std::max(nodes_[at].earliest, done.end + done.wait);
    }
    for (const int target : shop.successors(op)) {
      if (node_of_[target] != kNone) continue;
      // A node has room for one charge.
      const int node = nodes_[at].charge < 0 ? at : add_node();
      if (node != at) arcs_.push_back({at, node});
      charge_exit(node, whole, whole.node_of_[target], whole[outer].end + shop.wait[op],
                  node == at ? shop.wait[op] : 0, smoothing);
    }
  }
  if (prices_.makespan > 0) {
    const auto order = std::ranges::find_if(whole.charges_, &Charge::is_order);
    aim_at(order->knee[Charge::kTarget]);
  }
  finish_loading();
}

}  // namespace forestep::jobshop
