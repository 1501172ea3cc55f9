#include "core/network/network.hpp"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "core/stretches.hpp"

namespace forestep::network {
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

// A unit that is zero for every case is left out, which spares the next layer its row.
FORESTEP_KERNEL int apply(const Network::Layer& layer, bool rectify, const Live& in,
                          const Live& out) {
  const Bits unrectified = Bits{} - !rectify;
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
      const Bits kept = reinterpret_cast<Bits>(sums[at]) & (~(sums[at] <= 0) | unrectified);
      *reinterpret_cast<Vector*>(out.values + count) = reinterpret_cast<Vector>(kept);
      std::uint64_t words[4];
      std::memcpy(words, &kept, sizeof kept);
      out.units[count] = static_cast<int>(first + at);
      count += (words[0] | words[1] | words[2] | words[3]) != 0;
    }
  }
  // The units that pad the last block are zero, unless an input was NaN or infinite.
  while (count && std::cmp_greater_equal(out.units[count - 1], layer.outputs)) --count;
  return count;
}

Network::Layer in_blocks(const Network::Layer& layer) {
  const std::size_t outputs = (layer.outputs + kBlock - 1) / kBlock * kBlock;
  Network::Layer blocked{layer.inputs, layer.outputs, std::vector<float>(outputs * layer.inputs),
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

Network::Network(const std::vector<Layer>& layers, Activation activation)
    : activation_(activation) {
  if (layers.empty()) fail("A network needs a layer.");
  std::size_t width = widest_ = inputs_ = layers.front().inputs;
  for (const Layer& layer : layers) {
    if (layer.inputs != width || layer.weights.empty() || layer.bias.size() != layer.outputs) {
      fail("A layer after ", width, " values needs weights of the shape (outputs, ", width,
           ") and a bias per output.");
    }
    if (!all_finite(layer.weights) || !all_finite(layer.bias)) {
      fail("The network holds NaN or infinite weights.");
    }
    width = layer.outputs;
    weights_ += layer.weights.size();
  }
  for (std::size_t at = 0; at + 1 < layers.size(); ++at) {
    widest_ = std::max(widest_, hidden_.emplace_back(in_blocks(layers[at])).bias.size());
  }
  head_ = layers.back();
}

void Network::forward(const Lanes* inputs, Lanes* outputs, Scratch& scratch) const {
  scratch.values.resize(2 * widest_);
  scratch.units.resize(2 * widest_);
  Live in{scratch.values.data(), scratch.units.data(), static_cast<int>(inputs_)};
  Live out{in.values + widest_, in.units + widest_, 0};
  std::copy_n(inputs, inputs_, in.values);
  std::iota(in.units, in.units + inputs_, 0);
  for (const Layer& layer : hidden_) {
    out.count = apply(layer, activation_ == Activation::kRelu, in, out);
    if (activation_ == Activation::kTanh) {
      // This form is several times faster than std::tanh.
      for (Lanes& unit : std::span(out.values, out.count)) {
        for (float& sum : unit.values) sum = 1 - 2 / (std::exp(2 * sum) + 1);
      }
    }
    std::swap(in, out);
  }
  for (std::size_t output = 0; output < head_.outputs; ++output) {
    const float* weights = head_.weights.data() + output * head_.inputs;
    Lanes sums{};
    for (int input = 0; input < in.count; ++input) {
      const float weight = weights[in.units[input]];
      for (int lane = 0; lane < kLanes; ++lane) sums[lane] += in.values[input][lane] * weight;
    }
    for (float& sum : sums.values) sum += head_.bias[output];
    outputs[output] = sums;
  }
}

void Network::forward(const float* inputs, std::int64_t rows, float* outputs) const {
  constexpr std::int64_t kStretch = 8 * kLanes, kProductsPerThread = 10'000'000;
  const std::size_t wide = inputs_, narrow = head_.outputs;
  const auto pass = [&](std::int64_t first, std::int64_t stop) {
    Scratch scratch;
    std::vector<Lanes> in(wide), out(narrow);
    for (; first < stop; first += kLanes) {
      const int count = static_cast<int>(std::min<std::int64_t>(kLanes, stop - first));
      for (int lane = 0; lane < count; ++lane) {
        for (std::size_t at = 0; at < wide; ++at) in[at][lane] = inputs[(first + lane) * wide + at];
      }
      forward(in.data(), out.data(), scratch);
      for (int lane = 0; lane < count; ++lane) {
        for (std::size_t at = 0; at < narrow; ++at)
          outputs[(first + lane) * narrow + at] = out[at][lane];
      }
    }
  };
  in_stretches(rows, kStretch, 1 + kProductsPerThread / static_cast<std::int64_t>(weights_), pass);
}

}  // namespace forestep::network
