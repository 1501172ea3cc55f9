#pragma once

#include "core/jobshop/decoding/decoder.hpp"
#include "core/jobshop/search/solution.hpp"

namespace forestep::jobshop {

// Builds starting solutions greedily, each from other random priorities.
class Builder {
 public:
  Builder(const Judge& judge, std::span<const double> prices);

  Solution build(Random& random);

  // The previous plan's machines and sequence, with the new operations worked in. At an `urgency`
  // of 1 they go first, and at 0 they only fill gaps.
  Solution extend(double urgency, Random& random);

 private:
  // Books operations by rising key, each where its end plus `thrift` times its priced work is
  // least. An operation whose entry in `options` is not -1 keeps that option.
  Solution book(std::vector<double> keys, double thrift, std::span<const std::int32_t> options);

  const Judge& judge_;
  const Shop& shop_;
  std::span<const double> prices_;
  Decoder decoder_;
  std::vector<double> work_left_;  // By operation: the longest path from its start.
  double mean_work_ = 0, usual_weight_ = 0, horizon_ = 0;
};

}  // namespace forestep::jobshop
