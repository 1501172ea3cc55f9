#include "core/jobshop/dispatch/network.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

using Vector = float __attribute__((vector_size(sizeof(Lanes)), may_alias));
using Bits = std::int32_t __attribute__((vector_size(sizeof(Lanes))));
constexpr std::size_t kBlock = 8;

// Activations, with the number of the unit that each belongs to.
struct Live {
  Lanes* values;
  int* units;
  int count;
};

// A unit that is zero for every candidate is left out, which spares the next layer its row.
FORESTEP_KERNEL int apply(const Network::Layer& layer, const Live& in, const Live& out) {
  int count = 0;
  for (std::size_t first = 0; first < layer.outputs; first += kBlock) {
    const float* block = layer.weights.data() + first * layer.inputs;
    Vector sums[kBlock];
    for (std::size_t at = 0; at < kBlock; ++at) sums[at] = Vector{} + layer.bias[first + at];
    for (int input = 0; input < in.count; ++input) {
      const Vector value = *reinterpret_cast<const Vector*>(in.values + input);
      const float* weights = block + in.units[input] * kBlock;
      for (std::size_t at = 0; at < kBlock; ++at) sums[at] += value * weights[at];
    }
#pragma GCC unroll 8
    for (std::size_t at = 0; at < kBlock; ++at) {
      const Bits kept = reinterpret_cast<Bits>(sums[at]) & (sums[at] > 0);
      *reinterpret_cast<Vector*>(out.values + count) = reinterpret_cast<Vector>(kept);
      std::uint64_t words[4];
      std::memcpy(words, &kept, sizeof kept);
      out.units[count] = static_cast<int>(first + at);
      count += (words[0] | words[1] | words[2] | words[3]) != 0;
    }
  }
  return count;
}

Network::Layer in_blocks(const Network::Layer& layer) {
  const std::size_t outputs = (layer.outputs + kBlock - 1) / kBlock * kBlock;
  Network::Layer blocked{layer.inputs, outputs, std::vector<float>(outputs * layer.inputs),
                         layer.bias};
  blocked.bias.resize(outputs);
  for (std::size_t output = 0; output < layer.outputs; ++output) {
    float* column = &blocked.weights[output / kBlock * kBlock * layer.inputs + output % kBlock];
    for (std::size_t input = 0; input < layer.inputs; ++input) {
      column[input * kBlock] = layer.weights[output * layer.inputs + input];
    }
  }
  return blocked;
}

bool all_finite(const std::vector<float>& values) {
  return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
}

}  // namespace

Network::Network(std::size_t inputs, const std::vector<Layer>& layers)
    : inputs_(inputs), widest_(inputs) {
  for (const Layer& layer : layers) {
    if (layer.inputs != inputs || !layer.outputs || layer.bias.size() != layer.outputs ||
        layer.weights.size() != layer.inputs * layer.outputs) {
      fail("A layer after ", inputs, " values needs weights of the shape (outputs, ", inputs,
           ") and a bias per output.");
    }
    if (!all_finite(layer.weights) || !all_finite(layer.bias)) {
      fail("The network holds NaN or infinite weights.");
    }
    inputs = layer.outputs;
  }
  if (layers.empty() || inputs != 1) fail("The network must end in one score.");
  for (std::size_t at = 0; at + 1 < layers.size(); ++at) {
    widest_ = std::max(widest_, hidden_.emplace_back(in_blocks(layers[at])).outputs);
  }
  head_ = layers.back();
}

Lanes Network::score(const Lanes* features, Scratch& scratch) const {
  scratch.values.resize(2 * widest_);
  scratch.units.resize(2 * widest_);
  Live in{scratch.values.data(), scratch.units.data(), static_cast<int>(inputs_)};
  Live out{in.values + widest_, in.units + widest_, 0};
  std::copy_n(features, inputs_, in.values);
  std::iota(in.units, in.units + inputs_, 0);
  for (const Layer& layer : hidden_) {
    out.count = apply(layer, in, out);
    std::swap(in, out);
  }
  Lanes scores{};
  for (int input = 0; input < in.count; ++input) {
    const float weight = head_.weights[in.units[input]];
    for (int lane = 0; lane < kLanes; ++lane) scores[lane] += in.values[input][lane] * weight;
  }
  for (float& score : scores.values) score += head_.bias[0];
  return scores;
}

}  // namespace forestep::jobshop
