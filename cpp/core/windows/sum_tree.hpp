#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "core/error.hpp"

namespace forestep::windows {

// Priorities in a binary tree of partial sums: setting one and drawing by them take log time.
class SumTree {
 public:
  static constexpr std::int64_t kMaxSlots = 100'000'000;

  explicit SumTree(std::int64_t slots) : slots_(slots) {
    if (slots < 1 || slots > kMaxSlots)
      fail("Prioritised replay holds 1 to ", kMaxSlots, " entries, not ", slots, ".");
    first_leaf_ = std::bit_ceil(static_cast<std::size_t>(slots));
    sums_.resize(2 * first_leaf_);
  }

  void set(std::int64_t slot, double priority) {
    if (slot < 0 || slot >= slots_) fail("There is no slot ", slot, " among ", slots_, ".");
    if (!(priority >= 0 && priority < 1e100)) fail("A priority cannot be ", priority, ".");
    std::size_t node = first_leaf_ + slot;
    sums_[node] = priority;
    while ((node /= 2) != 0) sums_[node] = sums_[2 * node] + sums_[2 * node + 1];
  }

  double priority(std::int64_t slot) const { return sums_[first_leaf_ + slot]; }

  // The slot that lies a `share` of the way through the total. Never one of priority 0.
  std::int64_t find(double share) const {
    if (sums_[1] == 0) fail("Cannot draw before any slot has a priority.");
    double rest = share > 0 ? share * sums_[1] : 0;
    std::size_t node = 1;
    while (node < first_leaf_) {
      node *= 2;
      if (rest >= sums_[node] && sums_[node + 1] > 0) rest -= sums_[node++];
    }
    return static_cast<std::int64_t>(node - first_leaf_);
  }

 private:
  std::int64_t slots_;
  std::size_t first_leaf_;
  std::vector<double> sums_;
};

}  // namespace forestep::windows
