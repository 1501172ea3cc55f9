// A moved operation, and at times those after it, returns to where the previous plan had it.

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {
namespace {

bool put_back(Attempt& attempt) {
  Timeline& line = attempt.line;
  const Previous& previous = line.previous;
  if (line.unsettled.empty()) return false;
  int op = line.unsettled[attempt.random.below(line.unsettled.size())];
  do {
    const int operation = line[op].operation, machine = previous.machine[operation];
    const int option = previous.option(line.shop, operation);
    if (option < 0) break;
    // Below 0 for an operation that the previous plan had before this one on the machine, and above
    // 0 for one that it had after it.
    const auto old_side = [&](int at) {
      const int other = line[at].operation;
      return previous.machine[other] == machine ? previous.start[other] - previous.start[operation]
                                                : 0;
    };
    int before = line.node_at(machine, line[op].start);
    const int near = before;
    for (int at = near; line.is_operation(at) && old_side(at) >= 0; at = line.before(at)) {
      if (old_side(at) > 0) before = line.before(at);
    }
    for (int at = line.after(near); line.is_operation(at) && old_side(at) <= 0;
         at = line.after(at)) {
      if (old_side(at) < 0) before = at;
    }
    if (!line.move(op, option, before,
                   attempt.start_after(op, before == op ? line.before(op) : before)))
      return false;
    op = line[op].target;
  } while (line.is_queued(op) && attempt.random.chance(0.3));
  return true;
}

}  // namespace

const Move kPutBack{
    "put back", [](const Shop&, const Previous& previous) { return previous.matters ? 0.15 : 0; },
    put_back};

}  // namespace forestep::jobshop
