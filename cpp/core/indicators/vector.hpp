#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/dispatch.hpp"

namespace forestep::indicators {

// Four lanes on every processor, so that sums are grouped, and rounded, the same way everywhere.
inline constexpr std::size_t kLanes = 4;
using Vec = double __attribute__((vector_size(8 * kLanes)));
using Bits = std::int64_t __attribute__((vector_size(8 * kLanes)));
using Half = double __attribute__((vector_size(4 * kLanes)));

template <std::size_t Count>
using Row = std::array<Vec, Count>;

template <class T = Vec>
FORESTEP_INLINE T load(const double* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
FORESTEP_INLINE void store(double* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

FORESTEP_INLINE Vec splat(double value) { return Vec{value, value, value, value}; }
FORESTEP_INLINE double total(Vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }

// Each gives `b` when the two cannot be compared.
template <class T>
FORESTEP_INLINE T larger(T a, T b) {
  return a > b ? a : b;
}
template <class T>
FORESTEP_INLINE T smaller(T a, T b) {
  return a < b ? a : b;
}

FORESTEP_INLINE double magnitude(double value) { return __builtin_fabs(value); }
FORESTEP_INLINE Vec magnitude(Vec v) { return (Vec)((Bits)v & INT64_MAX); }

FORESTEP_INLINE Vec root(Vec v) {
  return Vec{__builtin_sqrt(v[0]), __builtin_sqrt(v[1]), __builtin_sqrt(v[2]),
             __builtin_sqrt(v[3])};
}

// a * b + c with one rounding, which is as exactly defined as a sum and so the same everywhere.
FORESTEP_INLINE Vec fused(Vec a, Vec b, Vec c) {
  Vec result;
  // Kept as a loop, gcc makes one instruction of this. Unrolled, it mixes in single lanes.
#ifndef __clang__
#pragma GCC unroll 1
#endif
  for (std::size_t k = 0; k < kLanes; ++k) result[k] = __builtin_fma(a[k], b[k], c[k]);
  return result;
}

// `value` where the comparison `condition` holds, and 0 elsewhere.
FORESTEP_INLINE double only(bool condition, double value) { return condition ? value : 0.0; }
template <class Mask>
FORESTEP_INLINE Vec only(Mask condition, Vec value) {
  return (Vec)((Bits)condition & (Bits)value);
}

// With consecutive bars in `before` and `now`: the four bars that end two, or one, before `now`
// does.
FORESTEP_INLINE Vec two_back(Vec before, Vec now) {
  return __builtin_shufflevector(before, now, 2, 3, 4, 5);
}
FORESTEP_INLINE Vec one_back(Vec before, Vec now) {
  return __builtin_shufflevector(two_back(before, now), now, 1, 4, 3, 6);
}

// Two consecutive bars from each of four places `stride` apart, a place to a lane.
FORESTEP_INLINE void load_across(const double* from, std::size_t stride, Vec& first, Vec& second) {
  const Vec even =
      __builtin_shufflevector(load<Half>(from), load<Half>(from + 2 * stride), 0, 1, 2, 3);
  const Vec odd =
      __builtin_shufflevector(load<Half>(from + stride), load<Half>(from + 3 * stride), 0, 1, 2, 3);
  first = __builtin_shufflevector(even, odd, 0, 4, 2, 6);
  second = __builtin_shufflevector(even, odd, 1, 5, 3, 7);
}

FORESTEP_INLINE void store_across(double* to, std::size_t stride, Vec first, Vec second) {
  const Vec even = __builtin_shufflevector(first, second, 0, 4, 2, 6);
  const Vec odd = __builtin_shufflevector(first, second, 1, 5, 3, 7);
  // Copying the halves as bytes gives plain stores, where shuffles would cross lanes first.
  std::memcpy(to, &even, sizeof(Half));
  std::memcpy(to + stride, &odd, sizeof(Half));
  std::memcpy(to + 2 * stride, reinterpret_cast<const char*>(&even) + sizeof(Half), sizeof(Half));
  std::memcpy(to + 3 * stride, reinterpret_cast<const char*>(&odd) + sizeof(Half), sizeof(Half));
}

}  // namespace forestep::indicators
