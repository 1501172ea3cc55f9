// Consecutive operations move together, and so keep the changeovers between them: along their
// machine, in exchange for another block, or onto another machine. A block is often a whole batch
// of one family, and often goes next to another batch of that family.

#include "core/jobshop/search/annealing/moves/move.hpp"

namespace forestep::jobshop {
namespace {

using Run = Timeline::Run;
constexpr int kDraws = 10;  // For a short changeover.
constexpr int kLongestBlock = 32, kFarthest = 128, kBatchReach = 24;

int neighbour(const Timeline& line, int at, bool later) {
  return later ? line.after(at) : line.before(at);
}

// The last operation of the batch that `at` is in, in one direction.
int batch_end(const Timeline& line, int at, bool later) {
  for (int count = 1, next; count < kLongestBlock / 2; ++count, at = next) {
    next = neighbour(line, at, later);
    if (!line.is_operation(next) || line[next].family != line[at].family) break;
  }
  return at;
}

// A block around `op`: its whole batch, one end of that, or some operations whatever their family.
Run pick_block(Attempt& attempt, int op) {
  const Timeline& line = attempt.line;
  const int kind = attempt.random.below(8);
  if (kind < 4 && line.shop.families < line.shop.operations()) {
    return {kind == 0 ? op : batch_end(line, op, false),
            kind == 1 ? op : batch_end(line, op, true)};
  }
  Run run{op, op};
  for (int more = attempt.random.below(2 << attempt.random.below(4));
       more > 0 && line.is_operation(line.after(run.last)); --more)
    run.last = line.after(run.last);
  return run;
}

// An operation beyond one end of the block, near ones more often; or none.
int pick_beyond(Attempt& attempt, Run block, bool later) {
  const Timeline& line = attempt.line;
  const int edge = later ? block.last : block.first;
  const std::vector<int>& queue = line.queue(line.machine(edge));
  const int place = std::min(line[edge].place, static_cast<int>(queue.size()) - 1);
  const int room = later ? static_cast<int>(queue.size()) - 1 - place : place;
  if (room <= 0) return Timeline::kNone;
  const int distance =
      1 + attempt.random.below(std::min(room, kFarthest >> 2 * attempt.random.below(3)));
  const int other = queue[later ? place + distance : place - distance];
  const bool valid = line.machine(other) == line.machine(edge) && other != edge &&
                     (line[other].rank > line[edge].rank) == later;
  return valid ? other : Timeline::kNone;
}

// The last operation before the next one of `family` in one direction; or none.
int reach_family(const Timeline& line, int from, int family, bool later) {
  for (int count = 0, at = from; count < kBatchReach && line.is_operation(at); ++count) {
    const int next = neighbour(line, at, later);
    if (line[next].family == family && line[at].family != family) return at;
    at = next;
  }
  return Timeline::kNone;
}

// Puts a block directly after `before`. The operation that leads the way moves first.
bool move_block(Timeline& line, Run block, int before, bool later,
                std::span<const int> options = {}) {
  int ops[kLongestBlock + 1], count = 0;
  for (int at = block.first; count == 0 || ops[count - 1] != block.last; at = line.after(at))
    ops[count++] = at;
  const double shift = line[before].end - line[block.first].start;
  for (int step = 0; step < count; ++step) {
    const int index = later ? count - 1 - step : step, at = ops[index];
    if (!line.move(at, options.empty() ? line[at].option : options[index], before,
                   line[at].start + shift))
      return false;
    if (!later) before = at;
  }
  return true;
}

bool promising(Attempt& attempt, int before, std::span<const Run> runs, int after) {
  Timeline& line = attempt.line;
  return attempt.promising(line.estimate_runs_roughly(before, runs, after)) &&
         attempt.promising(line.estimate_runs(before, runs, after));
}

bool shift_block(Attempt& attempt) {
  Timeline& line = attempt.line;
  const Run block = pick_block(attempt, attempt.pick_operation());
  const bool later = attempt.random.chance(0.5);
  const int edge = later ? block.last : block.first, nearest = neighbour(line, edge, later);
  int passed = Timeline::kNone;
  if (line.shop.families < line.shop.operations() && attempt.random.chance(0.5))
    passed = reach_family(line, nearest, line[edge].family, later);
  if (passed == Timeline::kNone) passed = pick_beyond(attempt, block, later);
  if (passed == Timeline::kNone) return false;
  if (later) {
    const Run runs[]{{nearest, passed}, block};
    return promising(attempt, line.before(block.first), runs, line.after(passed)) &&
           move_block(line, block, passed, true);
  }
  const Run runs[]{block, {passed, nearest}};
  return promising(attempt, line.before(passed), runs, line.after(block.last)) &&
         move_block(line, block, line.before(passed), false);
}

bool swap_blocks(Attempt& attempt) {
  Timeline& line = attempt.line;
  const int op = attempt.pick_operation();
  const bool singles = attempt.random.chance(0.4);
  const Run one = singles ? Run{op, op} : pick_block(attempt, op);
  const int beyond = pick_beyond(attempt, one, true);
  if (beyond == Timeline::kNone) return false;
  const Run other = singles ? Run{beyond, beyond} : pick_block(attempt, beyond);
  if (line[other.first].rank <= line[line.after(one.last)].rank) return false;
  const int before = line.before(one.first), middle_last = line.before(other.first);
  const Run runs[]{other, {line.after(one.last), middle_last}, one};
  return promising(attempt, before, runs, line.after(other.last)) &&
         move_block(line, other, before, false) && move_block(line, one, middle_last, true);
}

// Two neighbouring runs change places if that looks good. The shorter one is carried.
bool trade_places(Attempt& attempt, Run early, Run late) {
  Timeline& line = attempt.line;
  const Run runs[]{late, early};
  if (!promising(attempt, line.before(early.first), runs, line.after(late.last))) return false;
  const auto carried = [&](bool done) { return done || (line.take_back(), false); };
  int one = early.first, other = late.first;
  for (int count = 1; count < kLongestBlock;
       ++count, one = line.after(one), other = line.after(other)) {
    if (one == early.last) return carried(move_block(line, early, late.last, true));
    if (other == late.last) return carried(move_block(line, late, line.before(early.first), false));
  }
  return false;
}

// Two neighbouring runs that change places make three new changeovers, and three at random are
// hardly ever short. So the first is chosen for being short, and the others are searched for.
bool shortcut(Attempt& attempt) {
  Timeline& line = attempt.line;
  const int from = attempt.pick_operation(), machine = line.machine(from);
  const auto setup = [&](int one, int other) { return line.changeover(machine, one, other); };
  const std::vector<int>& queue = line.queue(machine);
  const int reach = kFarthest >> attempt.random.below(6), place = line[from].place;
  const int first = std::max(0, place - reach),
            count = std::min(static_cast<int>(queue.size()), place + reach) - first;
  const int next = line.after(from);
  int to = Timeline::kNone;
  double least = kNever;
  for (int draws = 0; draws < kDraws && count > 0; ++draws) {
    const int other = queue[first + attempt.random.below(count)];
    const double time = other == from || other == next ? kNever : setup(from, other);
    to = time < least ? other : to;
    least = std::min(least, time);
  }
  if (to == Timeline::kNone || line.machine(to) != machine) return false;
  const int prior = line.before(to);
  const double broken = setup(from, next) + setup(prior, to);
  const double allowed = broken - least + 0.5 * broken * attempt.random.uniform();
  // The third cut is after `cut`: beyond `to` if that is ahead, and else between the two.
  const bool ahead = line[to].rank > line[from].rank;
  for (int cut = to, steps = 0; line.is_operation(cut) && cut != from && steps < reach;
       cut = line.after(cut), ++steps) {
    const int beyond = line.after(cut);
    line.work += steps % 2;
    if (setup(prior, beyond) + setup(cut, next) - setup(cut, beyond) > allowed) continue;
    if (ahead ? trade_places(attempt, {next, prior}, {to, cut})
              : trade_places(attempt, {to, cut}, {beyond, from}))
      return true;
  }
  return false;
}

bool transfer_block(Attempt& attempt) {
  Timeline& line = attempt.line;
  const int op = attempt.pick_operation(),
            machine = line.shop.option_machine[attempt.pick_option(op)];
  if (machine == line.machine(op)) return false;
  // The part of the block around `op` that the other machine can do.
  const Run wanted = pick_block(attempt, op);
  Run block{op, op};
  while (block.first != wanted.first && attempt.option_on(line.before(block.first), machine) >= 0)
    block.first = line.before(block.first);
  int options[kLongestBlock + 1], count = 0;
  for (int at = block.first; (options[count] = attempt.option_on(at, machine)) >= 0;
       at = line.after(at)) {
    ++count;
    if ((block.last = at) == wanted.last) break;
  }
  const double start = line[block.first].start;
  const double time = start + (attempt.random.uniform() - 0.5) * line.mean_duration *
                                  (2 << attempt.random.below(5));
  int before = line.node_at(machine, std::max(time, line.arrival(block.first)));
  if (line[before].family != line[op].family && attempt.random.chance(0.7)) {
    const bool later = attempt.random.chance(0.5);
    const int passed = reach_family(line, before, line[op].family, later);
    if (passed != Timeline::kNone) before = later ? passed : line.before(passed);
  }
  line.work += 2 * count;
  const std::span<const int> chosen(options, count);
  return attempt.promising(line.estimate_transfer(block, chosen, before)) &&
         move_block(line, block, before, line[before].end > start, chosen);
}

// Without changeovers, far moves pay only where no other operation of the order is in the way.
double share_along(const Shop& shop, const Previous&) {
  const double lone = static_cast<double>(shop.orders()) / shop.operations();
  return lone > 0.6 ? 1 : shop.changeovers.empty() ? 0 : 0.12;
}

}  // namespace

const Move kShiftBlock{"shift block", share_along, shift_block};
const Move kSwapBlocks{
    "swap blocks",
    [](const Shop& shop, const Previous& previous) { return share_along(shop, previous) / 2; },
    swap_blocks};
const Move kShortcut{"shortcut",
                     [](const Shop& shop, const Previous& previous) {
                       return shop.changeovers.empty() ? 0 : share_along(shop, previous);
                     },
                     shortcut};
const Move kTransferBlock{"transfer block",
                          [](const Shop& shop, const Previous&) {
                            return shop.is_flexible() && !shop.changeovers.empty() ? 0.1 : 0;
                          },
                          transfer_block};

}  // namespace forestep::jobshop
