// The last steps of a strategy's signals, which differ from one trial of a sweep to the next.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace forestep::trading {

enum class Operation {
  add,
  subtract,
  multiply,
  divide,
  less,
  less_equal,
  crossover,
  both,
  either,
  negate
};
inline constexpr const char* kOperations[] = {
    "add", "subtract", "multiply", "divide", "less", "less_equal", "crossover", "and", "or", "not"};

// A number or a flag for each bar, or else one number for all.
struct Series {
  const double* numbers = nullptr;
  const std::uint8_t* flags = nullptr;
  std::size_t size = 0;
  double constant = 0;

  // The bars from `first` to before `end`, as far as it has them.
  Series part(std::size_t first, std::size_t end) const {
    if (!numbers && !flags) return *this;
    end = std::min(end, size);
    first = std::min(first, end);
    return {numbers ? numbers + first : nullptr, flags ? flags + first : nullptr, end - first};
  }
};

// Whether `left` starts level with `right` and then comes above it, so that only earlier bars can
// tell if that is a cross.
bool rises_from_level(const Series& left, const Series& right);

// Holds the result of one operation, in memory that serves trial after trial.
class Workspace {
 public:
  // Gives what numpy would, bit for bit.
  Series apply(Operation operation, const Series& left, const Series& right);

 private:
  std::vector<double> numbers_;
  std::vector<std::uint8_t> flags_;
};

}  // namespace forestep::trading
