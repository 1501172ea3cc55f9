#pragma once

#include <limits>
#include <span>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// Builds a plan an operation at a time. Each goes into the first gap of its machine that it fits,
// changeovers and closed periods included, without moving anything that is already there.
class Decoder {
 public:
  // Where an operation would go: before the booking at `place` of its machine.
  struct Fit {
    Span span;
    int place;
    double changeover;  // The changeover time that it adds to the machine.
  };

  // `reach` limits how many bookings back `fit` looks for a gap. This much keeps the time of a
  // long plan linear, and loses next to nothing.
  static constexpr int kShortReach = 256;
  explicit Decoder(const Shop& shop, int reach = std::numeric_limits<int>::max());

  // The n-th time that `sequence` names an order stands for its n-th operation, and `options` has
  // each operation's option. Neither is checked. Returns the objective.
  double decode(std::span<const std::int32_t> sequence, std::span<const std::int32_t> options);

  void clear();
  Fit fit(int operation, int option) const;
  void book(int operation, int option, const Fit& fit);

  const Plan& plan() const { return plan_; }

 private:
  struct Booking {
    double start, end;
    int family;
  };

  template <bool kPlain>
  Fit fit(int machine, int family, double arrival, double duration) const;

  const Shop& shop_;
  int reach_;
  bool plain_;
  std::vector<Booking> bookings_;  // By machine: its initial state, then its operations in order.
  std::vector<int> first_, last_;  // By machine: its range in `bookings_`.
  std::vector<int> next_;          // By order: its next operation.
  std::vector<double> arrival_;    // By order: when that operation can start.
  Plan plan_;
};

// Decodes `count` rows of (sequence, machine of each operation) on `threads` threads, checking
// each. `plans` takes every row's plan, or is empty.
void decode_rows(const Shop& shop, int count, const std::int32_t* sequences,
                 const std::int32_t* machines, int threads, double* values, std::span<Plan> plans);

}  // namespace forestep::jobshop
