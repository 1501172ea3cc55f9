#include "core/jobshop/search/search.hpp"

#include <pybind11/stl.h>

#include <future>
#include <optional>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/search/genetic.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using namespace py::literals;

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

Limits make_limits(double seconds, double iterations, std::uint64_t seed, int threads,
                   py::object progress) {
  if (!(seconds >= 0 && iterations >= 0) || (seconds == kNever && iterations == kNever)) {
    fail("A search needs a limit of 0 or more seconds or iterations.");
  }
  return {seconds, iterations, seed, checked_threads(threads), std::move(progress)};
}

Outcome run_search(const Shop& shop, const Limits& limits, const Previous* previous) {
  if (previous) check_previous(shop, *previous);
  return watch(limits, [&](const Budget& budget) {
    SearchResult result =
        search(shop, previous ? *previous : Previous{}, budget, limits.seed, limits.threads);
    return Outcome{std::move(result.plan), result.bound};
  });
}

Outcome run_evolve(const Shop& shop, const Limits& limits, const Previous* previous, int population,
                   double crossover, double mutation) {
  if (previous) check_previous(shop, *previous);
  const GeneticSettings settings{population, crossover, mutation, limits.seed, limits.threads};
  return watch(limits, [&](const Budget& budget) {
    return Outcome{evolve(shop, previous ? *previous : Previous{}, settings, budget), {}};
  });
}

}  // namespace

void bind_jobshop_search(py::module_ module) {
  py::class_<Limits>(module, "Limits")
      .def(py::init(&make_limits), py::kw_only(), "seconds"_a, "iterations"_a, "seed"_a,
           "threads"_a, "progress"_a);
  py::class_<Outcome>(module, "Outcome")
      .def_readonly("plan", &Outcome::plan)
      .def_readonly("bound", &Outcome::bound)
      .def_readonly("interrupted", &Outcome::interrupted);
  module.def("search", &run_search, "shop"_a, "limits"_a, "previous"_a = py::none());
  module.def("evolve", &run_evolve, "shop"_a, "limits"_a, "previous"_a = py::none(), py::kw_only(),
             "population"_a, "crossover"_a, "mutation"_a);
}

}  // namespace forestep::bindings
