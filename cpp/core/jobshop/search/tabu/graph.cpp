#include "core/jobshop/search/tabu/graph.hpp"

#include <cmath>
#include <cstring>

#include "core/jobshop/bounds/bounds.hpp"

namespace forestep::jobshop {
namespace {

constexpr Tick kEndOfTime = 1 << 30;

// As fine as the longest possible path allows, and exact where the times share a step.
double ticks_per_unit(const Shop& shop, const std::vector<double>& opens, double origin) {
  const auto most = [](const std::vector<double>& times) {
    return times.empty() ? 0 : *std::max_element(times.begin(), times.end());
  };
  double horizon = std::max(most(shop.release), most(opens)) - origin +
                   most(shop.changeovers) * shop.operations();
  const auto durations = shop.option_duration.begin();
  for (int op = 0; op < shop.operations(); ++op) {
    horizon +=
        *std::max_element(durations + shop.first_option[op], durations + shop.first_option[op + 1]);
  }
  const double finest = (1 << 29) / std::max(horizon, 1e-6), step = time_step(shop);
  return finest * step >= 1 ? std::floor(finest * step) / step : finest;
}

}  // namespace

TickShop::TickShop(const Shop& shop, std::span<const double> prices)
    : shop(shop),
      nodes(shop.operations() + shop.orders() + 1),
      origin(*std::min_element(shop.release.begin(), shop.release.end())),
      operation(nodes),
      release(nodes),
      first_slot(shop.machines() + 1) {
  // A first changeover may run before any order arrives.
  if (!shop.changeovers.empty())
    origin = std::min(origin, *std::min_element(shop.ready.begin(), shop.ready.end()));
  std::vector<double> opens;
  for (int machine = 0; machine < shop.machines(); ++machine)
    opens.push_back(shop.machine_opens(machine, std::max(shop.ready[machine], origin)));
  per_unit = ticks_per_unit(shop, opens, origin);
  const auto ticks = [&](double time) {
    return static_cast<Tick>(std::max(time, 0.0) * per_unit + 0.5);
  };
  for (std::size_t at = 0; at < shop.option_machine.size(); ++at) {
    const int machine = shop.option_machine[at];
    const Tick duration = std::max(1, ticks(shop.option_duration[at]));
    options.push_back({machine, duration, static_cast<float>(duration * prices[machine])});
    ++first_slot[machine + 1];
  }
  for (int machine = 0; machine < shop.machines(); ++machine) {
    first_slot[machine + 1] += first_slot[machine] + 3;
    ready.push_back(ticks(opens[machine] - origin));
  }
  for (int op = 0; op < shop.operations(); ++op) {
    operation[node(op)] = op;
    if (shop.is_first(op)) release[node(op) - 1] = ticks(shop.release[shop.order_of[op]] - origin);
  }
  if (shop.changeovers.empty()) return;

  // Row 0 and column 0 hold zeros, for a machine with no initial family and for a machine's end.
  const std::size_t width = shop.families + 1, table = width * (shop.from_families + 1);
  stride = shop.changeover_stride ? table : 0;
  changeovers.resize(stride ? table * shop.machines() : table);
  for (int machine = 0; machine < (stride ? shop.machines() : 1); ++machine) {
    for (int from = 0; from < shop.from_families; ++from) {
      for (int to = 0; to < shop.families; ++to) {
        changeovers[machine * stride + (from + 1) * width + to + 1] =
            ticks(shop.changeover(machine, from, to));
      }
    }
  }
  row.resize(nodes);
  column.resize(nodes);
  for (int op = 0; op < shop.operations(); ++op) {
    column[node(op)] = shop.family[op] + 1;
    row[node(op)] = column[node(op)] * width;
  }
  for (const int family : shop.initial_family) row.push_back((family + 1) * width);
}

Graph::Graph(const TickShop& ticks)
    : ticks(ticks),
      option(ticks.nodes),
      slot(ticks.nodes),
      duration(ticks.nodes),
      end(ticks.release),
      tail(ticks.nodes),
      node_at(ticks.first_slot.back()),
      end_at(node_at.size()),
      tail_at(node_at.size()),
      changeover_at(ticks.changeovers.empty() ? 0 : node_at.size()),
      end_slot(ticks.shop.machines()),
      order_(ticks.shop.operations()),
      rank_(ticks.nodes + ticks.shop.machines()),
      carried_(order_.size()),
      marked_(rank_.size()) {}

void Graph::load(const Solution& solution) {
  const int machines = ticks.shop.machines();
  for (int machine = 0; machine < machines; ++machine) {
    const int first = ticks.first_slot[machine];
    node_at[first] = ticks.nodes + machine;
    end_at[first] = ticks.ready[machine];
    end_slot[machine] = first + 1;
  }
  int rank = 0;
  for (const int op : solution.sequence) {
    const int node = ticks.node(op);
    order_[rank_[node] = rank++] = node;
    option[node] = solution.options[op];
    duration[node] = ticks.options[option[node]].duration;
    node_at[slot[node] = end_slot[machine(node)]++] = node;
    set_changeover(machine(node), slot[node]);
  }
  for (int machine = 0; machine < machines; ++machine) {
    const int last = end_slot[machine];
    node_at[last] = tail_at[last] = 0;
    end_at[last] = kEndOfTime;
    set_changeover(machine, last);
  }
  retime(0, rank - 1);
}

void Graph::save(Solution& solution) const {
  solution.sequence.resize(order_.size());
  solution.options.resize(order_.size());
  for (std::size_t rank = 0; rank < order_.size(); ++rank) {
    const int node = order_[rank], op = ticks.operation[node];
    solution.sequence[rank] = op;
    solution.options[op] = option[node];
  }
}

void Graph::tidy() {
  const int size = static_cast<int>(order_.size());
  for (int rank = 1; rank < size; ++rank) {
    const int node = order_[rank];
    int at = rank;
    for (; at > 0 && end[order_[at - 1]] > end[node]; --at) order_[at] = order_[at - 1];
    order_[at] = node;
  }
  for (int rank = 0; rank < size; ++rank) rank_[order_[rank]] = rank;
}

void Graph::set_changeover(int machine, int at) {
  if (!changeover_at.empty())
    changeover_at[at] = ticks.changeover(machine, node_at[at - 1], node_at[at]);
}

// Moves the slots from `first` up to `last` by one. Node 0 may be among them; its slot is unused.
void Graph::shift(int first, int last, int by) {
  for (auto* values : {&node_at, &end_at, &tail_at, &changeover_at}) {
    if (!values->empty())
      std::memmove(values->data() + first + by, values->data() + first,
                   (last - first) * sizeof(Tick));
  }
  for (int at = first + by; at < last + by; ++at) slot[node_at[at]] = at;
}

// Carries `node`, and whatever hangs on it in between, just beyond `past` in the topological order.
// Returns the far end of what has changed.
template <int kWay>
int Graph::restore_order(int node, int past) {
  const int last = rank_[past];
  int written = rank_[node], count = 0;
  marked_[node] = 1;
  for (int rank = written; rank != last + kWay; rank += kWay) {
    const int other = order_[rank];
    const int hangs = marked_[other] |=
        marked_[other - kWay] | marked_[node_at[slot[other] - kWay]];
    order_[rank_[other] = written] = carried_[count] = other;
    count += hangs;
    written += kWay * (1 - hangs);
  }
  for (int at = 0; at < count; ++at, written += kWay) {
    order_[rank_[carried_[at]] = written] = carried_[at];
    marked_[carried_[at]] = 0;
  }
  return last;
}

void Graph::move(int node, int to_option, int before_slot) {
  const int from = machine(node), to = ticks.options[to_option].machine, old_slot = slot[node];
  int gap = old_slot;
  if (from != to) {
    shift(old_slot + 1, end_slot[from]-- + 1, -1);
    shift(before_slot, end_slot[to]++ + 1, 1);
  } else if (before_slot > old_slot) {
    shift(old_slot + 1, before_slot--, -1);
  } else {
    shift(before_slot, gap++, 1);
  }
  node_at[slot[node] = before_slot] = node;
  option[node] = to_option;
  duration[node] = ticks.options[to_option].duration;
  set_changeover(from, gap);
  set_changeover(to, before_slot);
  set_changeover(to, before_slot + 1);

  const int before = node_at[before_slot - 1], after = node_at[before_slot + 1];
  int first = rank_[node], last = first;
  if (before < ticks.nodes && rank_[before] > first) {
    last = restore_order<1>(node, before);
  } else if (after != 0 && rank_[after] < first) {
    first = restore_order<-1>(node, after);
  }
  retime(first, last);
}

template <bool kChangeovers>
void Graph::retime(int first_rank, int last_rank) {
  const int *order = order_.data(), *slots = slot.data();
  const Tick *durations = duration.data(), *changeovers = changeover_at.data();
  Tick *ends = end.data(), *tails = tail.data(), *ends_at = end_at.data(),
       *tails_at = tail_at.data();
  const auto forward = [&](std::ptrdiff_t rank) {
    const std::ptrdiff_t node = order[rank], at = slots[node];
    const Tick free = ends_at[at - 1] + (kChangeovers ? changeovers[at] : 0);
    ends[node] = ends_at[at] = std::max(ends[node - 1], free) + durations[node];
  };
  const auto backward = [&](std::ptrdiff_t rank) {
    const std::ptrdiff_t node = order[rank], at = slots[node];
    const Tick rest = tails_at[at + 1] + (kChangeovers ? changeovers[at + 1] : 0);
    tails[node] = tails_at[at] = std::max(tails[node + 1], rest) + durations[node];
  };
  // The two sweeps are independent, so running them together hides each one's latency.
  const std::ptrdiff_t size = std::ssize(order_);
  std::ptrdiff_t up = first_rank, down = last_rank;
  for (; up < size && down >= 0; ++up, --down) forward(up), backward(down);
  for (; up < size; ++up) forward(up);
  for (; down >= 0; --down) backward(down);
}

void Graph::retime(int first_rank, int last_rank) {
  changeover_at.empty() ? retime<false>(first_rank, last_rank)
                        : retime<true>(first_rank, last_rank);
  makespan = 0;
  for (const int last : end_slot) {
    makespan = std::max(makespan, node_at[last - 1] < ticks.nodes ? end_at[last - 1] : 0);
  }
}

}  // namespace forestep::jobshop
