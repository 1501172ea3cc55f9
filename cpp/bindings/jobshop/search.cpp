#include "core/jobshop/search/search.hpp"

#include <cmath>
#include <future>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/decoder.hpp"
#include "core/jobshop/genetic.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using Ints = Array<std::int32_t>;
using Floats = Array<double>;

// Runs `job` on its own thread, while this one reports progress and listens for Ctrl-C. That ends
// the job early, and its result so far comes back with `interrupted` set.
template <class Job>
auto watch(double seconds, double iterations, const py::object& progress, bool& interrupted,
           const Job& job) {
  if (!(seconds >= 0 && iterations >= 0) || (seconds == kNever && iterations == kNever)) {
    fail("A search needs a limit of 0 or more seconds or iterations.");
  }
  Monitor monitor;
  const Budget budget(seconds, iterations, monitor);
  py::gil_scoped_release released;
  auto result = std::async(std::launch::async, [&] { return job(budget); });
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    py::gil_scoped_acquire gil;
    try {
      check_signals();
      if (!progress.is_none())
        progress(budget.counted() ? monitor.done.load() : budget.spent(0), 1.0);
    } catch (py::error_already_set& error) {
      monitor.stop = true;
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      interrupted = true;
    }
  }
  return result.get();
}

template <class T>
std::vector<T> by_operation(const Shop& shop, const Array<T>& values) {
  if (values.size() != shop.operations()) fail("A plan needs one value per operation.");
  return {values.data(), values.data() + values.size()};
}

void check_times(const std::vector<double>& times) {
  for (const double time : times) {
    if (!(std::abs(time) <= 1e30)) fail("A plan's times must be finite, not ", time, ".");
  }
}

Plan to_plan(const Shop& shop, const Ints& machine, const Floats& start, const Floats& end) {
  Plan plan;
  plan.machine = by_operation(shop, machine);
  check_times(plan.start = by_operation(shop, start));
  check_times(plan.end = by_operation(shop, end));
  for (int op = 0; op < shop.operations(); ++op) {
    if (shop.option(op, plan.machine[op]) < 0)
      fail("Operation ", op, " cannot run on machine ", plan.machine[op], ".");
  }
  return plan;
}

py::tuple shift_right(const Shop& shop, const Ints& machine, const Floats& start,
                      const Floats& end) {
  const Plan plan = to_plan(shop, machine, start, end);
  return to_python(earliest_plan(shop, to_solution(shop, plan), plan.start));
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

py::tuple run_search(const Shop& shop, const Ints& previous_machine, const Floats& previous_start,
                     double change_cost, double seconds, double iterations, std::uint64_t seed,
                     int threads, const py::object& progress) {
  Previous previous;
  if (previous_machine.size() > 0) {
    previous = {by_operation(shop, previous_machine), by_operation(shop, previous_start),
                change_cost >= 0, std::max(0.0, change_cost)};
    check_times(previous.start);
    if (change_cost > kMaxTime) fail("The cost of a change may be ", kMaxTime, " at most.");
  }
  bool interrupted = false;
  SearchResult result =
      watch(seconds, iterations, progress, interrupted, [&](const Budget& budget) {
        return search(shop, previous, budget, seed, checked_threads(threads));
      });
  return py::make_tuple(to_python(std::move(result.plan)), result.bound, interrupted);
}

py::tuple run_evolve(const Shop& shop, int population, double crossover, double mutation,
                     double seconds, double generations, std::uint64_t seed, int threads,
                     const py::object& progress) {
  const GeneticSettings settings{population, crossover, mutation, seed, checked_threads(threads)};
  bool interrupted = false;
  Plan plan = watch(seconds, generations, progress, interrupted,
                    [&](const Budget& budget) { return evolve(shop, settings, budget); });
  return py::make_tuple(to_python(std::move(plan)), interrupted);
}

py::tuple decode_one(const Shop& shop, const Ints& sequence, const Ints& machine) {
  Plan plan;
  double value = 0;
  decode_rows(shop, 1, by_operation(shop, sequence).data(), by_operation(shop, machine).data(), 1,
              &value, {&plan, 1});
  return to_python(std::move(plan));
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
  module.def("search", &run_search);
  module.def("shift_right", &shift_right);
  module.def("open_time", [](const Shop& shop, int machine, double start, double end) {
    return shop.open_time(checked_machine(shop, machine, start, end), {start, end});
  });
  module.def("latest_start", [](const Shop& shop, int machine, double deadline, double work) {
    return shop.latest_start(checked_machine(shop, machine, deadline, work), deadline, work);
  });
  module.def("evolve", &run_evolve);
  module.def("decode", &decode_one);
  module.def("decode_values", &decode_values);
}

}  // namespace forestep::bindings
