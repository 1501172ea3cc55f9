#include <memory>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/dispatch/luo.hpp"
#include "core/jobshop/dispatch/rollouts.hpp"
#include "core/jobshop/dispatch/rules.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;
using network::Network;

py::tuple to_tuple(std::span<const std::string_view> names) {
  py::list list;
  for (const std::string_view name : names) list.append(name);
  return py::tuple(list);
}

// What a batch of simulators sees, with a row per shop.
struct Observation {
  Array<float> features;
  Array<std::int32_t> operation, machine;  // -1 where an action is masked.
  std::vector<double> makespan, tardiness, rush_waiting, unit, now;
};

// Simulators that step together. A finished one allows no action, and ignores the one it gets.
class Batch {
 public:
  explicit Batch(int width) : width_(width) {}

  void load(std::size_t at, std::shared_ptr<Shop> shop, bool online) {
    if (at > shops_.size()) fail("There is no simulator ", at, ".");
    auto simulator = std::make_unique<Simulator>(*shop, online, width_);
    if (at == shops_.size()) shops_.emplace_back(), simulators_.emplace_back();
    simulators_[at] = std::move(simulator);
    shops_[at] = std::move(shop);
  }

  void step(const Array<std::int32_t>& actions) {
    const auto chosen = view(actions);
    if (chosen.size() != shops_.size()) fail("Give ", shops_.size(), " actions, one per shop.");
    for (std::size_t at = 0; at < chosen.size(); ++at) {
      const std::ptrdiff_t allowed = std::ssize(simulators_[at]->candidates());
      if (allowed && (chosen[at] < 0 || chosen[at] >= allowed)) {
        fail("Action ", chosen[at], " is masked: shop ", at, " allows 0 to ", allowed - 1, ".");
      }
    }
    for (std::size_t at = 0; at < chosen.size(); ++at) {
      if (!simulators_[at]->floor().done()) simulators_[at]->step(chosen[at]);
    }
  }

  Observation observe() const {
    const py::ssize_t shops = std::ssize(shops_), width = width_;
    Observation seen;
    seen.features = Array<float>({shops, width, py::ssize_t{kFeatures}});
    seen.operation = Array<std::int32_t>({shops, width});
    seen.machine = Array<std::int32_t>({shops, width});
    std::fill_n(seen.features.mutable_data(), seen.features.size(), 0.0f);
    std::fill_n(seen.operation.mutable_data(), seen.operation.size(), -1);
    std::fill_n(seen.machine.mutable_data(), seen.machine.size(), -1);
    std::array<Lanes, kFeatures> rows;
    for (py::ssize_t at = 0; at < shops; ++at) {
      const Simulator& simulator = *simulators_[at];
      const auto candidates = simulator.candidates();
      for (int place = 0; place < std::ssize(candidates); ++place) {
        if (place % kLanes == 0) simulator.describe(place, rows.data());
        float* out = seen.features.mutable_data(at, place);
        for (const Lanes& row : rows) *out++ = row[place % kLanes];
        seen.operation.mutable_at(at, place) = simulator.operation(candidates[place]);
        seen.machine.mutable_at(at, place) = shops_[at]->option_machine[candidates[place].option];
      }
      const Costs costs = simulator.costs();
      seen.makespan.push_back(costs.makespan);
      seen.tardiness.push_back(costs.tardiness);
      seen.rush_waiting.push_back(costs.rush_waiting);
      seen.unit.push_back(simulator.unit());
      seen.now.push_back(simulator.floor().now);
    }
    return seen;
  }

  Plan plan(std::size_t at) const {
    if (at >= shops_.size()) fail("There is no simulator ", at, ".");
    return simulators_[at]->floor().finished_plan();
  }

 private:
  const int width_;
  std::vector<std::shared_ptr<Shop>> shops_;
  std::vector<std::unique_ptr<Simulator>> simulators_;
};

}  // namespace

void bind_dispatch(py::module_ module) {
  module.attr("FEATURES") = to_tuple(kFeatureNames);
  module.attr("RULES") = to_tuple(kRuleNames);
  module.attr("ATC_LOOKAHEAD") = RuleSettings{}.lookahead;
  module.attr("ATC_LEAD") = RuleSettings{}.lead;
  module.attr("WIDTH") = kLanes;
  module.attr("MAX_WIDTH") = kMaxWidth;

  module.def("by_rule", [](const Shop& shop, std::string_view name, bool online, std::uint64_t seed,
                           double lookahead, double lead) {
    const py::gil_scoped_release released;
    return dispatch_by_rule(shop, rule_named(name), {online, seed, lookahead, lead});
  });

  module.def("play", [](const Network& network, const Shop& shop, bool online, int width,
                        double temperature, std::uint64_t seed, double seconds) {
    const py::gil_scoped_release released;
    int by_rule = 0;
    Plan plan =
        play(shop, network, {online, width, temperature, seed, seconds, check_signals}, by_rule);
    return std::pair(std::move(plan), by_rule);
  });

  py::class_<Comparisons>(module, "Comparisons")
      .def_property_readonly("features", as_array(&Comparisons::features))
      .def_property_readonly("objective", as_array(&Comparisons::objective))
      .def_property_readonly("capacity", as_array(&Comparisons::capacity))
      .def_property_readonly("rush_waiting", as_array(&Comparisons::rush_waiting))
      .def_property_readonly("pressure", as_array(&Comparisons::pressure));

  module.def("compare_actions", [](const Network& network, const Shop& shop, bool online, int width,
                                   std::uint64_t seed, double noise, double lookahead) {
    const py::gil_scoped_release released;
    return compare_actions(shop, network, {online, width, seed, noise, lookahead});
  });

  py::class_<Observation>(module, "Observation")
      .def_readonly("features", &Observation::features)
      .def_readonly("operation", &Observation::operation)
      .def_readonly("machine", &Observation::machine)
      .def_property_readonly("makespan", as_array(&Observation::makespan))
      .def_property_readonly("tardiness", as_array(&Observation::tardiness))
      .def_property_readonly("rush_waiting", as_array(&Observation::rush_waiting))
      .def_property_readonly("unit", as_array(&Observation::unit))
      .def_property_readonly("now", as_array(&Observation::now));

  py::class_<Batch>(module, "Batch")
      .def(py::init<int>())
      .def("load", &Batch::load, py::arg(), py::arg().none(false), py::arg())
      .def("step", &Batch::step)
      .def("observe", &Batch::observe)
      .def("plan", &Batch::plan);

  py::class_<LuoSimulator>(module, "LuoSimulator")
      .def(py::init<const Shop&, bool, std::uint64_t>(), py::keep_alive<1, 2>())
      .def("step", &LuoSimulator::step)
      .def("finish", [](LuoSimulator& self) { finish_by_rule(self.floor()); })
      .def("done", [](const LuoSimulator& self) { return self.floor().done(); })
      .def("features",
           [](const LuoSimulator& self) {
             return Array<double>(std::ssize(self.features()), self.features().data());
           })
      .def("plan", [](const LuoSimulator& self) { return self.floor().finished_plan(); });
}

}  // namespace forestep::bindings
