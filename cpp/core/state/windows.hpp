#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "core/error.hpp"

namespace forestep::state {

// A row per time step. A window is a run of rows, so it is one block of memory.
template <class T>
struct Matrix {
  const T* values;
  std::int64_t rows;
  std::int64_t columns;

  const T* row(std::int64_t index) const { return values + index * columns; }
};

// The window at row t holds the `before` rows that end with t, and the `after` rows that follow.
struct Extent {
  static constexpr std::int64_t kMaxRows = 10'000'000;

  Extent(std::int64_t before, std::int64_t after) : before(before), after(after) {
    if (before < 0 || after < 0 || before > kMaxRows || after > kMaxRows || before + after < 1)
      fail("A window holds 1 to ", kMaxRows, " rows, not ", before, " and then ", after, ".");
  }

  std::int64_t length() const { return before + after; }

  std::int64_t before;
  std::int64_t after;
};

// The rows whose window is all finite and, if `breaks` is given, spans no row that follows a gap.
template <class T>
std::vector<std::int64_t> complete_windows(Matrix<T> matrix, Extent extent,
                                           std::span<const bool> breaks = {}) {
  std::vector<std::int64_t> found;
  found.reserve(matrix.rows);
  std::int64_t run = 0;
  for (std::int64_t last = 0; last < matrix.rows; ++last) {
    int missing = 0;
    for (const T value : std::span(matrix.row(last), matrix.columns))
      missing |= !std::isfinite(value);
    if (!breaks.empty() && breaks[last]) run = 0;
    run = missing ? 0 : run + 1;
    if (run >= extent.length()) found.push_back(last - extent.after);
  }
  return found;
}

// Copies the window of each of `rows` into `out`, one after another.
template <class T>
void gather(Matrix<T> matrix, std::span<const std::int64_t> rows, Extent extent, T* out) {
  const std::int64_t size = extent.length() * matrix.columns;
  for (const std::int64_t row : rows) {
    if (row < extent.before - 1 || row >= matrix.rows - extent.after)
      fail("The window at row ", row, " reaches outside the ", matrix.rows, " rows.");
    out = std::copy_n(matrix.row(row + 1 - extent.before), size, out);
  }
}

}  // namespace forestep::state
