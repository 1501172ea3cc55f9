#include "core/jobshop/shop.hpp"

#include <map>
#include <utility>

#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

constexpr std::size_t kMaxArcs = 20'000'000, kMaxSharedPeriods = 20'000'000;

void check_size(const char* name, std::size_t size, std::size_t expected) {
  if (size != expected) fail("The shop's ", name, " has ", size, " values, not ", expected, ".");
}

template <class T>
void check_range(const char* name, const std::vector<T>& values, double low, double high) {
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!(values[at] >= low && values[at] <= high)) {
      fail("The shop's ", name, "[", at, "] is ", values[at], "; it must be from ", low, " to ",
           high, ".");
    }
  }
}

void check_offsets(const std::vector<std::int32_t>& first, std::size_t total, const char* owner,
                   const char* part) {
  if (first.front() != 0 || static_cast<std::size_t>(first.back()) != total) {
    fail("The offsets by ", owner, " must run from 0 to ", total, ".");
  }
  for (std::size_t at = 1; at < first.size(); ++at) {
    if (first[at] <= first[at - 1]) fail("The shop's ", owner, " ", at, " has no ", part, ".");
  }
}

template <class T>
void fill(const char* name, std::vector<T>& values, std::size_t size, const T& usual) {
  if (values.empty()) values.assign(size, usual);
  check_size(name, values.size(), size);
}

// Numbers the lists of closed periods so that equal ones have the same number.
std::vector<int> kinds_of(const std::vector<std::vector<Span>>& lists) {
  std::map<std::vector<std::pair<double, double>>, int> seen;
  std::vector<int> kinds;
  for (const auto& periods : lists) {
    std::vector<std::pair<double, double>> key;
    for (const Span& period : periods) key.emplace_back(period.start, period.end);
    kinds.push_back(seen.try_emplace(std::move(key), seen.size()).first->second);
  }
  return kinds;
}

}  // namespace

void Shop::fill_defaults() {
  fill("wait", wait, family.size(), 0.0);
  fill("earliest", earliest, family.size(), 0.0);
  fill("pinned_start", pinned_start, family.size(), std::nan(""));
  fill<std::uint8_t>("may_pause", may_pause, family.size(), 1);
  fill("deadline", deadline, release.size(), kNever);
  fill<std::uint8_t>("outside", outside, ready.size(), 0);
  fill("option_worker", option_worker, option_machine.size(), -1);
  fill("closed", closed, ready.size(), {});
  fill("worker_closed", worker_closed, worker_ready.size(), {});
}

void Shop::check() const {
  if (release.empty()) fail("The shop has no orders.");
  if (family.size() > kMaxOperations || option_machine.size() > kMaxOptions ||
      ready.size() > kMaxMachines || worker_ready.size() > kMaxMachines) {
    fail("A shop may have ", kMaxOperations, " operations, ", kMaxOptions, " machine options, and ",
         kMaxMachines, " machines and workers each.");
  }
  check_size("first_operation", first_operation.size(), release.size() + 1);
  check_size("first_option", first_option.size(), family.size() + 1);
  check_size("option_duration", option_duration.size(), option_machine.size());
  check_size("due", due.size(), release.size());
  check_size("weight", weight.size(), release.size());
  check_size("rush", rush.size(), release.size());
  check_size("initial_family", initial_family.size(), ready.size());
  check_offsets(first_operation, family.size(), "order", "operation");
  check_offsets(first_option, option_machine.size(), "operation", "eligible machine");
  check_range("option_machine", option_machine, 0, machines() - 1);
  check_range("option_duration", option_duration, 0, kMaxTime);
  check_range("release", release, 0, kMaxTime);
  check_range("due", due, -kMaxTime, kNever);
  check_range("weight", weight, 0, kMaxTime);
  check_range("ready", ready, 0, kMaxTime);
  check_range("changeovers", changeovers, 0, kMaxTime);
  if (families < 1 || from_families < families) fail("A changeover table needs a row per family.");
  check_range("family", family, 0, families - 1);
  check_range("initial_family", initial_family, -1, from_families - 1);
  check_range("wait", wait, 0, kMaxTime);
  check_range("earliest", earliest, 0, kMaxTime);
  check_range("deadline", deadline, -kMaxTime, kNever);
  check_range("option_worker", option_worker, -1, workers() - 1);
  check_range("worker_ready", worker_ready, 0, kMaxTime);

  std::vector<std::pair<int, int>> pairs;
  for (int order = 0; order < orders(); ++order) {
    for (int op = first_operation[order]; op < first_operation[order + 1]; ++op) {
      const auto refuse = [&](const char* fault) {
        fail("Operation ", op - first_operation[order] + 1, " of order ", order + 1, fault);
      };
      if (pinned_start[op] < 0 || pinned_start[op] > kMaxTime)
        refuse(" is pinned outside the plan's time.");
      pairs.clear();
      for (int at = first_option[op]; at < first_option[op + 1]; ++at) {
        pairs.emplace_back(option_machine[at], option_worker[at]);
        if (outside[option_machine[at]] &&
            (option_worker[at] >= 0 || first_option[op + 1] - first_option[op] > 1))
          refuse(" is done outside, so it can have no worker and no other machine.");
      }
      std::ranges::sort(pairs);
      if (std::ranges::adjacent_find(pairs) != pairs.end()) refuse(" lists a machine twice.");
    }
  }
}

void Shop::link_operations() {
  std::vector<Arc> arcs = after.value_or(std::vector<Arc>{});
  for (int op = 0; !after && op < operations(); ++op) {
    if (!is_first(op)) arcs.push_back({op - 1, op});
  }
  std::vector<std::uint8_t> follows(operations()), leads(operations());
  is_chains = needs.empty();
  for (const auto [from, to] : arcs) {
    if (from < 0 || from >= to || to >= operations() || order_of[from] != order_of[to]) {
      fail("Operation ", to, " cannot follow operation ", from,
           ": a predecessor is an earlier operation of the same order.");
    }
    is_chains &= from + 1 == to && !follows[to];
    follows[to] = leads[from] = 1;
  }
  is_chains &= std::ssize(arcs) == operations() - orders();

  for (const auto [from, to] : needs) {
    if (std::min(from, to) < 0 || std::max(from, to) >= orders())
      fail("Order ", to, " cannot need order ", from, ": the shop has ", orders(), " orders.");
    for (int last = first_operation[from]; last < first_operation[from + 1]; ++last) {
      for (int first = first_operation[to]; !leads[last] && first < first_operation[to + 1];
           ++first) {
        if (!follows[first]) arcs.push_back({last, first});
      }
      if (arcs.size() > kMaxArcs) fail("A shop may have ", kMaxArcs, " precedences.");
    }
  }
  predecessor_lists = Lists(operations(), arcs, &Arc::to, &Arc::from);
  successor_lists = Lists(operations(), arcs, &Arc::from, &Arc::to);
  needed_lists = Lists(orders(), needs, &Arc::to, &Arc::from);

  const Lists needing(orders(), needs, &Arc::from, &Arc::to);
  std::vector<int> missing(orders()), sorted;
  for (int order = 0; order < orders(); ++order) {
    if ((missing[order] = static_cast<int>(needed(order).size())) == 0) sorted.push_back(order);
  }
  topological.clear();
  for (std::size_t at = 0; at < sorted.size(); ++at) {
    const int order = sorted[at];
    for (int op = first_operation[order]; op < first_operation[order + 1]; ++op)
      topological.push_back(op);
    for (const int next : needing[order]) {
      if (--missing[next] == 0) sorted.push_back(next);
    }
  }
  if (std::ssize(sorted) < orders()) {
    fail("Order ", std::ranges::max_element(missing) - missing.begin() + 1,
         " can never start, because orders need each other in a circle.");
  }
}

void Shop::combine_calendars() {
  const auto is_empty = [](const auto& periods) { return periods.empty(); };
  if (std::ranges::all_of(closed, is_empty) && std::ranges::all_of(worker_closed, is_empty)) return;
  calendars = {closed.begin(), closed.end()};
  option_calendar = option_machine;
  if (!has_workers) return;
  const std::vector<int> machine_kind = kinds_of(closed), worker_kind = kinds_of(worker_closed);
  std::map<std::pair<int, int>, int> shared;
  std::size_t total = 0;
  for (std::size_t at = 0; at < option_machine.size(); ++at) {
    const int machine = option_machine[at], worker = option_worker[at];
    if (worker < 0 || worker_closed[worker].empty()) continue;
    const auto [found, is_new] =
        shared.try_emplace({machine_kind[machine], worker_kind[worker]}, calendars.size());
    option_calendar[at] = found->second;
    if (!is_new) continue;
    std::vector<Span> both = closed[machine];
    both.insert(both.end(), worker_closed[worker].begin(), worker_closed[worker].end());
    if ((total += both.size()) > kMaxSharedPeriods) {
      fail("The pairs of machines and workers with different calendars may have ",
           kMaxSharedPeriods, " closed periods in all.");
    }
    calendars.emplace_back(std::move(both));
  }
}

void Shop::prepare() {
  fill_defaults();
  check();
  const std::size_t table = static_cast<std::size_t>(families) * from_families;
  changeover_stride = changeovers.size() > table ? table : 0;
  if (!changeovers.empty()) {
    check_size("changeovers", changeovers.size(), changeover_stride ? table * ready.size() : table);
  }
  if (std::ranges::all_of(changeovers, [](double time) { return time == 0; })) changeovers.clear();

  order_of.resize(family.size());
  for (int order = 0; order < orders(); ++order) {
    has_deadlines |= deadline[order] != kNever;
    for (int op = first_operation[order]; op < first_operation[order + 1]; ++op) {
      order_of[op] = order;
      has_pins |= is_pinned(op);
      has_outside |= is_outside(op);
      has_waits |= wait[op] > 0 || earliest[op] > release[order];
      earliest[op] = std::max({earliest[op], release[order], is_pinned(op) ? pinned_start[op] : 0});
    }
  }
  has_workers = std::ranges::max(option_worker) >= 0;
  for (int machine = 0; machine < machines(); ++machine) {
    if (!outside[machine]) continue;
    ready[machine] = 0;
    initial_family[machine] = -1;
    closed[machine].clear();
  }
  link_operations();
  combine_calendars();
}

double Shop::makespan(std::span<const double> ends) const { return std::ranges::max(ends); }

double Shop::tardiness(std::span<const double> ends) const {
  double total = 0;
  for (int order = 0; order < orders(); ++order) {
    total += tardiness(order, order_end(order, ends));
  }
  return total;
}

}  // namespace forestep::jobshop
