// What a move would cost, without making it. Most moves are dropped on these estimates alone.

#include "core/jobshop/search/annealing/timeline.hpp"

namespace forestep::jobshop {

FORESTEP_INLINE double Timeline::start_cost(const Node& node, double start) const {
  const double delay = start - node.start;
  return node.flow * delay + slack_price * std::max(0.0, delay - node.slack);
}

// What it costs an operation's own order when it runs over `span`.
FORESTEP_INLINE double Timeline::order_cost(int op, Span span) const {
  const Node& node = nodes_[op];
  double cost = 0;
  if (node.charge >= 0)
    cost = charges_[node.charge].cost(span) - charges_[node.charge].cost(node.span());
  each_target(op, [&](int at) FORESTEP_LAMBDA {
    const Node& target = nodes_[at];
    if (at == kNone || target.before[kMachine] == op) return;
    // When the successor could start but for this operation.
    double free = std::max(target.earliest, nodes_[target.before[kMachine]].end);
    if (!plain_) {
      free = std::max(
          free, nodes_[target.before[kMachine]].end + changeover(machine(at), before(at), at));
      if (target.before[kWorker] != op) free = std::max(free, nodes_[target.before[kWorker]].end);
    }
    if (target.joins) [[unlikely]] {
      for (const int other : sources_[at]) {
        if (other != op) free = std::max(free, nodes_[other].end + nodes_[other].wait);
      }
    }
    free -= node.wait;
    cost += start_cost(target, target.start + std::max(span.end, free) - std::max(node.end, free));
  });
  return cost;
}

// What it costs when a machine or worker is left to `next` at `free`, because `moved` came or went.
FORESTEP_INLINE double Timeline::queue_cost(int next, Side side, double free, int family,
                                            int moved) const {
  const Node& node = nodes_[next];
  if (!plain_ && side == kMachine && node.family >= 0)
    free = shop.set_up(machine(next), free, family, node.family);
  if (!is_operation(next)) {
    if (node.charge < 0) return 0;
    return charges_[node.charge].cost({free, free}) - charges_[node.charge].cost(node.span());
  }
  double start = std::max(free, arrival(next));
  if (!plain_) {
    if (const int other = node.before[1 - side]; other != moved) {
      start = std::max(start, nodes_[other].end +
                                  (side == kWorker ? changeover(machine(next), other, next) : 0));
    }
    start = shop.opens(node.option, start);
  }
  return start_cost(node, start);
}

FORESTEP_INLINE double Timeline::structure_cost(int machine, double changeover,
                                                double duration) const {
  return (prices_.changeover + thrift) * changeover + thrift * machine_prices_[machine] * duration;
}

double Timeline::estimate_removal(Run run) const {
  const int on = machine(run.first), prior = before(run.first), next = after(run.last);
  double cost = queue_cost(next, kMachine, nodes_[prior].end, nodes_[prior].family, run.last);
  for (int at = run.first; at != next; at = after(at)) {
    const Node& node = nodes_[at];
    if (node.resource[kWorker] >= 0 && node.after[kWorker] != after(at))
      cost += queue_cost(node.after[kWorker], kWorker, nodes_[node.before[kWorker]].end, -1, at);
    cost -= structure_cost(on, changeover(on, before(at), at), node.duration);
  }
  return cost + structure_cost(on, changeover(on, prior, next) - changeover(on, run.last, next), 0);
}

double Timeline::estimate_vacancy(int op) const {
  const Node& node = nodes_[op];
  const int on = machine(op), prior = before(op), next = after(op);
  const double saved =
      changeover(on, prior, op) + changeover(on, op, next) - changeover(on, prior, next);
  double cost = -structure_cost(on, saved, node.duration);
  if (node.resource[kWorker] >= 0 && node.after[kWorker] != next)
    cost += queue_cost(node.after[kWorker], kWorker, nodes_[node.before[kWorker]].end, -1, op);
  return cost;
}

double Timeline::estimate_insertion(int op, int option, int prior, int next) const {
  const Node& node = nodes_[op];
  const int on = shop.option_machine[option], worker = worker_of(option);
  double start =
      std::max(arrival(op), shop.set_up(on, nodes_[prior].end, nodes_[prior].family, node.family));
  int worker_next = kNone;
  if (worker >= 0) {
    const Node& last = nodes_[node_at(worker, start, op)];
    start = std::max(start, last.end);
    worker_next = last.after[kWorker] == op ? node.after[kWorker] : last.after[kWorker];
  }
  const Span span = shop.run(option, start, shop.option_duration[option], node.pauses);
  double cost = order_cost(op, span) + queue_cost(next, kMachine, span.end, node.family, op);
  if (worker >= 0 && worker_next != next)
    cost += queue_cost(worker_next, kWorker, span.end, -1, op);
  const double added =
      changeover(on, prior, op) + changeover(on, op, next) - changeover(on, prior, next);
  return cost + structure_cost(on, added, shop.option_duration[option]);
}

// Workers are left out here: each is taken to be there when needed.
double Timeline::estimate_runs(int prior, std::span<const Run> runs, int next) {
  const int on = machine(runs[0].first), old_last = before(next);
  double free = nodes_[prior].end, cost = 0, added = -changeover(on, old_last, next);
  for (const Run& run : runs) {
    added += changeover(on, prior, run.first) - changeover(on, before(run.first), run.first);
    for (int at = run.first; prior != run.last; at = after(prior = at)) {
      const Node& node = nodes_[at];
      const double start =
          std::max(arrival(at), shop.set_up(on, free, nodes_[prior].family, node.family));
      const Span span = shop.run(node.option, start, node.duration, node.pauses);
      cost += order_cost(at, span);
      free = span.end;
      ++work;
    }
  }
  return cost + queue_cost(next, kMachine, free, nodes_[prior].family, old_last) +
         structure_cost(on, added + changeover(on, prior, next), 0);
}

double Timeline::estimate_runs_roughly(int prior, std::span<const Run> runs, int next) const {
  const int on = machine(runs[0].first), old_last = before(next);
  double free = nodes_[prior].end, cost = 0, added = -changeover(on, old_last, next);
  for (const Run& run : runs) {
    const Node &first = nodes_[run.first], &beyond = nodes_[after(run.last)];
    const double setup = changeover(on, prior, run.first);
    const double shift = std::max(arrival(run.first), free + setup) - first.start;
    // The flow that leaves the machine within the run is what enters it, less what goes on.
    cost += shift * std::max(0.0, first.flow - (beyond.parent == run.last ? beyond.flow : 0));
    added += setup - changeover(on, before(run.first), run.first);
    free = nodes_[prior = run.last].end + shift;
  }
  return cost + queue_cost(next, kMachine, free, nodes_[prior].family, old_last) +
         structure_cost(on, added + changeover(on, prior, next), 0);
}

double Timeline::estimate_transfer(Run run, std::span<const int> options, int prior) const {
  const int on = shop.option_machine[options[0]], next = after(prior);
  double free = nodes_[prior].end, cost = -structure_cost(on, changeover(on, prior, next), 0);
  int at = run.first;
  for (const int option : options) {
    const Span span =
        shop.time(nodes_[at].operation, option, free, nodes_[prior].family, arrival(at));
    cost += order_cost(at, span) +
            structure_cost(on, changeover(on, prior, at), shop.option_duration[option]);
    free = span.end;
    at = after(prior = at);
  }
  return cost + queue_cost(next, kMachine, free, nodes_[prior].family, kNone) +
         structure_cost(on, changeover(on, prior, next), 0) + estimate_removal(run);
}

}  // namespace forestep::jobshop
