#include <memory>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/fjsplib.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using namespace py::literals;

std::vector<Calendar> to_calendars(const Array<double>& closed, std::size_t machines) {
  if (closed.size() == 0) return {};
  if (closed.ndim() != 2 || closed.shape(1) != 3) fail("A closed period is (machine, start, end).");
  std::vector<std::vector<Span>> spans(machines);
  for (py::ssize_t row = 0; row < closed.shape(0); ++row) {
    const double machine = closed.at(row, 0), start = closed.at(row, 1), end = closed.at(row, 2);
    if (!(machine >= 0 && machine < static_cast<double>(machines)) ||
        machine != static_cast<int>(machine)) {
      fail("Closed period ", row + 1, " names the unknown machine ", machine, ".");
    }
    if (!(start >= 0 && start <= end && end <= kMaxTime)) {
      fail("Closed period ", row + 1, " must run forwards, between 0 and ", kMaxTime, ".");
    }
    spans[static_cast<int>(machine)].push_back({start, end});
  }
  return {spans.begin(), spans.end()};
}

std::shared_ptr<Shop> make_shop(
    const Array<std::int32_t>& first_operation, const Array<std::int32_t>& first_option,
    const Array<std::int32_t>& option_machine, const Array<double>& option_duration,
    const Array<double>& release, const Array<double>& due, const Array<double>& weight,
    const Array<bool>& rush, const Array<std::int32_t>& family, const Array<double>& ready,
    const Array<std::int32_t>& initial_family, const Array<double>& changeovers,
    const Array<double>& closed, bool tardiness) {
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
  shop->rush.assign(rush.data(), rush.data() + rush.size());
  shop->family = copy(family);
  shop->ready = copy(ready);
  shop->initial_family = copy(initial_family);
  shop->changeovers = copy(changeovers);
  shop->from_families = static_cast<int>(changeovers.shape(1));
  shop->families = static_cast<int>(changeovers.shape(2));
  shop->objective = tardiness ? Objective::tardiness : Objective::makespan;
  shop->prepare();
  shop->calendars = to_calendars(closed, shop->ready.size());
  return shop;
}

Plan make_plan(const Array<std::int32_t>& machine, const Array<double>& start,
               const Array<double>& end) {
  Plan plan;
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
           "family"_a, "ready"_a, "initial_family"_a, "changeovers"_a, "closed"_a, "tardiness"_a)
      .def_property_readonly("machines", &Shop::machines)
      .def_property_readonly("first_operation", as_array(&Shop::first_operation))
      .def_property_readonly("first_option", as_array(&Shop::first_option))
      .def_property_readonly("option_machine", as_array(&Shop::option_machine))
      .def_property_readonly("option_duration", as_array(&Shop::option_duration));
  py::class_<Plan>(module, "Plan")
      .def(py::init(&make_plan), "machine"_a, "start"_a, "end"_a)
      .def_property_readonly("machine", as_array(&Plan::machine))
      .def_property_readonly("start", as_array(&Plan::start))
      .def_property_readonly("end", as_array(&Plan::end));
  module.def("parse_fjsplib", &parse_fjsplib);
  bind_jobshop_search(module);
  bind_dispatch(module.def_submodule("dispatch"));
}

}  // namespace forestep::bindings
