#pragma once

#include "core/indicators/native.hpp"

// Vec as one register of AVX2.
namespace forestep::indicators {

using Vec = double __attribute__((vector_size(32)));
using Mask = decltype(Vec{} < Vec{});

FORESTEP_INLINE Vec magnitude(Vec v) { return (Vec)((Mask)v & INT64_MAX); }

FORESTEP_INLINE Vec load(const double* from) { return read<Vec>(from); }

FORESTEP_INLINE Vec only(Mask condition, Vec value) { return (Vec)(condition & (Mask)value); }

FORESTEP_INLINE Vec two_back(Vec before, Vec now) {
  return __builtin_shufflevector(before, now, 2, 3, 4, 5);
}
FORESTEP_INLINE Vec one_back(Vec before, Vec now) {
  return __builtin_shufflevector(two_back(before, now), now, 1, 4, 3, 6);
}

FORESTEP_INLINE void load_across(const double* from, std::size_t stride, Vec& first, Vec& second) {
  const Vec even =
      __builtin_shufflevector(read<Half>(from), read<Half>(from + 2 * stride), 0, 1, 2, 3);
  const Vec odd =
      __builtin_shufflevector(read<Half>(from + stride), read<Half>(from + 3 * stride), 0, 1, 2, 3);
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
