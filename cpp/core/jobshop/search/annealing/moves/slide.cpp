// An operation goes a few places along its own machine, within what its order allows.

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {
namespace {

bool slide(Attempt& attempt) {
  Timeline& line = attempt.line;
  const int op = attempt.pick_operation();
  const Timeline::Node& node = line[op];
  const int prior = line.before(op), next = line.after(op);
  if (attempt.random.chance(0.5)) {
    const double earliest = line.arrival(op);
    int before = prior;
    do {
      if (!line.is_operation(before) || before == node.source ||
          line[before].end < earliest - 2 * line.mean_duration * !line.shop.changeovers.empty())
        break;
      before = line.before(before);
    } while (attempt.random.chance(0.6));
    if (before == prior) return false;
    const Timeline::Run runs[]{{op, op}, {line.after(before), prior}};
    return attempt.promising(line.estimate_runs(before, runs, next)) &&
           line.move(op, node.option, before,
                     std::min(attempt.start_after(op, before), line[line.after(before)].start));
  }
  const double latest = node.target == Timeline::kNone ? kNever : line[node.target].end;
  int before = op;
  do {
    const int ahead = line.after(before);
    if (!line.is_operation(ahead) || ahead == node.target || line[ahead].start > latest) break;
    before = ahead;
  } while (attempt.random.chance(0.6));
  if (before == op) return false;
  const Timeline::Run runs[]{{next, before}, {op, op}};
  return attempt.promising(line.estimate_runs(prior, runs, line.after(before))) &&
         line.move(op, node.option, before, line[before].end);
}

}  // namespace

const Move kSlide{"slide", [](const Shop&, const Previous&) { return 0.45; }, slide};

}  // namespace forestep::jobshop
