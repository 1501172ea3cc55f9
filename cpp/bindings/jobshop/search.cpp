#include "core/jobshop/search/search.hpp"

#include <pybind11/stl.h>

#include <cmath>
#include <future>
#include <optional>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/decoding/decoder.hpp"
#include "core/jobshop/search/genetic.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using namespace py::literals;
using Ints = Array<std::int32_t>;
using Floats = Array<double>;

// What one search may use.
struct Limits {
  double seconds, iterations;
  std::uint64_t seed;
  int threads;
  py::object progress;
};

struct Outcome {
  Plan plan;
  std::optional<double> bound;
  bool interrupted = false;
};

// Runs `job` on its own thread, while this one reports progress and listens for Ctrl-C. That ends
// the job early, and its result so far comes back with `interrupted` set.
template <class Job>
Outcome watch(const Limits& limits, const Job& job) {
  bool interrupted = false;
  Monitor monitor;
  const Budget budget(limits.seconds, limits.iterations, monitor);
  py::gil_scoped_release released;
  auto result = std::async(std::launch::async, [&] { return job(budget); });
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    py::gil_scoped_acquire gil;
    try {
      check_signals();
      if (!limits.progress.is_none())
        limits.progress(budget.counted() ? monitor.done.load() : budget.spent(0), 1.0);
    } catch (py::error_already_set& error) {
      monitor.stop = true;
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      interrupted = true;
    }
  }
  Outcome outcome = result.get();
  outcome.interrupted = interrupted;
  return outcome;
}

template <class... Vectors>
void check_sizes(const Shop& shop, const Vectors&... vectors) {
  if (((std::ssize(vectors) != shop.operations()) || ...))
    fail("A plan needs one value per operation.");
}

void check_times(const std::vector<double>& times) {
  for (const double time : times) {
    if (!(std::abs(time) <= 1e30)) fail("A plan's times must be finite, not ", time, ".");
  }
}

void check_plan(const Shop& shop, const Plan& plan) {
  check_sizes(shop, plan.machine, plan.start, plan.end);
  check_times(plan.start);
  check_times(plan.end);
  for (int op = 0; op < shop.operations(); ++op) {
    if (shop.option(op, plan.machine[op]) < 0)
      fail("Operation ", op, " cannot run on machine ", plan.machine[op], ".");
  }
}

Plan shift_right(const Shop& shop, const Plan& plan) {
  check_plan(shop, plan);
  return earliest_plan(shop, to_solution(shop, plan), plan.start);
}

int checked_machine(const Shop& shop, int machine, double one, double other) {
  if (machine < 0 || machine >= shop.machines()) fail("There is no machine ", machine, ".");
  check_times({one, other});
  return machine;
}

int checked_threads(int threads) {
  if (threads < 1 || threads > 1024) fail("workers must be from 1 to 1024, not ", threads, ".");
  return threads;
}

Limits make_limits(double seconds, double iterations, std::uint64_t seed, int threads,
                   py::object progress) {
  if (!(seconds >= 0 && iterations >= 0) || (seconds == kNever && iterations == kNever)) {
    fail("A search needs a limit of 0 or more seconds or iterations.");
  }
  return {seconds, iterations, seed, checked_threads(threads), std::move(progress)};
}

Previous make_previous(const Ints& machine, const Floats& start, bool matters, double change_cost) {
  if (!(change_cost >= 0 && change_cost <= kMaxTime))
    fail("The cost of a change must be from 0 to ", kMaxTime, ".");
  Previous previous{copy(machine), copy(start), matters, change_cost};
  check_times(previous.start);
  return previous;
}

Outcome run_search(const Shop& shop, const Limits& limits, const Previous* previous) {
  if (previous) check_sizes(shop, previous->machine, previous->start);
  return watch(limits, [&](const Budget& budget) {
    SearchResult result =
        search(shop, previous ? *previous : Previous{}, budget, limits.seed, limits.threads);
    return Outcome{std::move(result.plan), result.bound};
  });
}

Outcome run_evolve(const Shop& shop, const Limits& limits, int population, double crossover,
                   double mutation) {
  const GeneticSettings settings{population, crossover, mutation, limits.seed, limits.threads};
  return watch(limits,
               [&](const Budget& budget) { return Outcome{evolve(shop, settings, budget), {}}; });
}

Plan decode_one(const Shop& shop, const Ints& sequence, const Ints& machine) {
  check_sizes(shop, view(sequence), view(machine));
  Plan plan;
  double value = 0;
  decode_rows(shop, 1, sequence.data(), machine.data(), 1, &value, {&plan, 1});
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
    decode_rows(shop, static_cast<int>(std::min(batch, rows - row)), sequences.data() + row * size,
                machines.data() + row * size, threads, &values[row], {});
  }
  return to_numpy(std::move(values));
}

}  // namespace

void bind_jobshop_search(py::module_ module) {
  py::class_<Limits>(module, "Limits")
      .def(py::init(&make_limits), py::kw_only(), "seconds"_a, "iterations"_a, "seed"_a,
           "threads"_a, "progress"_a);
  py::class_<Previous>(module, "Previous")
      .def(py::init(&make_previous), "machine"_a, "start"_a, py::kw_only(), "matters"_a = true,
           "change_cost"_a = 0.0);
  py::class_<Outcome>(module, "Outcome")
      .def_readonly("plan", &Outcome::plan)
      .def_readonly("bound", &Outcome::bound)
      .def_readonly("interrupted", &Outcome::interrupted);
  module.def("search", &run_search, "shop"_a, "limits"_a, "previous"_a = py::none());
  module.def("shift_right", &shift_right);
  module.def("open_time", [](const Shop& shop, int machine, double start, double end) {
    return shop.open_time(checked_machine(shop, machine, start, end), {start, end});
  });
  module.def("latest_start", [](const Shop& shop, int machine, double deadline, double work) {
    return shop.latest_start(checked_machine(shop, machine, deadline, work), deadline, work);
  });
  module.def("evolve", &run_evolve, "shop"_a, "limits"_a, py::kw_only(), "population"_a,
             "crossover"_a, "mutation"_a);
  module.def("decode", &decode_one);
  module.def("decode_values", &decode_values);
}

}  // namespace forestep::bindings
