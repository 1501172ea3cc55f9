#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <vector>

#include "core/jobshop/dispatch/floor.hpp"

namespace forestep::jobshop {

// The decision process of Luo (2020): seven features of the whole shop, and six composite rules as
// actions. An order counts from the moment that the clock reaches its release. One without a due
// time is due after its mean work. Each route of an order counts as an order.
class LuoSimulator {
 public:
  static constexpr int kRules = 6;

  // The mean and deviation of the machines' utilisation, the share of operations done, the mean
  // and deviation of the orders' shares done, and the expected and the actual tardiness rates.
  using Features = std::array<double, 7>;

  LuoSimulator(const Shop& shop, bool online, std::uint64_t seed);

  Floor& floor() { return floor_; }
  const Floor& floor() const { return floor_; }
  const Features& features() const { return features_; }

  // Applies a rule, counted from 0, and returns Luo's reward.
  int step(int rule);

 private:
  void advance_clock();
  void measure();
  int choose_route(int rule);
  int choose_option(int rule, int route);
  double share_done(int route) const;
  double utilisation(int machine) const;

  const Shop& shop_;
  Floor floor_;
  std::mt19937_64 random_;
  std::vector<int> open_;
  std::vector<double> due_;  // By route.
  int known_operations_ = 0, known_routes_ = 0, steps_ = 0;
  double mean_end_ = 0;
  Features features_{};
};

}  // namespace forestep::jobshop
