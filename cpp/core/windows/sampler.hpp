#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/random.hpp"

namespace forestep::windows {

// Draws places among `range` entries, the newest last. The draw depends only on the seed and the
// batch's number, so resumed training sees the batches that it would have seen anyway.
class Sampler {
 public:
  Sampler(std::uint64_t seed, std::uint64_t batch)
      : random_(Random::mix(Random::mix(seed) + batch)) {}

  // With `recent`, the distance from the newest entry is u1 x u2 x range.
  void draw(std::int64_t range, bool recent, std::span<std::int64_t> places) {
    for (std::int64_t& place : places) {
      const double share = random_.uniform() * (recent ? random_.uniform() : 1);
      place = std::max<std::int64_t>(range - 1 - static_cast<std::int64_t>(share * range), 0);
    }
  }

 private:
  Random random_;
};

}  // namespace forestep::windows
