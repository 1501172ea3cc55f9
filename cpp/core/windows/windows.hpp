#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "core/stretches.hpp"

namespace forestep::windows {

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

template <class T>
bool all_finite(const T* values, std::int64_t count) {
  int missing = 0;
  for (std::int64_t i = 0; i < count; ++i) missing |= values[i] - values[i] != 0;
  return !missing;
}

// Calls `visit(first, stop)` for each longest run of rows that miss no value.
template <class T, class Visit>
void for_each_complete_run(Matrix<T> matrix, Visit visit) {
  constexpr std::int64_t kBlock = 64;
  std::int64_t first = 0;
  for (std::int64_t block = 0; block < matrix.rows; block += kBlock) {
    const std::int64_t stop = std::min(block + kBlock, matrix.rows);
    if (all_finite(matrix.row(block), (stop - block) * matrix.columns)) continue;
    for (std::int64_t row = block; row < stop; ++row) {
      if (all_finite(matrix.row(row), matrix.columns)) continue;
      if (first < row) visit(first, row);
      first = row + 1;
    }
  }
  if (first < matrix.rows) visit(first, matrix.rows);
}

// The rows whose window is all finite and, if `breaks` is given, spans no row that follows a gap.
template <class T>
std::vector<std::int64_t> complete_windows(Matrix<T> matrix, Extent extent,
                                           std::span<const bool> breaks = {}) {
  std::vector<std::int64_t> found;
  found.reserve(matrix.rows);
  for_each_complete_run(matrix, [&](std::int64_t first, std::int64_t stop) {
    for (std::int64_t end = first + 1; first < stop; first = end++) {
      if (breaks.empty()) end = stop;
      while (end < stop && !breaks[end]) ++end;
      const std::size_t held = found.size();
      found.resize(held + std::max<std::int64_t>(end - first + 1 - extent.length(), 0));
      std::iota(found.begin() + held, found.end(), first + extent.before - 1);
    }
  });
  return found;
}

inline void check_windows(std::span<const std::int64_t> rows, Extent extent, std::int64_t length) {
  for (const std::int64_t row : rows) {
    if (row < extent.before - 1 || row >= length - extent.after)
      fail("The window at row ", row, " reaches outside the ", length, " rows.");
  }
}

// Copies the window of each of `rows` into `out`.
template <class T>
void gather(Matrix<T> matrix, std::span<const std::int64_t> rows, Extent extent, T* out) {
  check_windows(rows, extent, matrix.rows);
  // Where windows lie far apart, the processor cannot guess the next. It does follow a long one.
  constexpr std::size_t kAhead = 2;
  constexpr std::int64_t kLine = 64 / sizeof(T), kMostLines = 16;
  const std::int64_t size = extent.length() * matrix.columns;
  const auto window = [&](std::size_t i) { return matrix.row(rows[i] + 1 - extent.before); };
  const auto copy = [&](std::size_t first, std::size_t stop) {
    for (std::size_t i = first; i < stop; ++i) {
      if (i + kAhead < stop && rows[i + kAhead] != rows[i + kAhead - 1] + 1) {
        for (std::int64_t at = 0; at < std::min(size, kMostLines * kLine); at += kLine)
          __builtin_prefetch(window(i + kAhead) + at);
      }
      std::copy_n(window(i), size, out + i * size);
    }
  };
  // Stretches of 64 kB. A thread pays for itself from about a megabyte on.
  const std::int64_t stretch = 1 + 1'024 * kLine / size;
  in_stretches(std::ssize(rows), stretch, 16 * stretch, copy);
}

}  // namespace forestep::windows
