#include <memory>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/fjsplib.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;

template <class T>
std::vector<T> copy(const Array<T>& array) {
  return {array.data(), array.data() + array.size()};
}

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

py::tuple read_fjsplib(std::string_view text) {
  Shop shop = parse_fjsplib(text);
  return py::make_tuple(shop.machines(), to_numpy(std::move(shop.first_operation)),
                        to_numpy(std::move(shop.first_option)),
                        to_numpy(std::move(shop.option_machine)),
                        to_numpy(std::move(shop.option_duration)));
}

}  // namespace

void bind_jobshop(py::module_ module) {
  module.attr("MAX_OPERATIONS") = kMaxOperations;
  module.attr("MAX_MACHINES") = kMaxMachines;
  module.attr("MAX_TIME") = kMaxTime;
  py::class_<Shop, std::shared_ptr<Shop>>(module, "Shop").def(py::init(&make_shop));
  module.def("parse_fjsplib", &read_fjsplib);
  bind_jobshop_search(module);
  bind_dispatch(module.def_submodule("dispatch"));
}

}  // namespace forestep::bindings
