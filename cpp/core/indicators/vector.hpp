#pragma once

#include <array>

// Vec has four lanes on every processor, so that sums are grouped, and rounded, the same way
// everywhere. Beside arithmetic, comparisons and the operations of native.hpp, both forms have
//   two_back, one_back (before, now)   given two Vecs of consecutive bars, `now` delayed
//   load_across, store_across          two consecutive bars at each of four places `stride` apart,
//                                      a place to a lane
#ifdef FORESTEP_DISPATCH
#include "core/indicators/vector_whole.hpp"
#else
#include "core/indicators/vector_halves.hpp"
#endif

namespace forestep::indicators {

inline constexpr std::size_t kLanes = 4;

template <std::size_t Count>
using Row = std::array<Vec, Count>;

FORESTEP_INLINE Vec splat(double value) { return Vec{value, value, value, value}; }
FORESTEP_INLINE double total(Vec v) { return (v[0] + v[2]) + (v[1] + v[3]); }

}  // namespace forestep::indicators
