#include "core/jobshop/search/annealing/annealer.hpp"

#include <cmath>

namespace forestep::jobshop {
namespace {

// Moving more operations at once takes time by their square, and is hardly ever kept.
constexpr int kMostMoved = 64;

}  // namespace

Annealer::Annealer(const Shop& shop, const Previous& previous)
    : shop_(shop), previous_(previous), line_(shop, previous) {
  unit_ = line_.mean_duration * line_.mean_weight;
  // Rounded, so that the last bit of a library's logarithm cannot change a seeded run.
  for (double at = 0.5; at < 256; ++at)
    tolerances_.push_back(std::round(-1024 * std::log(at / 256)) / 1024);
}

int Annealer::pick_operation() {
  const std::vector<int>& critical = line_.critical;
  if (critical.empty() || random_.chance(0.3)) return random_.below(shop_.operations());
  return critical[random_.below(critical.size())];
}

// Another option if there is one, more often a short one.
int Annealer::pick_option(int op) {
  const int first = shop_.first_option[op], others = shop_.first_option[op + 1] - first - 1;
  if (others == 0) return first;
  int best = -1;
  for (int draws = 1 + random_.below(1 + others / 2); draws > 0; --draws) {
    int option = first + random_.below(others);
    option += option >= line_[op].option;
    if (best < 0 || shop_.option_duration[option] < shop_.option_duration[best]) best = option;
  }
  return best;
}

// A few places along its own machine, within what its order allows.
bool Annealer::slide(int op) {
  const Timeline::Node& node = line_[op];
  int before = node.before;
  if (random_.chance(0.5)) {
    const double earliest = line_[node.source].end;
    do {
      if (!line_.is_operation(before) || before == node.source || line_[before].end <= earliest)
        break;
      before = line_[before].before;
    } while (random_.chance(0.6));
  } else {
    const double latest = line_[node.target].end;
    int next = node.after;
    do {
      if (!line_.is_operation(next) || next == node.target || line_[next].start >= latest) break;
      before = next;
      next = line_[next].after;
    } while (random_.chance(0.6));
  }
  return before != node.before && promising(line_.estimate_slide(op, before)) &&
         line_.move(op, node.option, before);
}

// Joins the next batch of its family on its machine, alone or with the rest of its own batch.
bool Annealer::join_family(int op) {
  const Timeline::Node& node = line_[op];
  const bool later = random_.chance(0.5);
  const auto next = [&](int at, bool forwards) {
    return forwards ? line_[at].after : line_[at].before;
  };
  const auto is_kin = [&](int at) {
    return line_.is_operation(at) && line_[at].family == node.family;
  };
  int leader = op, count = 1;
  for (; is_kin(next(leader, later)); ++count) leader = next(leader, later);
  const bool whole = random_.chance(0.5);
  for (int at = op; whole && is_kin(at = next(at, !later));) ++count;
  int passed = next(leader, later);
  if (!line_.is_operation(passed)) return false;
  // A whole batch may also just change places with its neighbour.
  const bool to_kin = !whole || random_.chance(0.5);
  for (int places = 0; places < 16; ++places) {
    const int ahead = next(passed, later);
    if (!line_.is_operation(ahead) ||
        (to_kin ? is_kin(ahead) : line_[ahead].family != line_[passed].family))
      break;
    passed = ahead;
  }
  if (!whole || count == 1 || count > kMostMoved) {
    const int before = later ? passed : line_[passed].before;
    return promising(line_.estimate_slide(op, before)) && line_.move(op, node.option, before);
  }
  for (int at = leader; count > 0; --count) {
    const int follower = next(at, !later);
    if (!line_.move(at, line_[at].option, later ? passed : line_[passed].before)) return false;
    at = follower;
  }
  return true;
}

// Onto another machine, at some time between its order's neighbours.
bool Annealer::reassign(int op, int option) {
  const Timeline::Node& node = line_[op];
  if (option == node.option) return slide(op);
  const double latest =
      std::max(node.start, std::min(line_[node.target].start, node.end + 4 * line_.mean_duration));
  int before = line_.node_at(shop_.option_machine[option], line_[node.source].end), best = before;
  double least = kNever;
  for (int places = 0; places < 8; ++places) {
    const int after = line_[before].after;
    const double estimate =
        line_.estimate_insertion(op, option, before, after) + 0.5 * unit_ * random_.uniform();
    if (estimate < least) least = estimate, best = before;
    if (!line_.is_operation(after) || line_[after].start >= latest) break;
    before = after;
  }
  return promising(least + line_.estimate_removal(op)) && line_.move(op, option, best);
}

// Takes the place of an operation on another machine, which goes to this one's place if it can.
bool Annealer::exchange(int op) {
  const Timeline::Node& node = line_[op];
  const int option = pick_option(op), machine = node.machine, vacated = node.before;
  if (option == node.option) return slide(op);
  const double time = node.start + (random_.uniform() - 0.5) * 3 * line_.mean_duration;
  const int before =
                line_.node_at(shop_.option_machine[option], std::max(time, line_[node.source].end)),
            other = line_[before].after;
  const int back = line_.is_operation(other) ? shop_.option(other, machine) : -1;
  if (back < 0) return reassign(op, option);
  const double estimate = line_.estimate_insertion(op, option, before, line_[other].after) +
                          line_.estimate_insertion(other, back, vacated, node.after);
  return promising(estimate) && line_.move(op, option, before) && line_.move(other, back, vacated);
}

// Lays a stretch of an order anew from an earlier or a later time, on the machines that suit it
// then.
bool Annealer::shift_order(int op) {
  const int order = shop_.order_of[op];
  const int steps = shop_.first_operation[order + 1] - shop_.first_operation[order];
  const bool earlier = random_.chance(0.5), whole = random_.chance(0.3) && steps <= kMostMoved;
  const int length = 2 + random_.below(3);
  const int first = whole ? shop_.first_operation[order]
                          : std::max(shop_.first_operation[order], earlier ? op - length + 1 : op);
  const int last =
      std::min(shop_.first_operation[order + 1], whole ? shop_.operations() : first + length);
  const double shift = line_.mean_duration * random_.uniform() * (1 << random_.below(5));
  double time =
      std::max(line_[line_[first].source].end, line_[first].start + (earlier ? -shift : shift));
  targets_.clear();
  for (int at = first; at < last; ++at) {
    Target best{};
    double least = kNever, end = 0;
    for (const int option : {line_[at].option, pick_option(at)}) {
      const int machine = shop_.option_machine[option];
      int before = line_.node_at(machine, earlier ? time : std::max(time, line_[at].start));
      while (line_.is_operation(before) && before >= first && before < last)
        before = line_[before].before;
      const double duration = shop_.option_duration[option];
      const Span span = shop_.time(machine, line_[before].end, line_[before].family,
                                   line_[at].family, time, duration);
      int after = line_[before].after;
      if (after == at) after = line_[at].after;
      const double push =
          line_.is_operation(after) ? std::max(0.0, span.end - line_[after].start) : 0;
      const double cost = span.end + duration + push;
      if (cost < least) least = cost, end = span.end, best = {option, before};
    }
    targets_.push_back(best);
    time = end;
  }
  // The operation that leads the way moves first, so that no step on the way closes a cycle.
  for (int step = 0; step < last - first; ++step) {
    const int at = earlier ? first + step : last - 1 - step;
    auto [option, before] = targets_[at - first];
    while (line_[before].after >= first && line_[before].after < at) before = line_[before].after;
    if (!line_.move(at, option, before)) return false;
  }
  return true;
}

// Returns a changed operation, and at times those after it, to where the previous plan had them.
bool Annealer::put_back() {
  int op = line_.unsettled[random_.below(line_.unsettled.size())];
  do {
    const int option = previous_.matters ? shop_.option(op, previous_.machine[op]) : -1;
    if (option < 0) return shift_order(op);
    const double middle = previous_.start[op] + shop_.option_duration[option] * random_.uniform();
    if (!line_.move(op, option, line_.node_at(previous_.machine[op], middle))) return false;
  } while (!shop_.is_last(op++) && random_.chance(0.3));
  return true;
}

bool Annealer::propose() {
  if (!line_.unsettled.empty() && random_.chance(0.2)) return put_back();
  const int op = pick_operation();
  if (!shop_.changeovers.empty() && random_.chance(0.2)) return join_family(op);
  double kind = random_.uniform();
  if ((kind -= 0.02) < 0) return shift_order(op);
  if ((kind -= 0.45) < 0) return slide(op);
  if ((kind -= 0.25) < 0) return exchange(op);
  return reassign(op, pick_option(op));
}

// The makespan is searched as the tardiness against one due time just below it, which unlike the
// makespan itself rewards every step on the way.
void Annealer::aim_below(double makespan) {
  if (shop_.objective == Objective::makespan) line_.due.assign(shop_.orders(), makespan);
}

// The timeline's value and tie-break, without its contents.
Solution Annealer::standing() const {
  const double value = shop_.objective == Objective::makespan ? line_.makespan() : line_.tardiness;
  return {{}, {}, value + previous_.change_cost * line_.unrest, line_.unrest};
}

Solution Annealer::score(const Solution& solution, double unrest) {
  line_.unrest_price = std::max(unrest * unit_, previous_.change_cost);
  line_.load(solution);
  Solution scored = standing();
  line_.save(scored);
  return scored;
}

Solution Annealer::improve(const Solution& start, const Settings& settings, const Budget& budget,
                           Random random) {
  random_ = random;
  Solution best = score(start, settings.unrest);
  const bool calming = settings.bound == -kNever;
  const double size = shop_.operations(), below = calming ? 0 : 2 * line_.mean_duration;
  std::int64_t saved_at = 0, refresh_at = line_.work = 0;
  const auto note_best = [&] {
    const Solution now = standing();
    if (!(now < best)) return;
    best.value = now.value;
    best.second = now.second;
    line_.save(best);
    saved_at = line_.work;
  };
  const auto done = [&] { return calming ? best.second < 1e-6 : best.reaches(settings.bound); };
  for (double spent;
       !done() && (spent = budget.spent(static_cast<double>(line_.work) / size)) < 1;) {
    const double cooling = (1 - spent) * (1 - 0.8 * spent);
    if (line_.work >= refresh_at) {
      line_.unrest_price = std::max(settings.unrest * cooling * unit_, previous_.change_cost);
      aim_below(best.value - previous_.change_cost * best.second - below);
      line_.refresh();
      refresh_at = line_.work + 4 * shop_.operations();
      budget.report(spent);
    }
    // Where many late orders wait on each machine, every move weighs more.
    const double stakes = std::sqrt(1 + line_.late_weight / line_.mean_weight / shop_.machines());
    const double temperature = settings.heat * stakes * unit_ * cooling;
    for (int trial = 0; trial < 32; ++trial) {
      line_.work += 5;
      limit_ = temperature * tolerances_[random_.below(tolerances_.size())] + 1e-9 * unit_;
      if (!propose()) {
        line_.take_back();
      } else if (line_.settle(limit_) && line_.work - saved_at >= shop_.operations() / 4) {
        note_best();
      }
    }
  }
  note_best();
  return best;
}

}  // namespace forestep::jobshop
