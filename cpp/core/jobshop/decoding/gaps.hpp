#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <numeric>

#include "core/dispatch.hpp"
#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// The decoder of a shop without changeovers and closed periods. There only the idle gaps matter,
// and only those that some operation fits; a machine's last gap never ends.
//
// Loads wait for earlier stores whose address is still unknown, so `kRows` rows are decoded in
// step: first the gap of each is found, and then all are booked. A window of the last few gaps is
// always tried and always moved, as one vector.
class GapDecoder {
 public:
  static constexpr int kRows = 6;

  struct Step {
    std::uint32_t order, machine;
    double duration;
  };

  explicit GapDecoder(const Shop& shop)
      : shop_(shop),
        shortest_(*std::min_element(shop.option_duration.begin(), shop.option_duration.end())),
        first_(shop.machines() + 1, 2 * kWindow + 2),
        last_(shop.machines()),
        arrivals_(shop.orders()) {
    first_[0] = kWindow + 1;
    for (const int machine : shop.option_machine) ++first_[machine + 1];
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    times_.assign(2 * first_.back() * kRows, -kNever);
  }

  // The objective of each row, from its unchecked operations in the order of booking.
  std::array<double, kRows> decode(std::span<const std::array<Step, kRows>> steps) {
    reset();
    dispatched([&]() FORESTEP_LAMBDA { book_all(steps); });
    std::array<double, kRows> values{};
    for (int order = 0; order < shop_.orders(); ++order) {
      for (int row = 0; row < kRows; ++row) {
        const double end = arrivals_[order][row];
        values[row] = shop_.objective == Objective::makespan
                          ? std::max(values[row], end)
                          : values[row] + shop_.tardiness(order, end);
      }
    }
    return values;
  }

 private:
  static constexpr int kWindow = 4;
  using Window = double __attribute__((vector_size(kWindow * sizeof(double))));
  using Bits = std::int64_t __attribute__((vector_size(sizeof(Window))));

  static FORESTEP_INLINE Window load(const double* from) {
    Window window;
    std::memcpy(&window, from, sizeof window);
    return window;
  }

  static FORESTEP_INLINE void store(double* to, Window window) {
    std::memcpy(to, &window, sizeof window);
  }

  void reset() {
    for (int machine = 0; machine < shop_.machines(); ++machine) {
      for (int row = 0; row < kRows; ++row) {
        double* first = last_[machine][row] = &times_[row * first_.back() + first_[machine]];
        first[0] = shop_.ready[machine];
        first[times_.size() / 2] = kNever;
      }
    }
    for (int order = 0; order < shop_.orders(); ++order)
      arrivals_[order].fill(shop_.release[order]);
  }

  // The first gap that fits. A gap runs from `gap[0]` until `gap[ends]`.
  static FORESTEP_INLINE double* find(double* last, std::size_t ends, double arrival,
                                      double duration) {
    double* window = last - kWindow;
    const Window from = load(window), arrivals = arrival - Window{};
    Bits fits =
        ((from > arrivals ? from : arrivals) + duration <= load(window + ends)) & Bits{1, 2, 4, 8};
    fits |= __builtin_shufflevector(fits, fits, 2, 3, 0, 1);
    fits |= __builtin_shufflevector(fits, fits, 1, 0, 3, 2);
    double* gap = window + std::countr_zero(static_cast<unsigned>(fits[0]) | 1u << kWindow);
    for (double* older = window - 1; older[ends] >= arrival + duration; --older) [[unlikely]] {
      gap = older[0] + duration <= older[ends] ? older : gap;
    }
    return gap;
  }

  FORESTEP_INLINE void book_all(std::span<const std::array<Step, kRows>> all) {
    const std::size_t ends = times_.size() / 2;
    const double shortest = shortest_;
    auto* const arrivals = arrivals_.data();
    auto* const lasts = last_.data();
    for (const auto& steps : all) {
      std::array<double*, kRows> gaps;
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const auto [order, machine, duration] = steps[row];
        gaps[row] = find(lasts[machine][row], ends, arrivals[order][row], duration);
      }
#pragma GCC unroll 8
      for (int row = 0; row < kRows; ++row) {
        const auto [order, machine, duration] = steps[row];
        double *gap = gaps[row], *last = lasts[machine][row];
        const double from = gap[0], until = gap[ends], arrival = arrivals[order][row];
        const double start = from > arrival ? from : arrival, end = start + duration;
        const std::size_t splits = from + shortest <= start;  // A useful gap is left before it.
        lasts[machine][row] = last + splits;
        arrivals[order][row] = end;
        if (last - gap <= kWindow) [[likely]] {
          const Window later = load(gap + 1), later_ends = load(gap + ends + 1);
          store(gap + 1 + splits, later);
          store(gap + ends + 1 + splits, later_ends);
        } else if (splits) {
          std::copy_backward(gap + 1, last + 1, last + 2);
          std::copy_backward(gap + ends + 1, last + ends + 1, last + ends + 2);
        }
        gap[ends] = start;
        gap[splits] = end;
        gap[ends + splits] = until;
      }
    }
  }

  const Shop& shop_;
  double shortest_;
  std::vector<std::size_t> first_;  // By machine: where its gaps begin, with margins in between.
  std::vector<double> times_;       // The starts of every row's gaps, and then their ends.
  std::vector<std::array<double*, kRows>> last_;     // By machine.
  std::vector<std::array<double, kRows>> arrivals_;  // By order.
};

}  // namespace forestep::jobshop
