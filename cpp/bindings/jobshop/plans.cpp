#include <pybind11/stl.h>

#include <optional>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/decoding/rows.hpp"
#include "core/jobshop/frontier.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using namespace py::literals;
using Ints = Array<std::int32_t>;
using Floats = Array<double>;

void check_times(const std::vector<double>& times) {
  for (const double time : times) {
    if (!(std::abs(time) <= 1e30)) fail("A plan's times must be finite, not ", time, ".");
  }
}

const Plan& checked(const Shop& shop, const Plan& plan) {
  check_sizes(shop, plan.machine, plan.worker, plan.start, plan.end);
  check_times(plan.start);
  check_times(plan.end);
  for (int op = 0; op < shop.operations(); ++op) {
    if (shop.option(op, plan.machine[op]) < 0)
      fail("Operation ", op, " cannot run on machine ", plan.machine[op], ".");
  }
  return plan;
}

Previous make_previous(const Ints& machine, const Floats& start, const std::optional<Ints>& worker,
                       bool matters, double change_cost, double change_share) {
  if (!(change_cost >= 0 && change_cost <= kMaxTime && change_share >= 0 &&
        change_share <= kMaxTime))
    fail("The cost of a change must be from 0 to ", kMaxTime, ".");
  Previous previous{copy(machine), {}, copy(start), matters, change_cost, change_share};
  if (worker) previous.worker = copy(*worker);
  check_times(previous.start);
  return previous;
}

Plan shift_right(const Shop& shop, const Plan& plan) {
  checked(shop, plan);
  return earliest_plan(shop, sequence_of(shop, plan), options_of(shop, plan), plan.start);
}

Goals goals_of(const Shop& shop, const Plan& plan, const Previous* previous) {
  if (previous) check_previous(shop, *previous);
  const Previous none;
  return Judge(shop, previous ? *previous : none)(checked(shop, plan));
}

py::object moved(const Shop& shop, const Previous& previous, const Plan& plan) {
  check_previous(shop, previous);
  const auto sequence = sequence_of(shop, checked(shop, plan));
  return to_numpy(Judge(shop, previous).moved(plan, sequence)).attr("astype")("bool");
}

Plan decode_one(const Shop& shop, const Ints& sequence, const Ints& machine,
                const std::optional<Ints>& worker) {
  check_sizes(shop, view(sequence), view(machine), view(worker.value_or(machine)));
  Plan plan;
  double value = 0;
  decode_rows(shop, {1, sequence.data(), machine.data(), worker ? worker->data() : nullptr}, 1,
              &value, {&plan, 1});
  return plan;
}

Floats decode_values(const Shop& shop, const Ints& sequences, const Ints& machines, int threads) {
  const py::ssize_t size = shop.operations();
  if (sequences.ndim() != 2 || machines.ndim() != 2 || sequences.shape(0) != machines.shape(0) ||
      sequences.shape(1) != size || machines.shape(1) != size) {
    fail("sequences and machines must both have the shape (rows, ", size, ").");
  }
  const py::ssize_t rows = sequences.shape(0),
                    batch = 1 + checked_threads(threads) * py::ssize_t{2'000'000} / size;
  std::vector<double> values(rows);
  for (py::ssize_t row = 0; row < rows; row += batch) {
    check_signals();
    py::gil_scoped_release released;
    decode_rows(shop,
                {static_cast<int>(std::min(batch, rows - row)), sequences.data() + row * size,
                 machines.data() + row * size},
                threads, &values[row], {});
  }
  return to_numpy(std::move(values));
}

}  // namespace

void bind_jobshop_plans(py::module_ module) {
  module.attr("CHANGE_SHARE") = kChangeShare;
  py::class_<Previous>(module, "Previous")
      .def(py::init(&make_previous), "machine"_a, "start"_a, "worker"_a = py::none(),
           "matters"_a = true, "change_cost"_a = 0.0, "change_share"_a = 0.0);
  py::class_<Goals>(module, "Goals")
      .def_readonly("pin_delay", &Goals::pin_delay)
      .def_readonly("missed_deadlines", &Goals::missed_deadlines)
      .def_readonly("deadline_delay", &Goals::deadline_delay)
      .def_readonly("value", &Goals::value)
      .def_readonly("rush", &Goals::rush)
      .def_readonly("moves", &Goals::moves)
      .def_readonly("changeover", &Goals::changeover)
      .def_readonly("makespan", &Goals::makespan)
      .def_readonly("flow", &Goals::flow)
      .def("__lt__", &Goals::operator<);
  module.def("goals", &goals_of, "shop"_a, "plan"_a, "previous"_a = py::none());
  module.def("moved", &moved);
  module.def("shift_right", &shift_right);
  module.def("soonest_ends", [](const Shop& shop) { return to_numpy(soonest_times(shop).end); });
  module.def("decode", &decode_one, "shop"_a, "sequence"_a, "machine"_a, "worker"_a = py::none());
  module.def("decode_values", &decode_values);
}

}  // namespace forestep::bindings
