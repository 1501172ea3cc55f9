#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/jobshop/calendar.hpp"
#include "core/jobshop/lists.hpp"

namespace forestep::jobshop {

inline constexpr int kMaxOperations = 1'000'000;
inline constexpr int kMaxOptions = 20'000'000;
inline constexpr int kMaxMachines = 10'000;  // And as many workers.
inline constexpr double kMaxTime = 1e13;

enum class Objective { makespan, tardiness };

// An order consists of operations, and an operation has one option for each way to do it: a
// machine, perhaps a worker, and a duration. All three are numbered through the whole shop.
// Fill the fields, then call `prepare`. A running shop is a shop of the work that is left: see
// `ready` and `initial_family`.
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
  Objective objective = Objective::makespan;

  // These may be left empty, and `prepare` then fills in what changes nothing.
  std::optional<std::vector<Arc>> after;    // Within orders, to higher numbers. Without it: chains.
  std::vector<Arc> needs;                   // Between orders.
  std::vector<double> wait;                 // By operation: elapsed time before its successors.
  std::vector<double> earliest;             // By operation. `prepare` adds the release and the pin.
  std::vector<double> pinned_start;         // By operation; NaN is none.
  std::vector<std::uint8_t> may_pause;      // By operation.
  std::vector<double> deadline;             // By order; kNever is none.
  std::vector<std::uint8_t> outside;        // By machine: it runs any number of operations at once.
  std::vector<std::int32_t> option_worker;  // -1 is none.
  std::vector<double> worker_ready;         // By worker.
  std::vector<std::vector<Span>> closed, worker_closed;  // By machine, and by worker.

  // Derived by `prepare`.
  std::vector<std::int32_t> order_of;     // By operation.
  std::vector<std::int32_t> topological;  // All operations, each after its predecessors.
  // None, or one per machine, followed by those that a machine and a worker have in common.
  std::vector<Calendar> calendars;
  std::vector<std::int32_t> option_calendar;
  Lists predecessor_lists, successor_lists, needed_lists;
  std::size_t changeover_stride = 0;
  bool is_chains = true;  // Each operation follows the one before it in its order, and no other.
  bool has_workers = false, has_pins = false, has_outside = false, has_deadlines = false;
  bool has_waits = false;  // Some operation has a wait, or an earliest start of its own.

  // Checks every field, and derives the last group.
  void prepare();

  int orders() const { return static_cast<int>(release.size()); }
  int operations() const { return static_cast<int>(family.size()); }
  int machines() const { return static_cast<int>(ready.size()); }
  int workers() const { return static_cast<int>(worker_ready.size()); }

  // Whether an operation simply starts once its machine is free and its order has arrived.
  bool is_plain() const { return changeovers.empty() && calendars.empty() && !has_workers; }
  // Whether the orders are chains of operations that only machines and releases hold up.
  bool has_plain_orders() const { return is_chains && !has_waits && !has_pins && !has_outside; }
  // Whether some operation has a choice of machine or worker.
  bool is_flexible() const { return std::ssize(option_machine) > operations(); }

  // Whether an operation has the lowest number in its order.
  bool is_first(int operation) const { return first_operation[order_of[operation]] == operation; }
  bool is_pinned(int operation) const { return !std::isnan(pinned_start[operation]); }
  bool is_outside(int operation) const { return outside[option_machine[first_option[operation]]]; }

  double shortest_duration(int operation) const {
    const double* durations = option_duration.data();
    return *std::min_element(durations + first_option[operation],
                             durations + first_option[operation + 1]);
  }

  // Both include the arcs between orders that `needs` stands for.
  std::span<const std::int32_t> predecessors(int operation) const {
    return predecessor_lists[operation];
  }
  std::span<const std::int32_t> successors(int operation) const {
    return successor_lists[operation];
  }
  // The orders that must end before this one starts.
  std::span<const std::int32_t> needed(int order) const { return needed_lists[order]; }

  // Whether nothing of its own order follows an operation.
  bool is_final(int operation) const {
    const auto next = successors(operation);
    return next.empty() || order_of[next.front()] != order_of[operation];
  }

  // The first option that runs `operation` on `machine`, or -1.
  int option(int operation, int machine) const {
    for (int at = first_option[operation]; at < first_option[operation + 1]; ++at) {
      if (option_machine[at] == machine) return at;
    }
    return -1;
  }
  int option(int operation, int machine, int worker) const {
    for (int at = first_option[operation]; at < first_option[operation + 1]; ++at) {
      if (option_machine[at] == machine && option_worker[at] == worker) return at;
    }
    return -1;
  }

  double changeover(int machine, int from, int to) const {
    if (changeovers.empty() || from < 0) return 0;
    return changeovers[machine * changeover_stride + static_cast<std::size_t>(from) * families +
                       to];
  }

  // When an operation can start at the soonest, given the ends of its predecessors.
  double arrival(int operation, std::span<const double> ends) const {
    double latest = earliest[operation];
    for (const int before : predecessors(operation))
      latest = std::max(latest, ends[before] + wait[before]);
    return latest;
  }

  // When a machine that is free at `free` has changed over. That needs neither the order nor a
  // worker, and pauses while the machine is closed.
  double set_up(int machine, double free, int from, int to) const {
    const double setup = changeover(machine, from, to);
    return setup > 0 && !calendars.empty() ? calendars[machine].run(free, setup).end : free + setup;
  }

  // Work begun as soon after `time` as the option's machine and worker are both open.
  Span run(int option, double time, double work, bool pauses = true) const {
    if (calendars.empty()) return {time, time + work};
    const Calendar& calendar = calendars[option_calendar[option]];
    return pauses ? calendar.run(time, work) : calendar.run_unbroken(time, work);
  }
  double opens(int option, double time) const { return run(option, time, 0).start; }
  double machine_opens(int machine, double time) const {
    return calendars.empty() ? time : calendars[machine].run(time, 0).start;
  }

  // The one timing rule. The option's machine is free at `free` and set up for family `from`. The
  // order, and the worker if there is one, are there at `arrival`.
  Span time(int operation, int option, double free, int from, double arrival) const {
    free = set_up(option_machine[option], free, from, family[operation]);
    return run(option, std::max(free, arrival), option_duration[option], may_pause[operation]);
  }

  // The latest time at which `work` can begin on a machine and still be done by `by`.
  double latest_start(int machine, double by, double work) const {
    return calendars.empty() ? by - work : calendars[machine].latest_start(by, work);
  }

  double open_time(int machine, Span span) const {
    return calendars.empty() ? span.end - span.start : calendars[machine].open_time(span);
  }

  // What an order that ends at `end` adds to the weighted tardiness.
  double tardiness(int order, double end) const {
    return weight[order] * std::max(0.0, end - due[order]);
  }

  // From the end of every operation.
  double order_end(int order, std::span<const double> ends) const {
    const int last = first_operation[order + 1] - 1;
    if (is_chains) return ends[last];
    return *std::max_element(&ends[first_operation[order]], &ends[last] + 1);
  }
  double makespan(std::span<const double> ends) const;
  double tardiness(std::span<const double> ends) const;
  double value(std::span<const double> ends) const {
    return objective == Objective::makespan ? makespan(ends) : tardiness(ends);
  }

 private:
  void fill_defaults();
  void check() const;
  void link_operations();
  void combine_calendars();
};

// Where, by whom and when every operation is done.
struct Plan {
  std::vector<std::int32_t> machine, worker;  // A worker of -1 is none.
  std::vector<double> start, end;

  explicit Plan(int operations = 0)
      : machine(operations), worker(operations, -1), start(operations), end(operations) {}

  void set(const Shop& shop, int operation, int option, Span span) {
    machine[operation] = shop.option_machine[option];
    worker[operation] = shop.option_worker[option];
    start[operation] = span.start;
    end[operation] = span.end;
  }
};

}  // namespace forestep::jobshop
