// A stretch of an order is laid anew from an earlier or a later time, on the machines that suit it
// then.

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {
namespace {

// Moving more operations at once takes time by their square, and is hardly ever kept.
constexpr int kMostMoved = 64;

struct Target {
  int op, option, before;
  double start;
};

bool shift_order(Attempt& attempt) {
  Timeline& line = attempt.line;
  const Shop& shop = line.shop;
  Random& random = attempt.random;
  int first = attempt.pick_operation();
  const int order = shop.order_of[line[first].operation];
  const auto is_own = [&](int at) {
    return line.is_operation(at) && shop.order_of[line[at].operation] == order;
  };
  const bool earlier = random.chance(0.5), whole = random.chance(0.3);
  const int length = whole ? kMostMoved : 2 + random.below(3);
  for (int back = 1; (whole || earlier) && back < length && is_own(line[first].source); ++back)
    first = line[first].source;
  const double shift = line.mean_duration * random.uniform() * (1 << random.below(whole ? 7 : 5));
  double time = std::max(line.arrival(first), line[first].start + (earlier ? -shift : shift));

  Target targets[kMostMoved];
  int count = 0;
  const auto is_moved = [&](int at) {
    return std::any_of(targets, targets + count,
                       [&](const Target& target) { return target.op == at; });
  };
  for (int at = first, steps = 0; steps < length && is_own(at); at = line[at].target, ++steps) {
    const Timeline::Node& node = line[at];
    double least = kNever, end = time + node.duration;
    for (const int option : {node.option, attempt.pick_option(at)}) {
      if (!line.is_queued(at)) break;
      int before = line.node_at(shop.option_machine[option],
                                earlier ? time : std::max(time, node.start), at);
      while (is_own(before) && (line[before].rank >= node.rank || is_moved(before)))
        before = line.before(before);
      const int worker = line.worker_of(option),
                after = line.after(line.after(before) == at ? at : before);
      const double from = std::max(time, line[before].end);
      const double there =
          worker < 0 ? time : std::max(time, line[line.node_at(worker, from, at)].end);
      const Span span =
          shop.time(node.operation, option, line[before].end, line[before].family, there);
      const double push =
          line.is_operation(after) ? std::max(0.0, span.end - line[after].start) : 0;
      const double cost = span.end + shop.option_duration[option] + push;
      if (cost < least) least = cost, end = span.end, targets[count] = {at, option, before, from};
    }
    count += line.is_queued(at);
    time = end + node.wait;
    line.work += 4;
  }
  // The operation that leads the way moves first, so that no step on the way closes a cycle.
  for (int step = 0; step < count; ++step) {
    const int index = earlier ? step : count - 1 - step;
    auto [at, option, before, start] = targets[index];
    for (int prior = 0; prior < index; ++prior) {
      if (line.after(before) == targets[prior].op) before = targets[prior].op;
    }
    if (!line.move(at, option, before, start)) return false;
  }
  return true;
}

}  // namespace

const Move kShiftOrder{
    "shift order",
    [](const Shop& shop, const Previous&) { return shop.operations() > shop.orders() ? 0.02 : 0; },
    shift_order};

}  // namespace forestep::jobshop
