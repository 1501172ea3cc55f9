#include <pybind11/stl.h>

#include <memory>
#include <optional>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/fjsplib.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using namespace py::literals;

template <class T>
using Optional = std::optional<Array<T>>;

template <class T>
std::vector<T> copy_given(const Optional<T>& array) {
  return array ? copy(*array) : std::vector<T>{};
}

std::vector<std::uint8_t> to_flags(const Optional<bool>& array) {
  if (!array) return {};
  return {array->data(), array->data() + array->size()};
}

// From rows of (later, earlier).
std::vector<Arc> to_arcs(const Array<std::int32_t>& rows) {
  if (rows.size() > 0 && (rows.ndim() != 2 || rows.shape(1) != 2))
    fail("after and needs must have rows of two numbers.");
  std::vector<Arc> arcs;
  for (py::ssize_t at = 0; at < rows.size(); at += 2)
    arcs.push_back({rows.data()[at + 1], rows.data()[at]});
  return arcs;
}

// From rows of (machine or worker, start, end).
std::vector<std::vector<Span>> to_periods(const Optional<double>& closed, const char* owner,
                                          std::size_t owners) {
  if (!closed || closed->size() == 0) return {};
  if (closed->ndim() != 2 || closed->shape(1) != 3)
    fail("A closed period is (", owner, ", start, end).");
  std::vector<std::vector<Span>> periods(owners);
  const auto rows = closed->unchecked<2>();
  for (py::ssize_t row = 0; row < rows.shape(0); ++row) {
    const double whose = rows(row, 0), start = rows(row, 1), end = rows(row, 2);
    if (!(whose >= 0 && whose < static_cast<double>(owners)) || whose != static_cast<int>(whose))
      fail("Closed period ", row + 1, " names the unknown ", owner, " ", whose, ".");
    if (!(start >= 0 && start <= end && end <= kMaxTime))
      fail("Closed period ", row + 1, " must run forwards, between 0 and ", kMaxTime, ".");
    periods[static_cast<int>(whose)].push_back({start, end});
  }
  return periods;
}

std::shared_ptr<Shop> make_shop(
    const Array<std::int32_t>& first_operation, const Array<std::int32_t>& first_option,
    const Array<std::int32_t>& option_machine, const Array<double>& option_duration,
    const Array<double>& release, const Array<double>& due, const Array<double>& weight,
    const Array<bool>& rush, const Array<std::int32_t>& family, const Array<double>& ready,
    const Array<std::int32_t>& initial_family, const Array<double>& changeovers,
    const Optional<double>& closed, bool tardiness, const Optional<std::int32_t>& after,
    const Optional<std::int32_t>& needs, const Optional<double>& wait,
    const Optional<double>& earliest, const Optional<bool>& may_pause,
    const Optional<double>& pinned_start, const Optional<double>& deadline,
    const Optional<bool>& outside, const Optional<std::int32_t>& option_worker,
    const Optional<double>& worker_ready, const Optional<double>& worker_closed) {
  if (changeovers.ndim() != 3 || changeovers.shape(1) > kMaxOperations ||
      changeovers.shape(2) > kMaxOperations) {
    fail("Changeovers must have the shape (1 or machines, families, families).");
  }
  auto shop = std::make_shared<Shop>();
  shop->first_operation = copy(first_operation);
  shop->first_option = copy(first_option);
  shop->option_machine = copy(option_machine);
  shop->option_duration = copy(option_duration);
  shop->release = copy(release);
  shop->due = copy(due);
  shop->weight = copy(weight);
  shop->rush = to_flags(rush);
  shop->family = copy(family);
  shop->ready = copy(ready);
  shop->initial_family = copy(initial_family);
  shop->changeovers = copy(changeovers);
  shop->from_families = static_cast<int>(changeovers.shape(1));
  shop->families = static_cast<int>(changeovers.shape(2));
  shop->objective = tardiness ? Objective::tardiness : Objective::makespan;
  if (after) shop->after = to_arcs(*after);
  if (needs) shop->needs = to_arcs(*needs);
  shop->wait = copy_given(wait);
  shop->earliest = copy_given(earliest);
  shop->may_pause = to_flags(may_pause);
  shop->pinned_start = copy_given(pinned_start);
  shop->deadline = copy_given(deadline);
  shop->outside = to_flags(outside);
  shop->option_worker = copy_given(option_worker);
  shop->worker_ready = copy_given(worker_ready);
  shop->closed = to_periods(closed, "machine", shop->ready.size());
  shop->worker_closed = to_periods(worker_closed, "worker", shop->worker_ready.size());
  shop->prepare();
  return shop;
}

Plan make_plan(const Array<std::int32_t>& machine, const Array<double>& start,
               const Array<double>& end, const Optional<std::int32_t>& worker) {
  Plan plan(static_cast<int>(machine.size()));
  if (worker) plan.worker = copy(*worker);
  plan.machine = copy(machine);
  plan.start = copy(start);
  plan.end = copy(end);
  return plan;
}

}  // namespace

void bind_jobshop(py::module_ module) {
  module.attr("MAX_OPERATIONS") = kMaxOperations;
  module.attr("MAX_MACHINES") = kMaxMachines;
  module.attr("MAX_TIME") = kMaxTime;
  py::class_<Shop, std::shared_ptr<Shop>>(module, "Shop")
      .def(py::init(&make_shop), py::kw_only(), "first_operation"_a, "first_option"_a,
           "option_machine"_a, "option_duration"_a, "release"_a, "due"_a, "weight"_a, "rush"_a,
           "family"_a, "ready"_a, "initial_family"_a, "changeovers"_a, "closed"_a, "tardiness"_a,
           "after"_a = py::none(), "needs"_a = py::none(), "wait"_a = py::none(),
           "earliest"_a = py::none(), "may_pause"_a = py::none(), "pinned_start"_a = py::none(),
           "deadline"_a = py::none(), "outside"_a = py::none(), "option_worker"_a = py::none(),
           "worker_ready"_a = py::none(), "worker_closed"_a = py::none())
      .def_property_readonly("machines", &Shop::machines)
      .def_property_readonly("first_operation", as_array(&Shop::first_operation))
      .def_property_readonly("first_option", as_array(&Shop::first_option))
      .def_property_readonly("option_machine", as_array(&Shop::option_machine))
      .def_property_readonly("option_duration", as_array(&Shop::option_duration));
  py::class_<Plan>(module, "Plan")
      .def(py::init(&make_plan), "machine"_a, "start"_a, "end"_a, "worker"_a = py::none())
      .def_property_readonly("worker", as_array(&Plan::worker))
      .def_property_readonly("machine", as_array(&Plan::machine))
      .def_property_readonly("start", as_array(&Plan::start))
      .def_property_readonly("end", as_array(&Plan::end));
  module.def("parse_fjsplib", &parse_fjsplib);
  bind_jobshop_plans(module);
  bind_jobshop_search(module);
  bind_dispatch(module.def_submodule("dispatch"));
}

}  // namespace forestep::bindings
