#include "core/dense/network.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/dispatch.hpp"
#include "core/error.hpp"

namespace forestep::dense {
namespace {

FORESTEP_KERNEL void sum_columns(View matrix, float* __restrict sums) {
  std::fill_n(sums, matrix.columns, 0.0f);
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    const float* values = matrix.values + row * matrix.stride;
    for (std::int64_t column = 0; column < matrix.columns; ++column) sums[column] += values[column];
  }
}

}  // namespace

Network::Network(std::vector<Layer> layers, bool tanh)
    : layers_(std::move(layers)), tanh_(tanh), taken_(layers_.size()) {
  if (layers_.empty()) fail("A network needs a layer.");
  std::int64_t width = inputs();
  for (const Layer& layer : layers_) {
    if (layer.weights.columns != width || width < 1 || layer.weights.rows < 1)
      fail("The layers do not fit together.");
    width = layer.weights.rows;
  }
}

float* Network::room(Buffer& buffer, std::int64_t columns) const {
  buffer.resize(std::max<std::size_t>(buffer.size(), 1 + rows_ * columns / 16));
  return reinterpret_cast<float*>(buffer.data());
}

View Network::taken(std::size_t layer) const {
  const std::int64_t width = layers_[layer].weights.columns;
  return {reinterpret_cast<const float*>(taken_[layer].data()), rows_, width, width};
}

void Network::forward(View values, float* out) {
  if (values.columns != inputs())
    fail("A network of ", inputs(), " inputs cannot take ", values.columns, " values.");
  rows_ = values.rows;
  float* first = room(taken_[0], inputs());
  for (std::int64_t row = 0; row < rows_; ++row)
    std::copy_n(values.at(row, 0), inputs(), first + row * inputs());
  for (std::size_t at = 0; at < layers_.size(); ++at) {
    const auto& [weights, bias] = layers_[at];
    const bool hidden = at + 1 < layers_.size();
    float* sums = hidden ? room(taken_[at + 1], weights.rows) : out;
    product(taken(at), weights.flipped(), {bias, hidden && !tanh_}, sums);
    if (!hidden || !tanh_) continue;
    // This form is several times faster than std::tanh.
    for (float& sum : std::span(sums, rows_ * weights.rows)) sum = 1 - 2 / (std::exp(2 * sum) + 1);
  }
}

void Network::check(View slope) const {
  if (slope.rows != rows_ || slope.columns != outputs() || !rows_)
    fail("A slope has the shape of the last output, which has at least one row.");
}

View Network::back(View slope, std::size_t layer) {
  const View took = taken(layer);
  float* out = room(slopes_[layer % 2], took.columns);
  product(slope, layers_[layer].weights, {.gate = tanh_ ? nullptr : took.values}, out);
  for (std::int64_t at = 0; tanh_ && at < rows_ * took.columns; ++at)
    out[at] *= 1 - took.values[at] * took.values[at];
  return {out, rows_, took.columns, took.columns};
}

void Network::gradients(View slope, std::span<const Gradient> out) {
  check(slope);
  for (std::size_t layer = layers_.size(); layer-- > 0;) {
    sum_columns(slope, out[layer].bias);
    product(slope.flipped(), taken(layer), {}, out[layer].weights);
    if (layer) slope = back(slope, layer);
  }
}

void Network::input_gradient(View slope, std::int64_t last_inputs, float* out) {
  check(slope);
  for (std::size_t layer = layers_.size() - 1; layer > 0; --layer) slope = back(slope, layer);
  const View weights = layers_[0].weights;
  product(slope, weights.part(0, inputs() - last_inputs, weights.rows, last_inputs), {}, out);
}

}  // namespace forestep::dense
