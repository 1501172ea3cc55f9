#pragma once

#include <cstddef>
#include <vector>

namespace forestep::jobshop {

// One value for each of eight candidates, which are scored side by side.
inline constexpr int kLanes = 8;
struct alignas(32) Lanes {
  float values[kLanes];

  float& operator[](int lane) { return values[lane]; }
  float operator[](int lane) const { return values[lane]; }
};

// Dense layers with ReLU between them, ending in one score.
class Network {
 public:
  struct Layer {
    std::size_t inputs, outputs;
    std::vector<float> weights;  // outputs x inputs
    std::vector<float> bias;
  };

  // Working memory, one per thread.
  struct Scratch {
    std::vector<Lanes> values;
    std::vector<int> units;
  };

  Network(std::size_t inputs, const std::vector<Layer>& layers);

  Lanes score(const Lanes* features, Scratch& scratch) const;

 private:
  std::vector<Layer> hidden_;  // Weights as [block of outputs][input][output in the block].
  Layer head_;
  std::size_t inputs_, widest_;
};

}  // namespace forestep::jobshop
