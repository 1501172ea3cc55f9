#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "core/jobshop/calendar.hpp"

namespace forestep::jobshop {

inline constexpr int kMaxOperations = 1'000'000;
inline constexpr int kMaxOptions = 20'000'000;
inline constexpr int kMaxMachines = 10'000;
inline constexpr double kMaxTime = 1e13;

enum class Objective { makespan, tardiness };

// Orders are chains of operations, and an operation has one option per eligible machine. All three
// are numbered through the whole shop. Fill the first group of fields, then call `prepare`.
// A running shop is a shop of the work not yet started: see `ready` and `initial_family`.
struct Shop {
  std::vector<std::int32_t> first_operation;  // By order, and one past the last.
  std::vector<std::int32_t> first_option;     // By operation, and one past the last.
  std::vector<std::int32_t> option_machine;
  std::vector<double> option_duration;
  std::vector<double> release, due, weight;  // By order; kNever is no due date.
  std::vector<std::uint8_t> rush;            // By order.
  std::vector<std::int32_t> family;          // By operation.
  std::vector<double> ready;                 // By machine: when it is first free.
  std::vector<std::int32_t> initial_family;  // By machine; -1 needs no first changeover.
  // Tables of `from_families` rows by `families` columns: none, one for all, or one per machine.
  // Rows past `families` are states that only `initial_family` names.
  std::vector<double> changeovers;
  int families = 1, from_families = 1;
  std::vector<Calendar> calendars;  // None, or one per machine.
  Objective objective = Objective::makespan;

  std::vector<std::int32_t> order_of;  // By operation.
  std::size_t changeover_stride = 0;

  // Checks every field, and derives the second group.
  void prepare();

  int orders() const { return static_cast<int>(release.size()); }
  int operations() const { return static_cast<int>(family.size()); }
  int machines() const { return static_cast<int>(ready.size()); }
  bool is_plain() const { return changeovers.empty() && calendars.empty(); }
  bool is_first(int operation) const { return first_operation[order_of[operation]] == operation; }
  bool is_last(int operation) const {
    return first_operation[order_of[operation] + 1] == operation + 1;
  }

  // A rush order that the objective does not hurry: it is then finished as soon as the objective
  // allows.
  bool hurries(int order) const {
    return rush[order] && (objective == Objective::makespan || due[order] == kNever);
  }

  // The option that runs `operation` on `machine`, or -1.
  int option(int operation, int machine) const {
    for (int at = first_option[operation]; at < first_option[operation + 1]; ++at) {
      if (option_machine[at] == machine) return at;
    }
    return -1;
  }

  double changeover(int machine, int from, int to) const {
    if (changeovers.empty() || from < 0) return 0;
    return changeovers[machine * changeover_stride + static_cast<std::size_t>(from) * families +
                       to];
  }

  // The one timing rule. The machine is free at `free` and set up for family `from`, and the order
  // arrives at `arrival`. The changeover needs only the machine, so it may run before the arrival.
  // Both the changeover and the work pause while the machine is closed.
  Span time(int machine, double free, int from, int to, double arrival, double duration) const {
    const double setup = changeover(machine, from, to);
    if (calendars.empty() || calendars[machine].always_open()) {
      const double start = std::max(free + setup, arrival);
      return {start, start + duration};
    }
    if (setup > 0) free = calendars[machine].run(free, setup).end;
    return calendars[machine].run(std::max(free, arrival), duration);
  }

  // The latest time at which `work` can begin on a machine and still be done by `deadline`.
  double latest_start(int machine, double deadline, double work) const {
    return calendars.empty() ? deadline - work : calendars[machine].latest_start(deadline, work);
  }

  double open_time(int machine, Span span) const {
    return calendars.empty() ? span.end - span.start : calendars[machine].open_time(span);
  }

  // What an order that ends at `end` adds to the weighted tardiness.
  double tardiness(int order, double end) const {
    return weight[order] * std::max(0.0, end - due[order]);
  }

  // The objectives, from the end of every operation.
  double makespan(std::span<const double> ends) const;
  double tardiness(std::span<const double> ends) const;
  double value(std::span<const double> ends) const {
    return objective == Objective::makespan ? makespan(ends) : tardiness(ends);
  }
};

// Where and when every operation runs.
struct Plan {
  std::vector<std::int32_t> machine;
  std::vector<double> start, end;

  explicit Plan(int operations = 0) : machine(operations), start(operations), end(operations) {}
};

}  // namespace forestep::jobshop
