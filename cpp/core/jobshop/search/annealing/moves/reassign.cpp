// An operation takes another machine or worker, at some time between its order's neighbours.

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {
namespace {

bool reassign(Attempt& attempt) {
  Timeline& line = attempt.line;
  const int op = attempt.pick_operation(), option = attempt.pick_option(op);
  const Timeline::Node& node = line[op];
  if (option == node.option) return false;
  const double reach = 4 * line.mean_duration;
  const double latest = std::max(node.start, std::min(line[node.target].start, node.end + reach));
  // An operation that has long been waiting may go anywhere in that time.
  const double arrival = line.arrival(op), spare = std::max(0.0, node.start - reach - arrival);
  int before = line.node_at(line.shop.option_machine[option],
                            arrival + spare * std::min(1.0, 2 * attempt.random.uniform()), op);
  int best = before;
  double least = kNever;
  for (int places = 0; places < 8; ++places) {
    const int after = line.after(line.after(before) == op ? op : before);
    const double estimate = line.estimate_insertion(op, option, before, after) +
                            0.5 * attempt.unit * attempt.random.uniform();
    if (estimate < least) least = estimate, best = before;
    ++line.work;
    if (!line.is_operation(after) || line[after].start >= latest) break;
    before = after;
  }
  return attempt.promising(least + line.estimate_removal({op, op}) - 0.5 * attempt.unit +
                           attempt.margin) &&
         line.move(op, option, best, attempt.start_after(op, best));
}

}  // namespace

const Move kReassign{
    "reassign", [](const Shop& shop, const Previous&) { return shop.is_flexible() ? 0.28 : 0; },
    reassign};

}  // namespace forestep::jobshop
