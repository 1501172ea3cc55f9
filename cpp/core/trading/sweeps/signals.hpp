// The last steps of a strategy's signals, which differ from one trial of a sweep to the next.
#pragma once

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
};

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
