#pragma once

#include <algorithm>
#include <cstdint>

namespace forestep::dense {

// A matrix whose rows, or if `transposed` whose columns, lie `stride` values apart.
struct View {
  const float* values;
  std::int64_t rows, columns, stride;
  bool transposed = false;

  const float* at(std::int64_t row, std::int64_t column) const {
    return values + (transposed ? column * stride + row : row * stride + column);
  }
  // As much of such a part as lies within the matrix.
  View part(std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) const {
    if (row >= rows || column >= columns) return {values, 0, 0, stride, transposed};
    return {at(row, column), std::min(height, rows - row), std::min(width, columns - column),
            stride, transposed};
  }
  View flipped() const { return {values, columns, rows, stride, !transposed}; }
};

// What a layer does to its sums, while they are still in registers.
struct Finish {
  const float* bias = nullptr;  // one for each column
  bool rectify = false;         // ReLU, which keeps a NaN
  const float* gate = nullptr;  // shaped like the result, which is 0 wherever this is
};

// Writes left x right, row by row. It skips the zeros of `left`, of which ReLU makes many. Each sum
// runs in the order of its terms, so a row's result does not depend on the rows beside it.
// There must be at least one term.
void product(View left, View right, Finish finish, float* out);

}  // namespace forestep::dense
