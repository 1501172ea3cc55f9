#pragma once

#include <functional>

#include "core/jobshop/dispatch/simulator.hpp"

namespace forestep::jobshop {

// Scores a simulator's shortlist with a network. One per thread.
class Scorer {
 public:
  // A network of fewer inputs than there are features reads the first ones.
  explicit Scorer(const network::Network& network);

  // A score for each candidate, valid until the next call.
  std::span<float> scores(const Simulator& simulator);

 private:
  const network::Network& network_;
  network::Network::Scratch scratch_;
  std::array<Lanes, kFeatures> features_;
  std::vector<float> scores_;
};

inline std::size_t highest(std::span<const float> scores) {
  return std::max_element(scores.begin(), scores.end()) - scores.begin();
}

struct PlaySettings {
  bool online = false;
  int width = kLanes;
  double temperature = 0;  // 0 takes the best score; more draws from softmax(score / temperature).
  std::uint64_t seed = 0;
  double seconds = kNever;     // When these run out, a rule plans the rest.
  std::function<void()> poll;  // Called now and then; it may throw.
};

// Plans a whole shop with the candidates that `network` scores highest.
// `by_rule` gets the number of operations that were left to a rule for lack of time.
Plan play(const Shop& shop, const network::Network& network, const PlaySettings& settings,
          int& by_rule);

}  // namespace forestep::jobshop
