#include "core/jobshop/shop.hpp"

#include "core/error.hpp"

namespace forestep::jobshop {
namespace {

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

}  // namespace

void Shop::prepare() {
  if (release.empty()) fail("The shop has no orders.");
  if (family.size() > kMaxOperations || option_machine.size() > kMaxOptions ||
      ready.size() > kMaxMachines) {
    fail("A shop may have ", kMaxOperations, " operations, ", kMaxOptions, " machine options and ",
         kMaxMachines, " machines.");
  }
  check_size("first_operation", first_operation.size(), release.size() + 1);
  check_size("first_option", first_option.size(), family.size() + 1);
  check_size("option_duration", option_duration.size(), option_machine.size());
  check_size("due", due.size(), release.size());
  check_size("weight", weight.size(), release.size());
  check_size("rush", rush.size(), release.size());
  check_size("initial_family", initial_family.size(), ready.size());
  if (!calendars.empty()) check_size("calendars", calendars.size(), ready.size());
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

  const std::size_t table = static_cast<std::size_t>(families) * from_families;
  changeover_stride = changeovers.size() > table ? table : 0;
  if (!changeovers.empty()) {
    check_size("changeovers", changeovers.size(), changeover_stride ? table * ready.size() : table);
  }
  if (std::all_of(changeovers.begin(), changeovers.end(), [](double time) { return time == 0; })) {
    changeovers.clear();
  }

  order_of.resize(family.size());
  std::vector<int> last_user(ready.size(), -1);
  for (int order = 0; order < orders(); ++order) {
    for (int op = first_operation[order]; op < first_operation[order + 1]; ++op) {
      order_of[op] = order;
      for (int at = first_option[op]; at < first_option[op + 1]; ++at) {
        if (last_user[option_machine[at]] == op) {
          fail("Operation ", op - first_operation[order] + 1, " of order ", order + 1,
               " lists a machine twice.");
        }
        last_user[option_machine[at]] = op;
      }
    }
  }
}

double Shop::makespan(std::span<const double> ends) const {
  double latest = 0;
  for (int order = 0; order < orders(); ++order) {
    latest = std::max(latest, ends[first_operation[order + 1] - 1]);
  }
  return latest;
}

double Shop::tardiness(std::span<const double> ends) const {
  double total = 0;
  for (int order = 0; order < orders(); ++order) {
    total += tardiness(order, ends[first_operation[order + 1] - 1]);
  }
  return total;
}

}  // namespace forestep::jobshop
