#include "core/jobshop/search/annealing/annealer.hpp"

#include <cmath>
#include <numeric>

namespace forestep::jobshop {
namespace {

constexpr double kAlike = 12;  // Weights within this factor need no temperatures of their own.
// By how many mean durations an estimate may be wrong: always, and more for orders of many steps.
constexpr double kLeastMargin = 0.03;
constexpr double kMargin = 0.5;
// The target lies this many mean durations below the best makespan at first, and a tenth at the
// end.
constexpr double kBelow = 0.7;
constexpr double kRefresh = 6;  // The work between two refreshes, for each operation.

}  // namespace

std::vector<double> weight_scales(const Shop& shop) {
  std::vector<double> weights, scales;
  for (int order = 0; order < shop.orders(); ++order) {
    if (shop.weight[order] > 0 && shop.due[order] != kNever) weights.push_back(shop.weight[order]);
  }
  if (weights.empty()) return {1};
  std::ranges::sort(weights);
  for (double quantile = 0.85; quantile > 0.1; quantile -= 0.1) {
    const double weight =
        weights[static_cast<std::size_t>(quantile * static_cast<double>(weights.size()))];
    const auto first = std::ranges::lower_bound(weights, weight / kAlike),
               last = std::ranges::upper_bound(weights, weight * kAlike);
    scales.push_back(std::accumulate(first, last, 0.0) / static_cast<double>(last - first));
  }
  return scales;
}

Annealer::Annealer(const Judge& judge, std::span<const double> machine_prices)
    : line(judge.shop, judge.previous, machine_prices),
      judge_(judge),
      selector_(judge.shop, judge.previous) {
  // Rounded, so that the last bit of a library's logarithm cannot change a seeded run.
  for (double at = 0.5; at < 256; ++at)
    tolerances_.push_back(std::round(-1024 * std::log(at / 256)) / 1024);
}

Solution Annealer::improve(const Solution& start, const Aim& aim, const Budget& budget,
                           Random random) {
  Solution best = start;
  line.slack_price = aim.scales[0];
  line.load(start, aim.prices);
  run(best, aim, 0, budget, random);
  return judged(judge_, std::move(best));
}

void Annealer::run(Solution& solution, const Aim& aim, double from, const Budget& budget,
                   Random random) {
  if (line.queued.empty()) return;
  const Shop& shop = line.shop;
  const bool whole = line.size() == shop.operations();
  // An estimate is exact for an order of one operation, and less so the more steps orders have.
  const double doubt = kLeastMargin + kMargin * (1 - static_cast<double>(shop.orders()) /
                                                         shop.operations() * !shop.has_workers);
  // A makespan that is only to be held has a price far above the scale.
  const double below = aim.prices.makespan > 100 * aim.scales[0] ? 0 : kBelow * line.mean_duration;
  Attempt attempt{line, random};
  double best = line.merit(), best_makespan = line.makespan();
  std::int64_t checked_at = 0, refresh_at = line.work = 0, learn_at = 0;
  const auto note_best = [&] {
    checked_at = line.work;
    const double merit = line.merit();
    if (!(merit < best + 1e-9 * attempt.unit)) return;
    best = std::min(best, merit);
    if (aim.prices.makespan > 0) best_makespan = line.makespan();
    line.save(solution);
  };
  for (double spent;
       Goals::exceeds(best, aim.enough) &&
       (spent = budget.spent(static_cast<double>(line.work) / shop.operations())) < 1;) {
    const double stage = from + spent * (1 - from), cooling = (1 - stage) * (1 - 0.8 * stage);
    const double scale = aim.scales[static_cast<std::size_t>(
        stage * static_cast<double>(aim.scales.size() - 1) + 0.5)];
    attempt.unit = scale * line.mean_duration;
    attempt.margin = doubt * attempt.unit;
    if (line.work >= refresh_at) {
      line.slack_price = scale;
      line.thrift = aim.thrift * scale;
      line.unrest = aim.unrest * cooling * attempt.unit;
      if (whole && aim.prices.makespan > 0) line.aim_at(best_makespan - below * (0.1 + cooling));
      if (aim.softens) line.soften(0.05 * scale / (cooling * cooling * cooling + 1e-12));
      line.refresh();
      refresh_at = line.work + static_cast<std::int64_t>(kRefresh * line.size());
      if (whole) budget.report(spent);
    }
    if (line.work >= learn_at) selector_.learn(), learn_at = line.work + 20'000;
    // Where many late orders wait on each machine, every move weighs more.
    const double stakes = std::sqrt(1 + line.late_flow / scale / shop.machines());
    const double temperature = aim.heat * stakes * attempt.unit * cooling + 1e-12 * attempt.unit;
    for (int count = 0; count < 32; ++count) {
      attempt.limit =
          temperature * tolerances_[attempt.random.below(tolerances_.size())] + 1e-9 * attempt.unit;
      if (selector_.try_move(attempt, temperature) && line.work - checked_at >= line.size() / 4)
        note_best();
    }
  }
  note_best();
}

}  // namespace forestep::jobshop
