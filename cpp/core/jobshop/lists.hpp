#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace forestep::jobshop {

// `to` cannot start before `from` has ended. Both are operations, or both are orders.
struct Arc {
  std::int32_t from, to;
};

// A list of numbers for each of `count` owners, all in one array.
class Lists {
 public:
  Lists() = default;

  // Each arc adds its `member` to the list of its `owner`, in the order of the arcs.
  Lists(int count, std::span<const Arc> arcs, std::int32_t Arc::* owner, std::int32_t Arc::* member)
      : first_(count + 2), members_(arcs.size()) {
    for (const Arc& arc : arcs) ++first_[arc.*owner + 2];
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    for (const Arc& arc : arcs) members_[first_[arc.*owner + 1]++] = arc.*member;
  }

  std::span<const std::int32_t> operator[](int owner) const {
    return {members_.data() + first_[owner], members_.data() + first_[owner + 1]};
  }

 private:
  std::vector<std::int32_t> first_, members_;
};

}  // namespace forestep::jobshop
