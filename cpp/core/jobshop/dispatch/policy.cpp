#include "core/jobshop/dispatch/policy.hpp"

#include <chrono>
#include <cmath>
#include <optional>
#include <random>

#include "core/jobshop/dispatch/rules.hpp"

namespace forestep::jobshop {
namespace {

// The rule that finishes a plan takes less than this, and the clock is read every so many steps.
constexpr double kRuleSecondsPerOption = 1e-6;
constexpr int kStepsPerPoll = 1024;

}  // namespace

Scorer::Scorer(const network::Network& network) : network_(network) {
  if (network.inputs() > kFeatures || network.outputs() != 1) {
    fail("A dispatcher's network maps ", kFeatures, " features to one score.");
  }
}

std::span<float> Scorer::scores(const Simulator& simulator) {
  const std::size_t count = simulator.candidates().size();
  scores_.assign(count + kLanes, 0);
  for (std::size_t first = 0; count > 1 && first < count; first += kLanes) {
    Lanes found;
    simulator.describe(first, features_.data());
    network_.forward(features_.data(), &found, scratch_);
    std::copy_n(found.values, kLanes, &scores_[first]);
  }
  return {scores_.data(), count};
}

Plan play(const Shop& shop, const network::Network& network, const PlaySettings& settings,
          int& by_rule) {
  if (!(settings.temperature >= 0 && settings.temperature < kNever)) {
    fail("temperature must be 0 or more, not ", settings.temperature, ".");
  }
  const auto began = std::chrono::steady_clock::now();
  Simulator simulator(shop, settings.online, settings.width);
  Scorer scorer(network);
  std::optional<std::mt19937_64> random;
  if (settings.temperature > 0) random.emplace(settings.seed);
  for (int steps = 1; !simulator.floor().done(); ++steps) {
    const std::span<float> scores = scorer.scores(simulator);
    for (std::size_t at = 0; random && at < scores.size(); ++at) {
      const double uniform = (static_cast<double>((*random)() >> 12) + 0.5) * 0x1p-52;
      scores[at] -= static_cast<float>(settings.temperature * std::log(-std::log(uniform)));
    }
    simulator.step(highest(scores));
    if (steps % kStepsPerPoll) continue;
    if (settings.poll) settings.poll();
    const int left = shop.operations() - simulator.floor().placed;
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
    const double reserve = kRuleSecondsPerOption * left / shop.operations() *
                           static_cast<double>(shop.option_machine.size());
    if (spent.count() * (1 + static_cast<double>(kStepsPerPoll) / steps) + reserve >
        settings.seconds) {
      by_rule = left;
      finish_by_rule(simulator.floor());
    }
  }
  return simulator.floor().finished_plan();
}

}  // namespace forestep::jobshop
