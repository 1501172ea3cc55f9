#include "core/jobshop/dispatch/rollouts.hpp"

#include <cmath>
#include <utility>

#include "core/random.hpp"

namespace forestep::jobshop {
namespace {

constexpr double kSoftness = 0.45;  // A score lower by this is rolled out e times less often.
// A policy that is sure of itself is still put to the test.
constexpr double kLeastCloseness = 0.05;
// An action on another machine and route mostly leaves the best one to be taken next.
constexpr double kUnrelatedShare = 0.15;
constexpr double kComparedSteps = 1000;  // A longer plan is sampled more thinly.
// The first part of a lookahead only shows who went first, and not what came of it.
constexpr double kSkippedShare = 0.15;
constexpr std::size_t kMakespanSteps = 300;

// The state of a plan after one of its steps.
struct Moment {
  double now;
  Estimate estimate;
};

class Episode {
 public:
  Episode(const Shop& shop, const network::Network& network, const RolloutSettings& settings)
      : shop_(shop),
        settings_(settings),
        exact_(settings.lookahead == kNever),
        by_time_(!exact_ && shop.objective == Objective::tardiness),
        scorer_(network),
        taste_(shop.option_machine.size()),
        random_(settings.seed) {
    for (float& taste : taste_) taste = static_cast<float>(settings.noise * random_.uniform());
  }

  Comparisons run() {
    Simulator simulator(shop_, settings_.online, settings_.width), whole(simulator);
    while (!whole.floor().done()) advance(whole, highest(scores(whole)), own_path_);
    const Plan& plan = whole.floor().plan;
    const double share = std::min(1.0, kComparedSteps / shop_.operations());
    for (std::size_t step = 0; step < own_path_.size(); ++step) {
      const auto candidates = simulator.candidates();
      const std::span<const float> found = scores(simulator);
      const std::vector<float> scored(found.begin(), found.end());
      const std::size_t own = highest(scored);
      bool first_rival = true;
      for (std::size_t other = 0; other < candidates.size(); ++other) {
        const auto& [slot, option, span, rank] = candidates[other];
        const int op = simulator.operation(candidates[other]);
        const int machine = shop_.option_machine[option];
        // What the policy plans in just this way at a later step is no alternative.
        if (plan.machine[op] == machine && plan.start[op] == span.start) continue;
        const bool related =
            slot == candidates[own].slot || machine == shop_.option_machine[candidates[own].option];
        double closeness = std::exp((scored[other] - scored[own]) / kSoftness);
        if (related && std::exchange(first_rival, false))
          closeness = std::max(closeness, kLeastCloseness);
        if (random_.chance(share * closeness * (related ? 1 : kUnrelatedShare))) {
          compare(simulator, step, own, other);
        }
      }
      simulator.step(own);
    }
    return std::move(found_);
  }

 private:
  std::span<float> scores(const Simulator& simulator) {
    const std::span<float> found = scorer_.scores(simulator);
    for (std::size_t at = 0; at < found.size(); ++at) {
      found[at] += taste_[simulator.candidates()[at].option];
    }
    return found;
  }

  void advance(Simulator& simulator, std::size_t action, std::vector<Moment>& path) {
    simulator.step(action);
    path.push_back({simulator.floor().now, exact_ ? cost_so_far(simulator) : simulator.estimate()});
  }

  Estimate cost_so_far(const Simulator& simulator) const {
    const Costs costs = simulator.costs();
    const bool by_makespan = shop_.objective == Objective::makespan;
    return {by_makespan ? costs.makespan : costs.tardiness, 0, costs.rush_waiting};
  }

  void compare(const Simulator& state, std::size_t step, std::size_t own, std::size_t other) {
    const double unit = state.unit(), now = state.floor().now;
    const Span window{now + kSkippedShare * settings_.lookahead * unit,
                      now + settings_.lookahead * unit};
    Simulator branch(state);
    other_path_.clear();
    advance(branch, other, other_path_);
    while (!branch.floor().done() && (by_time_ ? branch.floor().now < window.end
                                               : exact_ || other_path_.size() < kMakespanSteps)) {
      advance(branch, highest(scores(branch)), other_path_);
    }
    const auto own_path = std::span(own_path_).subspan(step);
    const Estimate ours =
        by_time_ ? mean_over(own_path, window) : own_path[other_path_.size() - 1].estimate;
    const Estimate theirs = by_time_ ? mean_over(other_path_, window) : other_path_.back().estimate;
    found_.objective.push_back(static_cast<float>((theirs.objective - ours.objective) / unit));
    found_.capacity.push_back(static_cast<float>((theirs.capacity - ours.capacity) / unit));
    found_.rush_waiting.push_back(
        static_cast<float>((theirs.rush_waiting - ours.rush_waiting) / unit));
    found_.pressure.push_back(static_cast<float>(state.pressure()));
    for (const std::size_t action : {own, other}) {
      std::array<Lanes, kFeatures> rows;
      state.describe(action, rows.data());
      for (const Lanes& row : rows) found_.features.push_back(row[0]);
    }
  }

  // By the clock, since a branch that takes short operations makes more steps in the same time.
  Estimate mean_over(std::span<const Moment> path, Span window) const {
    Estimate mean;
    for (std::size_t at = 0; at < path.size() && (!at || path[at].now < window.end); ++at) {
      const double from = at ? std::max(path[at].now, window.start) : window.start;
      const double to = at + 1 < path.size() ? std::min(path[at + 1].now, window.end) : window.end;
      if (to <= from) continue;
      const double part = (to - from) / (window.end - window.start);
      mean.objective += part * path[at].estimate.objective;
      // Once the work is done the machines idle, and what was lost before no longer shows.
      mean.capacity +=
          part * std::max(path[at].estimate.capacity, shop_.machines() * (from + to) / 2);
      mean.rush_waiting += part * path[at].estimate.rush_waiting;
    }
    return mean;
  }

  const Shop& shop_;
  const RolloutSettings settings_;
  const bool exact_, by_time_;
  Scorer scorer_;
  // By option. It is fixed for the episode, so that a shop is planned differently each time while
  // both sides of a comparison follow the same policy.
  std::vector<float> taste_;
  Random random_;
  std::vector<Moment> own_path_, other_path_;
  Comparisons found_;
};

}  // namespace

Comparisons compare_actions(const Shop& shop, const network::Network& network,
                            const RolloutSettings& settings) {
  if (!(settings.lookahead > 0)) fail("lookahead must be above 0, not ", settings.lookahead, ".");
  return Episode(shop, network, settings).run();
}

}  // namespace forestep::jobshop
