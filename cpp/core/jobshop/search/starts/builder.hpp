#pragma once

#include "core/jobshop/decoding/decoder.hpp"
#include "core/jobshop/search/budget.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// Builds starting solutions greedily, by booking operations in an order of priority.
class Builder {
 public:
  Builder(const Judge& judge, std::span<const double> prices);

  // From random priorities.
  Solution build(Random& random);

  // The best of many, each made like the best so far but for a change of its priorities.
  Solution tune(const Budget& budget, Random random);

  // The previous plan's machines and sequence, with the new operations worked in. At an `urgency`
  // of 1 they go first, and at 0 they only fill gaps.
  Solution extend(double urgency, Random& random);

 private:
  // How much machine time counts against an early end.
  struct Thrift {
    double rate;
    bool fades = false;  // To nothing at the last operation, so that the machines end together.
  };

  // How priorities are made.
  struct Recipe {
    double pace;      // How far apart an order's operations are, over their work.
    double by_due;    // How much the due time counts.
    double by_value;  // How much sooner an order goes for more weight on less work.
    Thrift thrift;
    bool pins_first, deadlines_first;
    std::vector<double> offsets;  // By order.
    double batching = 0;          // Over what share of the plan families are kept together.
  };

  Recipe random_recipe(Random& random) const;
  Recipe large_shop_recipe(Random& random) const;
  void batch_families(std::vector<double>& keys, double share) const;
  void hurry_late_orders(Recipe& recipe, const Solution& solution, Random& random) const;
  Solution follow(const Recipe& recipe);

  // Books operations by rising key, each where its end plus `thrift` times its priced work is
  // least. An operation whose entry in `options` is not -1 keeps that option.
  Solution book(std::vector<double> keys, Thrift thrift, std::span<const std::int32_t> options);

  const Judge& judge_;
  const Shop& shop_;
  std::span<const double> prices_;
  Decoder decoder_;
  std::vector<double> work_left_;  // By operation: the longest path from its start.
  double mean_work_ = 0, usual_weight_ = 0, horizon_ = 0;
};

}  // namespace forestep::jobshop
