#pragma once

#include <limits>
#include <span>

#include "core/jobshop/shop.hpp"

namespace forestep::jobshop {

// Builds a plan an operation at a time. Each goes into the first gap that its machine and its
// worker have for it, changeovers and closed periods included, without moving anything that is
// already there. The time of pinned operations is reserved before anything else is booked.
class Decoder {
 public:
  // Where an operation would go: before the bookings at these places.
  struct Fit {
    Span span;
    int place, worker_place;
    double changeover;  // The changeover time that it adds to the machine.
  };

  // `reach` limits how many bookings back `fit` looks for a gap. This much keeps the time of a
  // long plan linear, and loses next to nothing.
  static constexpr int kShortReach = 256;
  explicit Decoder(const Shop& shop, int reach = std::numeric_limits<int>::max());

  // Books `sequence`, which has each operation after its predecessors, with the `options` given by
  // operation. With `any_worker` an option only names the machine, and the worker who would finish
  // first does the work.
  const Plan& decode(std::span<const std::int32_t> sequence, std::span<const std::int32_t> options,
                     bool any_worker = false);

  // The same step by step. `clear` tries a pinned operation's option in `options` first, if given.
  void clear(std::span<const std::int32_t> options = {});
  // Whether an operation needs no booking, because it can take the time that is reserved for it.
  bool keeps_pin(int operation) { return shop_.has_pins && confirm(operation); }
  Fit fit(int operation, int option) const;
  void book(int operation, int option, const Fit& fit);
  const Plan& finish();

 private:
  struct Booking {
    double start, end;
    int family;
  };

  Fit fit_plain(int machine, double arrival, double duration) const;
  Fit fit_from(int operation, int option, double arrival) const;
  int first_place(int resource, double soonest_end) const;
  void insert(int resource, int place, Booking booking);
  bool confirm(int operation);

  const Shop& shop_;
  int reach_;
  bool plain_;
  // The resources are the machines, and then the workers.
  std::vector<Booking> bookings_;  // By resource: its initial state, then its operations in order.
  std::vector<int> first_, last_;  // By resource: its range in `bookings_`.
  std::vector<int> pinned_;        // By their start.
  std::vector<std::uint8_t> reserved_;
  bool missed_pin_ = false;
  Plan plan_;
};

// Turns a sequence of orders into one of operations: the n-th mention of an order stands for its
// n-th operation. The steps of an order that needs others wait until those are complete.
class OrderSteps {
 public:
  explicit OrderSteps(const Shop& shop) : shop_(shop), operations_(shop.operations()) {}

  std::span<const std::int32_t> operator()(std::span<const std::int32_t> orders);

 private:
  const Shop& shop_;
  std::vector<std::int32_t> operations_, next_, mentions_, woken_;
};

// A plan that took pins for earliest starts, booked again in its own order around the pins.
Plan honour_pins(const Shop& shop, const Plan& plan);

// Lowers the keys of what leads up to a pin, and with `deadlines` to a deadline too, below all
// others. Those that must start soonest get the lowest.
void put_bound_work_first(const Shop& shop, std::vector<double>& keys, bool deadlines);

}  // namespace forestep::jobshop
