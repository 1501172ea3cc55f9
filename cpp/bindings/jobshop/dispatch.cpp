#include <memory>

#include "bindings/jobshop/jobshop.hpp"
#include "core/jobshop/dispatch/luo.hpp"
#include "core/jobshop/dispatch/rules.hpp"
#include "core/jobshop/dispatch/simulator.hpp"

namespace forestep::bindings {
namespace {

using namespace jobshop;

template <class Planner>
py::tuple without_gil(Planner planner) {
  Plan plan;
  {
    py::gil_scoped_release released;
    plan = planner();
  }
  return to_python(std::move(plan));
}

py::tuple to_tuple(std::span<const std::string_view> names) {
  py::list list;
  for (const std::string_view name : names) list.append(name);
  return py::tuple(list);
}

py::tuple finished_plan(const Floor& floor) {
  if (!floor.done()) fail("The plan is not complete yet.");
  return to_python(Plan(floor.plan));
}

// Simulators that step together. A finished one allows no action, and ignores the one it gets.
class Batch {
 public:
  explicit Batch(int width) : width_(width) {
    if (width < 1 || width > kMaxWidth) fail("width must be from 1 to ", kMaxWidth, ".");
  }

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

  // Features, (operation, machine) pairs with -1 where masked, and costs with the unit and clock.
  py::tuple observe() const {
    const py::ssize_t shops = std::ssize(shops_), width = width_;
    Array<float> features({shops, width, py::ssize_t{kFeatures}});
    Array<std::int32_t> pairs({shops, width, py::ssize_t{2}});
    Array<double> figures({shops, py::ssize_t{5}});
    std::fill_n(features.mutable_data(), features.size(), 0.0f);
    std::fill_n(pairs.mutable_data(), pairs.size(), -1);
    std::array<Lanes, kFeatures> rows;
    for (py::ssize_t at = 0; at < shops; ++at) {
      const Simulator& simulator = *simulators_[at];
      const auto candidates = simulator.candidates();
      for (int place = 0; place < std::ssize(candidates); ++place) {
        if (place % kLanes == 0) simulator.describe(place, rows.data());
        float* out = features.mutable_data(at, place);
        for (const Lanes& row : rows) *out++ = row[place % kLanes];
        pairs.mutable_at(at, place, 0) = simulator.operation(candidates[place]);
        pairs.mutable_at(at, place, 1) = shops_[at]->option_machine[candidates[place].option];
      }
      const auto [makespan, tardiness, rush_waiting] = simulator.costs();
      const std::array row{makespan, tardiness, rush_waiting, simulator.unit(),
                           simulator.floor().now};
      std::copy(row.begin(), row.end(), figures.mutable_data(at));
    }
    return py::make_tuple(features, pairs, figures);
  }

  py::tuple plan(std::size_t at) const {
    if (at >= shops_.size()) fail("There is no simulator ", at, ".");
    return finished_plan(simulators_[at]->floor());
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
    return without_gil(
        [&] { return dispatch_by_rule(shop, rule_named(name), {online, seed, lookahead, lead}); });
  });

  module.def("play", [](const Network& network, const Shop& shop, bool online, double temperature,
                        std::uint64_t seed, double seconds) {
    int by_rule = 0;
    const py::tuple plan = without_gil([&] {
      return play(shop, network, {online, temperature, seed, seconds, check_signals}, by_rule);
    });
    return py::make_tuple(plan, by_rule);
  });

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
      .def("plan", [](const LuoSimulator& self) { return finished_plan(self.floor()); });
}

}  // namespace forestep::bindings
