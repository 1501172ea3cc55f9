#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/dense/product.hpp"

namespace forestep::dense {

// Dense layers with ReLU, or else tanh, between them. It borrows its weights, which may change
// between a backward pass and the next forward one.
class Network {
 public:
  struct Layer {
    View weights;  // outputs x inputs
    const float* bias;
  };
  struct Gradient {
    float *weights, *bias;
  };

  Network(std::vector<Layer> layers, bool tanh);

  std::int64_t inputs() const { return layers_.front().weights.columns; }
  std::int64_t outputs() const { return layers_.back().weights.rows; }

  // Writes a row of outputs for each row of `values`, and keeps what each layer took.
  void forward(View values, float* out);
  // These take the slope of a loss in the outputs of the last `forward`.
  void gradients(View slope, std::span<const Gradient> out);
  void input_gradient(View slope, std::int64_t last_inputs, float* out);

 private:
  // Rows that begin on a cache line are read and written faster.
  struct alignas(64) Line {
    float values[16];
  };
  using Buffer = std::vector<Line>;

  void check(View slope) const;
  View taken(std::size_t layer) const;
  // The slope in the sums of the layer before, from that in `layer`'s own.
  View back(View slope, std::size_t layer);
  float* room(Buffer& buffer, std::int64_t columns) const;

  std::vector<Layer> layers_;
  bool tanh_;
  std::int64_t rows_ = 0;
  std::vector<Buffer> taken_;
  Buffer slopes_[2];
};

}  // namespace forestep::dense
