#include "core/trading/sweeps/signals.hpp"

#include <algorithm>
#include <functional>

#include "core/dispatch.hpp"
#include "core/error.hpp"
#include "core/indicators/indicators.hpp"

namespace forestep::trading {

namespace {

template <class Left, class Right, class Out, class Function>
FORESTEP_INLINE void each_bar(Left left, Right right, Out* __restrict out, std::size_t size,
                              Function function) {
  for (std::size_t bar = 0; bar < size; ++bar) out[bar] = function(left(bar), right(bar));
}

template <class T>
auto reading(const T* values) {
  return [values](std::size_t bar) FORESTEP_LAMBDA { return values[bar]; };
}

auto repeating(double value) {
  return [value](std::size_t) FORESTEP_LAMBDA { return value; };
}

template <class Out, class Function>
void on_numbers(const Series& left, const Series& right, std::vector<Out>& out, Function function) {
  const std::size_t size = std::max(left.size, right.size);
  out.resize(size);
  dispatched([=, results = out.data()]() FORESTEP_LAMBDA {
    if (!left.numbers) {
      each_bar(repeating(left.constant), reading(right.numbers), results, size, function);
    } else if (!right.numbers) {
      each_bar(reading(left.numbers), repeating(right.constant), results, size, function);
    } else {
      each_bar(reading(left.numbers), reading(right.numbers), results, size, function);
    }
  });
}

template <class Function>
void on_flags(const Series& left, const Series& right, std::vector<std::uint8_t>& out,
              Function function) {
  out.resize(left.size);
  dispatched([=, results = out.data()]() FORESTEP_LAMBDA {
    each_bar(reading(left.flags), reading(right.flags), results, left.size, function);
  });
}

}  // namespace

bool rises_from_level(const Series& left, const Series& right) {
  const auto at = [](const Series& series, std::size_t bar) {
    return series.numbers ? series.numbers[bar] : series.constant;
  };
  for (std::size_t bar = 0; bar < std::max(left.size, right.size); ++bar) {
    if (at(left, bar) != at(right, bar)) return bar > 0 && at(left, bar) > at(right, bar);
  }
  return false;
}

Series Workspace::apply(Operation operation, const Series& left, const Series& right) {
  const bool fits = operation >= Operation::both
                        ? left.flags && right.flags
                        : !left.flags && !right.flags && (left.numbers || right.numbers);
  if (!fits || (left.size && right.size && left.size != right.size))
    fail("The operands do not fit.");
  switch (operation) {
    case Operation::add:
      on_numbers(left, right, numbers_, std::plus());
      break;
    case Operation::subtract:
      on_numbers(left, right, numbers_, std::minus());
      break;
    case Operation::multiply:
      on_numbers(left, right, numbers_, std::multiplies());
      break;
    case Operation::divide:
      on_numbers(left, right, numbers_, std::divides());
      break;
    case Operation::less:
      on_numbers(left, right, flags_, std::less());
      break;
    case Operation::less_equal:
      on_numbers(left, right, flags_, std::less_equal());
      break;
    case Operation::both:
      on_flags(left, right, flags_, std::bit_and());
      break;
    case Operation::either:
      on_flags(left, right, flags_, std::bit_or());
      break;
    case Operation::negate:
      on_flags(left, left, flags_, [](std::uint8_t flag, std::uint8_t) { return flag ^ 1; });
      break;
    case Operation::crossover:
      flags_.resize(std::max(left.size, right.size));
      if (!left.numbers || !right.numbers) {
        numbers_.assign(flags_.size(), left.numbers ? right.constant : left.constant);
      }
      indicators::crossover(left.numbers ? left.numbers : numbers_.data(),
                            right.numbers ? right.numbers : numbers_.data(),
                            reinterpret_cast<bool*>(flags_.data()), flags_.size());
  }
  if (operation < Operation::less) return {.numbers = numbers_.data(), .size = numbers_.size()};
  return {.flags = flags_.data(), .size = flags_.size()};
}

}  // namespace forestep::trading
