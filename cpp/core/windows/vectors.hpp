#pragma once

#include <cstdint>
#include <cstring>

#include "core/dispatch.hpp"

// What matrix products are written with: vectors as wide as the processor's registers.
namespace forestep::windows {

template <class T, int kBytes>
struct Registers {
  typedef T Vector __attribute__((vector_size(kBytes)));
};

template <class Vector>
constexpr std::int64_t kLanes = sizeof(Vector) / sizeof(Vector{}[0]);

// Calls `work(registers)`, a FORESTEP_LAMBDA, with the widest `Registers` of T.
template <class T, class Work>
void with_widest(const Work& work) {
#if defined(FORESTEP_DISPATCH)
  if (has_avx2()) return with_avx2([&]() FORESTEP_LAMBDA { work(Registers<T, 32>{}); });
#endif
  work(Registers<T, 16>{});
}

template <class Vector, class T>
FORESTEP_INLINE Vector load(const T* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector, class T>
FORESTEP_INLINE void store(T* to, Vector value) {
  std::memcpy(to, &value, sizeof value);
}

template <class Vector, class T>
FORESTEP_INLINE Vector add_product(Vector sum, T factor, Vector values) {
#if defined(__x86_64__) && !defined(__FMA__)
  // Without AVX2, a fused operation would be a library call for each lane.
  if constexpr (sizeof(Vector) == 16) return sum + factor * values;
#endif
  Vector result;
#ifndef __clang__
#pragma GCC unroll 1  // Kept whole, the loop becomes one instruction.
#endif
  for (std::int64_t lane = 0; lane < kLanes<Vector>; ++lane) {
    if constexpr (sizeof(T) == sizeof(float)) {
      result[lane] = __builtin_fmaf(factor, values[lane], sum[lane]);
    } else {
      result[lane] = __builtin_fma(factor, values[lane], sum[lane]);
    }
  }
  return result;
}

}  // namespace forestep::windows
