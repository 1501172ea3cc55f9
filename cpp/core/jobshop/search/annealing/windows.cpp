#include "core/jobshop/search/annealing/windows.hpp"

#include "core/tasks.hpp"

namespace forestep::jobshop {
namespace {

constexpr double kLeastWindow = 300;
constexpr double kPerMachine = 10;
constexpr double kSmoothing = 1;
constexpr double kStride = 0.5;
constexpr double kVisit = 300;
constexpr double kQuench = 0;
constexpr double kTolerance = 1e9;
constexpr double kSuits = 300;

int window_size(const Shop& shop) {
  return static_cast<int>(std::max(kLeastWindow, kPerMachine * shop.machines()));
}

}  // namespace

bool WindowSearch::suits(const Shop& shop) {
  return shop.operations() >= kSuits * window_size(shop);
}

Solution WindowSearch::improve(const Judge& judge, Timeline& whole, const Solution& start,
                               const Aim& aim, const Budget& budget, Random& random) const {
  const Shop& shop = judge.shop;
  const int size = shop.operations(), width = window_size(shop);
  const int lanes = std::min(static_cast<int>(annealers.size()), size / (width * 3 / 2));
  // Each step passes over the whole plan, which must not take most of its time.
  const double iterations = std::max(kVisit * width / size, 30.0);
  Solution best = start, current = start;
  double best_merit = kNever, best_makespan = 0, done = 0, place = 0;
  for (double spent;; done += iterations * lanes) {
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
    const double smoothing = kSmoothing * whole.mean_duration;
    whole.smooth_flows(smoothing);
    budget.report(spent);
    const std::uint64_t seed = random.next();
    place += width * kStride * (0.75 + 0.5 * random.uniform());
    each_task(lanes, threads, [&](int lane) {
      // Windows enter the plan at its start and leave it at its end.
      const int round = size + width / 2;
      const int first =
          (static_cast<std::int64_t>(place) + lane * round / lanes) % round - width / 2;
      const int from = std::max(first, 0), to = std::min(first + width, size);
      Annealer& annealer = *annealers[lane];
      annealer.line.load_window(whole, from, to, smoothing);
      Aim part = aim;
      part.enough = -kNever;
      annealer.run(current, part, spent, kQuench ? 1 : spent,
                   budget.counting(iterations * (to - from) / width), Random(seed + lane));
    });
  }
  return judged(judge, std::move(best));
}

}  // namespace forestep::jobshop
