#pragma once

#include "core/indicators/native.hpp"

// Vec as two registers of NEON or SSE2. Left to split a wider vector, gcc goes through memory.
namespace forestep::indicators {

using Bits = std::int64_t __attribute__((vector_size(16)));

struct Vec {
  Half low, high;

  Vec() = default;
  FORESTEP_INLINE Vec(Half first, Half second) : low(first), high(second) {}
  FORESTEP_INLINE Vec(double a, double b, double c, double d) : low{a, b}, high{c, d} {}
  FORESTEP_INLINE Vec(double all) : Vec(all, all, all, all) {}
  FORESTEP_INLINE double operator[](std::size_t lane) const {
    return lane < 2 ? low[lane] : high[lane - 2];
  }
};

// A comparison gives lanes with every bit set, or none.
#define FORESTEP_BY_HALVES(op)                                 \
  FORESTEP_INLINE Vec operator op(Vec a, Vec b) {              \
    return {(Half)(a.low op b.low), (Half)(a.high op b.high)}; \
  }
FORESTEP_BY_HALVES(+)
FORESTEP_BY_HALVES(-)
FORESTEP_BY_HALVES(*)
FORESTEP_BY_HALVES(/)
FORESTEP_BY_HALVES(<)
FORESTEP_BY_HALVES(>)
FORESTEP_BY_HALVES(==)
FORESTEP_BY_HALVES(!=)
#undef FORESTEP_BY_HALVES

FORESTEP_INLINE Vec operator-(Vec v) { return {-v.low, -v.high}; }
FORESTEP_INLINE void operator+=(Vec& a, Vec b) { a = a + b; }
FORESTEP_INLINE void operator*=(Vec& a, Vec b) { a = a * b; }

FORESTEP_INLINE Vec larger(Vec a, Vec b) { return {larger(a.low, b.low), larger(a.high, b.high)}; }
FORESTEP_INLINE Vec smaller(Vec a, Vec b) {
  return {smaller(a.low, b.low), smaller(a.high, b.high)};
}

FORESTEP_INLINE Vec magnitude(Vec v) {
  return {(Half)((Bits)v.low & INT64_MAX), (Half)((Bits)v.high & INT64_MAX)};
}

FORESTEP_INLINE Vec only(Vec condition, Vec value) {
  return {(Half)((Bits)condition.low & (Bits)value.low),
          (Half)((Bits)condition.high & (Bits)value.high)};
}

FORESTEP_INLINE Vec two_back(Vec before, Vec now) { return {before.high, now.low}; }
FORESTEP_INLINE Vec one_back(Vec before, Vec now) {
  return {__builtin_shufflevector(before.high, now.low, 1, 2),
          __builtin_shufflevector(now.low, now.high, 1, 2)};
}

FORESTEP_INLINE Half firsts(Half a, Half b) { return __builtin_shufflevector(a, b, 0, 2); }
FORESTEP_INLINE Half seconds(Half a, Half b) { return __builtin_shufflevector(a, b, 1, 3); }

FORESTEP_INLINE void load_across(const double* from, std::size_t stride, Vec& first, Vec& second) {
  const Half a = read<Half>(from), b = read<Half>(from + stride);
  const Half c = read<Half>(from + 2 * stride), d = read<Half>(from + 3 * stride);
  first = {firsts(a, b), firsts(c, d)};
  second = {seconds(a, b), seconds(c, d)};
}

FORESTEP_INLINE void store_across(double* to, std::size_t stride, Vec first, Vec second) {
  store(to, firsts(first.low, second.low));
  store(to + stride, seconds(first.low, second.low));
  store(to + 2 * stride, firsts(first.high, second.high));
  store(to + 3 * stride, seconds(first.high, second.high));
}

FORESTEP_INLINE Vec load(const double* from) { return {read<Half>(from), read<Half>(from + 2)}; }
FORESTEP_INLINE void store(double* to, Vec v) {
  store(to, v.low);
  store(to + 2, v.high);
}
FORESTEP_INLINE Vec root(Vec v) { return {root(v.low), root(v.high)}; }
FORESTEP_INLINE Vec fused(Vec a, Vec b, Vec c) {
  return {fused(a.low, b.low, c.low), fused(a.high, b.high, c.high)};
}

}  // namespace forestep::indicators
