#include "core/jobshop/search/annealing/windows.hpp"

#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

// A window has at least this many operations, and this many for each machine.
constexpr double kLeastWindow = 400;
constexpr double kPerMachine = 8;
constexpr double kStride = 0.5;  // In windows.
constexpr double kVisit = 200;   // The work of one visit, for each operation of the window.
constexpr double kWindowHeat = 0.5;
// In mean durations. It shrinks by the share `kSharpen` as the budget is spent, and the prices then
// hold ever more closely for the plan as it is.
constexpr double kSmoothing = 0.5;
constexpr double kSharpen = 0.8;
// Where work must fit the shifts of machine and worker, a minute's delay may cost a day. Prices say
// little about that, so such a shop is annealed whole until it is far larger.
constexpr double kLeastWindows = 3;
constexpr double kLeastWindowsWithCliffs = 10;

int window_size(const Shop& shop) {
  return static_cast<int>(std::max(kLeastWindow, kPerMachine * shop.machines()));
}

}  // namespace

bool WindowSearch::suits(const Shop& shop) {
  const bool cliffs = !shop.calendars.empty() && std::ranges::count(shop.may_pause, 0) > 0;
  return shop.operations() >= kLeastWindows * window_size(shop) &&
         (!cliffs || shop.operations() >= kLeastWindowsWithCliffs * kLeastWindow);
}

Solution WindowSearch::improve(const Judge& judge, Timeline& whole, const Solution& start,
                               const Aim& aim, const Budget& budget, Random& random) const {
  const Shop& shop = judge.shop;
  const int size = shop.operations(), width = window_size(shop);
  const int lanes = std::min(static_cast<int>(annealers.size()), size / (width * 3 / 2));
  // Each step passes over the whole plan, which must not take most of its time.
  const double iterations = std::max(kVisit * width / size, 30.0);
  // A window disturbs all that follows it, the more so with closed periods. There the lanes go
  // through the plan in single file, so that each pass ends with a plan that is tidy throughout.
  const bool in_file = !shop.calendars.empty();
  const int round = size + width / 2 + (in_file ? (lanes - 1) * width : 0);
  const int spacing = in_file ? width : round / lanes;
  Solution best = start, current = start;
  double best_merit = kNever, best_makespan = 0, done = 0,
         place = in_file ? round - (lanes - 1) * width : 0;
  for (double spent = 0;; done += iterations * lanes) {
    whole.slack_price = aim.scales.back();
    whole.load(current, aim.prices);
    whole.save(current);
    if (const double merit = whole.merit(); merit < best_merit) {
      best_merit = merit;
      best_makespan = whole.makespan();
      best = current;
    }
    if ((spent = budget.spent(done)) >= 1 || !Goals::exceeds(best_merit, aim.enough)) break;
    if (aim.prices.makespan > 0)
      whole.aim_at(best_makespan - 2 * whole.mean_duration), whole.refresh();
    const double smoothing = kSmoothing * (1 - kSharpen * spent) * whole.mean_duration;
    whole.smooth_flows(smoothing);
    budget.report(spent);
    const std::uint64_t seed = random.next();
    place += width * kStride * (0.75 + 0.5 * random.uniform());
    each_task(lanes, threads, [&](int lane) {
      // Windows enter the plan at its start and leave it at its end.
      const int first = (static_cast<std::int64_t>(place) + lane * spacing) % round - width / 2;
      const int from = std::max(first, 0), to = std::min(first + width, size);
      if (from >= to) return;
      Annealer& annealer = *annealers[lane];
      annealer.line.load_window(whole, from, to, smoothing);
      Aim part = aim;
      part.enough = -kNever;
      part.heat *= kWindowHeat;
      annealer.run(current, part, spent, budget.counting(iterations * (to - from) / width),
                   Random(seed + lane));
    });
  }
  return judged(judge, std::move(best));
}

}  // namespace forestep::jobshop
