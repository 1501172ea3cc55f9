#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace forestep::network {

// One value for each of eight cases, which pass through a network side by side.
inline constexpr int kLanes = 8;
struct alignas(32) Lanes {
  float values[kLanes];

  float& operator[](int lane) { return values[lane]; }
  float operator[](int lane) const { return values[lane]; }
};

enum class Activation { kRelu, kTanh };

// The forward pass of a trained policy: dense layers with an activation between them. A case's
// outputs do not depend on the cases beside it.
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

  Network(const std::vector<Layer>& layers, Activation activation);

  std::size_t inputs() const { return inputs_; }
  std::size_t outputs() const { return head_.outputs; }

  // Takes `inputs()` Lanes and writes `outputs()` of them.
  void forward(const Lanes* inputs, Lanes* outputs, Scratch& scratch) const;
  // Takes a row of inputs for each case, and writes a row of outputs.
  void forward(const float* inputs, std::int64_t rows, float* outputs) const;

 private:
  std::vector<Layer> hidden_;  // Weights as [block of outputs][input][output in the block].
  Layer head_;
  Activation activation_;
  std::size_t inputs_ = 0, widest_ = 0, weights_ = 0;
};

}  // namespace forestep::network
