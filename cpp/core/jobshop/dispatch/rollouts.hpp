#pragma once

#include "core/jobshop/dispatch/policy.hpp"

namespace forestep::jobshop {

struct RolloutSettings {
  bool online = false;
  int width = kLanes;
  std::uint64_t seed = 0;
  double noise = 0;       // The most that an episode's own taste adds to a score.
  double lookahead = 10;  // In mean operations. kNever runs to the end, for the exact objective.
};

// Pairs of actions in one state: the policy's own, and another. Each figure is how much more the
// other cost, in mean operations, when the policy went on from both into the same future.
struct Comparisons {
  std::vector<float> features;  // [comparison][own, other][feature]
  std::vector<float> objective, capacity, rush_waiting;
  std::vector<float> pressure;  // Of the state: see `Simulator::pressure`. It is no difference.
};

// Plans a shop with a network, and rolls out alternatives along the way: the more often, the closer
// their scores came to the best. Both sides of a comparison meet the same later orders, so most of
// the luck that drowns the effect of a single choice cancels.
Comparisons compare_actions(const Shop& shop, const network::Network& network,
                            const RolloutSettings& settings);

}  // namespace forestep::jobshop
