#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace forestep::state {

// Draws places among `range` entries, the newest last. The draw depends only on the seed and the
// batch's number, so resumed training sees the batches that it would have seen anyway.
class Sampler {
 public:
  Sampler(std::uint64_t seed, std::uint64_t batch) : state_(mix(mix(seed) + batch)) {}

  // With `recent`, the distance from the newest entry is u1 x u2 x range.
  void draw(std::int64_t range, bool recent, std::span<std::int64_t> places) {
    for (std::int64_t& place : places) {
      const double share = uniform() * (recent ? uniform() : 1);
      place = std::max<std::int64_t>(range - 1 - static_cast<std::int64_t>(share * range), 0);
    }
  }

 private:
  // SplitMix64's output function.
  static std::uint64_t mix(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  double uniform() {
    return static_cast<double>(mix(state_ += 0x9e3779b97f4a7c15) >> 11) * 0x1p-53;
  }

  std::uint64_t state_;
};

}  // namespace forestep::state
