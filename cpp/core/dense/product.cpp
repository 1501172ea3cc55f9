#include "core/dense/product.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "core/dense/vectors.hpp"
#include "core/stretches.hpp"

namespace forestep::dense {
namespace {

using Index = std::int64_t;
using Four = Registers<float, 16>::Vector;

// A block of `left` stays in the second cache, and a panel of `right` in the first.
constexpr Index kBlockRows = 264, kBlockDepth = 256, kPanelValues = 4'096, kWord = 64;

// Copies a transposed matrix into rows that lie `stride` apart.
FORESTEP_INLINE void transpose(View from, float* to, Index stride) {
  const Index rows = from.rows / 4 * 4, columns = from.columns / 4 * 4;
  for (Index column = 0; column < columns; column += 4) {
    const float* source = from.values + column * from.stride;
    for (Index row = 0; row < rows; row += 4) {
      Four lines[4];
      for (Index k = 0; k < 4; ++k) lines[k] = load<Four>(source + k * from.stride + row);
      for (int pass = 0; pass < 2; ++pass) {
        const Four a = lines[0], b = lines[1], c = lines[2], d = lines[3];
        lines[0] = __builtin_shufflevector(a, c, 0, 4, 1, 5);
        lines[1] = __builtin_shufflevector(a, c, 2, 6, 3, 7);
        lines[2] = __builtin_shufflevector(b, d, 0, 4, 1, 5);
        lines[3] = __builtin_shufflevector(b, d, 2, 6, 3, 7);
      }
      for (Index k = 0; k < 4; ++k) store(to + (row + k) * stride + column, lines[k]);
    }
  }
  for (Index row = 0; row < from.rows; ++row) {
    for (Index column = row < rows ? columns : 0; column < from.columns; ++column)
      to[row * stride + column] = *from.at(row, column);
  }
}

// Copies `from` into rows of kWidth values, padded with zeros.
template <Index kWidth>
FORESTEP_INLINE void pack(View from, float* to) {
  if (from.columns < kWidth) std::fill_n(to, from.rows * kWidth, 0.0f);
  if (from.transposed) return transpose(from, to, kWidth);
  for (Index row = 0; row < from.rows; ++row, to += kWidth) {
    const float* source = from.at(row, 0);
    if (from.columns == kWidth) {
      for (Index at = 0; at < kWidth; at += 4) store(to + at, load<Four>(source + at));
    } else {
      std::copy_n(source, from.columns, to);
    }
  }
}

// A bit for each of up to 64 values that is not zero.
template <class Vector>
FORESTEP_INLINE std::uint64_t nonzeros(const float* values, Index count) {
  using Bits = decltype(Vector{} != 0);
  constexpr Index kCount = kLanes<Vector>;
  Bits weights;
  for (Index lane = 0; lane < kCount; ++lane) weights[lane] = 1 << lane;
  std::uint64_t found = 0;
  Index at = 0;
  for (; at + 32 <= count; at += 32) {
    Bits bits{};
    for (int shift = 0; shift < 32; shift += kCount)
      bits |= (load<Vector>(values + at + shift) != 0) & (weights << shift);
    std::uint64_t pairs[kCount / 2], joined = 0;
    std::memcpy(pairs, &bits, sizeof bits);
    for (const std::uint64_t pair : pairs) joined |= pair;
    found |= ((joined | joined >> 32) & 0xffffffff) << at;
  }
  for (; at < count; ++at) found |= std::uint64_t{values[at] != 0} << at;
  return found;
}

struct Scratch {
  // The padding spreads a column over the cache's sets.
  static constexpr Index kStride = kBlockDepth + 16;
  alignas(64) float left[kBlockRows * kStride];
  alignas(64) float panel[kPanelValues];
  std::uint64_t nonzeros[kBlockRows][kBlockDepth / kWord];
};

// Some rows of the result, to which some of their terms are being added.
struct Sums {
  float* out;
  Index stride;
  Finish finish;
  bool first_terms, last_terms;

  // Reads `count` values, which may be fewer than a vector holds.
  template <class Vector>
  static FORESTEP_INLINE Vector read(const float* from, Index count) {
    if (count >= kLanes<Vector>) return load<Vector>(from);
    float padded[kLanes<Vector>] = {};
    for (Index lane = 0; lane < kLanes<Vector>; ++lane) {
      if (lane < count) padded[lane] = from[lane];
    }
    return load<Vector>(padded);
  }

  template <class Vector>
  FORESTEP_INLINE Vector so_far(Index row, Index column, Index count) const {
    if (!first_terms) return read<Vector>(out + row * stride + column, count);
    return finish.bias ? read<Vector>(finish.bias + column, count) : Vector{};
  }

  template <class Vector>
  FORESTEP_INLINE void keep(Vector sums, Index row, Index column, Index count) const {
    using Bits = decltype(sums != 0);
    const Index at = row * stride + column;
    if (last_terms && finish.rectify) sums = (Vector)((Bits)sums & ~(sums < 0));
    if (last_terms && finish.gate)
      sums = (Vector)((Bits)sums & (read<Vector>(finish.gate + at, count) != 0));
    if (count >= kLanes<Vector>) return store(out + at, sums);
    for (Index lane = 0; lane < kLanes<Vector>; ++lane) {
      if (lane < count) out[at + lane] = sums[lane];
    }
  }
};

// Fetches a part of a matrix a few cache lines at a time, while the part before it is worked on.
class Prefetcher {
 public:
  FORESTEP_INLINE Prefetcher(View part, Index calls)
      : line_(part.values),
        stride_(part.stride),
        length_(part.transposed ? part.rows : part.columns),
        lines_(part.transposed ? part.columns : part.rows),
        each_(1 + lines_ / calls) {}

  FORESTEP_INLINE void operator()() {
    for (const Index stop = std::min(done_ + each_, lines_); done_ < stop; ++done_) {
      for (Index at = 0; at < length_; at += 16)
        __builtin_prefetch(line_ + done_ * stride_ + at, 0, 2);
    }
  }

 private:
  const float* line_;
  Index stride_, length_, lines_, each_, done_ = 0;
};

// Adds left x right to the kVectors from `column` on, over the nonzeros of one row at a time.
template <class Vector, Index kVectors>
FORESTEP_INLINE Index add_sparse(View left, View right, const Sums& whole, Index column,
                                 Scratch& scratch) {
  constexpr Index kCount = kLanes<Vector>, kWidth = kVectors * kCount;
  constexpr Index kDepth = kPanelValues / kWidth / kWord * kWord;
  for (Index first = 0; first < left.columns; first += kDepth) {
    const Index stop = std::min(first + kDepth, left.columns);
    Sums result = whole;
    result.first_terms &= first == 0;
    result.last_terms &= stop == left.columns;
    pack<kWidth>(right.part(first, column, stop - first, kWidth), scratch.panel);
    Prefetcher prefetch(stop < left.columns ? right.part(stop, column, kDepth, kWidth)
                                            : right.part(0, column + kWidth, kDepth, kWidth),
                        left.rows);
    for (Index row = 0; row < left.rows; ++row) {
      prefetch();
      Vector sums[kVectors];
#pragma GCC unroll 16
      for (Index k = 0; k < kVectors; ++k)
        sums[k] = result.so_far<Vector>(row, column + k * kCount, kCount);
      for (Index word = first; word < stop; word += kWord) {
        const float* factors = left.values + row * left.stride + word;
        const float* panel = scratch.panel + (word - first) * kWidth;
        for (auto bits = scratch.nonzeros[row][word / kWord]; bits; bits &= bits - 1) {
          const auto term = static_cast<unsigned>(std::countr_zero(bits));
          const float factor = factors[term];
          const float* values = panel + term * kWidth;
#pragma GCC unroll 16
          for (Index k = 0; k < kVectors; ++k)
            sums[k] = add_product(sums[k], factor, load<Vector>(values + k * kCount));
        }
      }
#pragma GCC unroll 16
      for (Index k = 0; k < kVectors; ++k) result.keep(sums[k], row, column + k * kCount, kCount);
    }
  }
  return kWidth;
}

// The same over all terms, kRows at a time. The last vector holds `last` columns.
template <class Vector, Index kRows, Index kVectors>
FORESTEP_INLINE Index add_dense(View left, View right, const Sums result, Index column, Index last,
                                Scratch& scratch) {
  constexpr Index kCount = kLanes<Vector>, kWidth = kVectors * kCount;
  const Index width = kWidth - kCount + last;
  pack<kWidth>(right.part(0, column, right.rows, width), scratch.panel);
  Prefetcher prefetch(right.part(0, column + width, right.rows, kWidth), 1 + left.rows / kRows);
  for (Index first = 0; first < left.rows; first += kRows) {
    prefetch();
    const float* factors[kRows];
    Vector sums[kRows][kVectors];
#pragma GCC unroll 16
    for (Index at = 0; at < kRows; ++at) {
      const Index row = std::min(first + at, left.rows - 1);  // The last row stands in for more.
      factors[at] = left.values + row * left.stride;
#pragma GCC unroll 16
      for (Index k = 0; k < kVectors; ++k)
        sums[at][k] =
            result.so_far<Vector>(row, column + k * kCount, k + 1 < kVectors ? kCount : last);
    }
    const float* panel = scratch.panel;
#pragma GCC unroll 2
    for (Index term = 0; term < left.columns; ++term, panel += kWidth) {
#pragma GCC unroll 16
      for (Index at = 0; at < kRows; ++at) {
#pragma GCC unroll 16
        for (Index k = 0; k < kVectors; ++k) {
          const auto values = load<Vector>(panel + k * kCount);
          sums[at][k] = add_product(sums[at][k], factors[at][term], values);
        }
      }
    }
#pragma GCC unroll 16
    for (Index at = 0; at < kRows; ++at) {
      if (first + at >= left.rows) break;
#pragma GCC unroll 16
      for (Index k = 0; k < kVectors; ++k)
        result.keep(sums[at][k], first + at, column + k * kCount, k + 1 < kVectors ? kCount : last);
    }
  }
  return width;
}

// Marks the nonzeros, and says whether they are few enough to be worth picking out.
template <class Vector>
FORESTEP_INLINE bool mark_nonzeros(View left, Scratch& scratch) {
  Index count = 0;
  for (Index row = 0; row < left.rows; ++row) {
    for (Index word = 0; word < left.columns; word += kWord) {
      const auto bits = nonzeros<Vector>(left.at(row, word), std::min(kWord, left.columns - word));
      scratch.nonzeros[row][word / kWord] = bits;
      count += std::popcount(bits);
    }
    if (row == 7 && count == 8 * left.columns) return false;
  }
  return 3 * count < 2 * left.rows * left.columns;
}

template <class Vector>
FORESTEP_INLINE void add_block(View left, View right, const Sums& result, Scratch& scratch) {
  constexpr Index kCount = kLanes<Vector>;
  if (left.transposed) {
    transpose(left, scratch.left, Scratch::kStride);
    left = {scratch.left, left.rows, left.columns, Scratch::kStride};
  }
  const bool sparse = right.columns >= 6 * kCount && mark_nonzeros<Vector>(left, scratch);
  for (Index at = 0; at < right.columns;) {
    const Index rest = right.columns - at;
    if (sparse && rest >= 8 * kCount) {
      at += apart<Vector>([&]() FORESTEP_LAMBDA {
        return add_sparse<Vector, 8>(left, right, result, at, scratch);
      });
    } else if (sparse && rest >= 6 * kCount) {
      at += apart<Vector>([&]() FORESTEP_LAMBDA {
        return add_sparse<Vector, 6>(left, right, result, at, scratch);
      });
    } else if (rest >= 2 * kCount) {
      at += apart<Vector>([&]() FORESTEP_LAMBDA {
        return add_dense<Vector, 6, 2>(left, right, result, at, kCount, scratch);
      });
    } else {
      at += apart<Vector>([&]() FORESTEP_LAMBDA {
        return add_dense<Vector, 8, 1>(left, right, result, at, std::min(rest, kCount), scratch);
      });
    }
  }
}

// The result's rows from `first` to before `stop`.
template <class Vector>
FORESTEP_INLINE void write_rows(View left, View right, Finish finish, float* out, Index first,
                                Index stop, Scratch& scratch) {
  const Index width = right.columns;
  if (finish.gate) finish.gate += first * width;
  for (Index term = 0; term < left.columns; term += kBlockDepth) {
    const Sums result{out + first * width, width, finish, term == 0,
                      term + kBlockDepth >= left.columns};
    add_block<Vector>(left.part(first, term, stop - first, kBlockDepth),
                      right.part(term, 0, kBlockDepth, width), result, scratch);
  }
}

}  // namespace

void product(View left, View right, Finish finish, float* out) {
  constexpr Index kTermsPerThread = 20'000'000;
  const Index rows_per_thread =
      1 + kTermsPerThread / std::max<Index>(right.rows * right.columns, 1);
  in_stretches(left.rows, kBlockRows, rows_per_thread, [&](Index first, Index stop) {
    thread_local const std::unique_ptr<Scratch> held(new Scratch);
    Scratch& scratch = *held;
    with_widest<float>([&]<class Chosen>(Chosen) FORESTEP_LAMBDA {
      write_rows<typename Chosen::Vector>(left, right, finish, out, first, stop, scratch);
    });
  });
}

}  // namespace forestep::dense
