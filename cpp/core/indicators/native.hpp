#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "core/dispatch.hpp"

// Operations on a compiler vector of any width, and where it makes sense on a single number.
namespace forestep::indicators {

using Half = double __attribute__((vector_size(16)));

template <class T>
FORESTEP_INLINE T read(const double* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
FORESTEP_INLINE void store(double* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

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

// `value` where the comparison `condition` holds, and 0 elsewhere.
FORESTEP_INLINE double only(bool condition, double value) { return condition ? value : 0.0; }

// Kept whole, gcc makes one instruction of a loop over the lanes. Unrolled, it works on single
// ones.
#ifdef __clang__
#define FORESTEP_OVER_LANES
#else
#define FORESTEP_OVER_LANES _Pragma("GCC unroll 1")
#endif

template <class T>
FORESTEP_INLINE T root(T values) {
  constexpr std::size_t kCount = sizeof(T) / sizeof(double);
  T result;
  FORESTEP_OVER_LANES
  for (std::size_t k = 0; k < kCount; ++k) result[k] = __builtin_sqrt(values[k]);
  return result;
}

// a * b + c with one rounding, which is as exactly defined as a sum and so the same everywhere.
template <class T>
FORESTEP_INLINE T fused(T a, T b, T c) {
  constexpr std::size_t kCount = sizeof(T) / sizeof(double);
  T result;
  FORESTEP_OVER_LANES
  for (std::size_t k = 0; k < kCount; ++k) result[k] = __builtin_fma(a[k], b[k], c[k]);
  return result;
}

}  // namespace forestep::indicators
