#include <pybind11/stl.h>

#include "bindings/trading/trading.hpp"
#include "bindings/windows/windows.hpp"
#include "core/trading/learning/episodes.hpp"
#include "core/trading/learning/portfolios.hpp"

namespace forestep::bindings {

void bind_features(py::module_& module);

namespace {

using learning::Accounts;
using learning::Episodes;
using learning::Portfolios;

void reset(Accounts& accounts, const Array<std::int64_t>& chosen, const Array<std::int64_t>& bars) {
  if (chosen.size() != bars.size()) fail("Each account needs one first bar.");
  for (py::ssize_t i = 0; i < chosen.size(); ++i) accounts.reset(chosen.data()[i], bars.data()[i]);
}

py::tuple step(Accounts& accounts, const Array<std::int64_t>& actions) {
  const std::int64_t count = accounts.size();
  Array<std::int64_t> bars(count);
  Array<std::int8_t> sides(count);
  Array<double> equity(count);
  accounts.for_each(view(actions), [&, bar = bars.mutable_data(), side = sides.mutable_data(),
                                    value = equity.mutable_data()](std::int64_t at) {
    const Accounts::Standing now = accounts.step(at, actions.data()[at]);
    bar[at] = now.bar;
    side[at] = now.side;
    value[at] = now.equity;
  });
  return py::make_tuple(bars, sides, equity);
}

// The keys of `info` are made once: making and hashing them would cost as much as a step.
struct HeldEpisodes : Episodes {
  using Episodes::Episodes;

  py::dict info(const py::object& index, const py::object& side, const py::object& equity) const {
    py::dict info;
    info[index_key] = index;
    info[side_key] = side;
    info[equity_key] = equity;
    return info;
  }

  py::str index_key = "index", side_key = "side", equity_key = "equity";
};

void restart(HeldEpisodes& episodes, const Array<std::int64_t>& chosen,
             const Array<std::int64_t>& firsts, const Array<std::int64_t>& lasts) {
  if (chosen.size() != firsts.size() || chosen.size() != lasts.size())
    fail("Each episode needs a first and a last bar.");
  for (py::ssize_t i = 0; i < chosen.size(); ++i)
    episodes.restart(chosen.data()[i], firsts.data()[i], lasts.data()[i]);
}

// Gymnasium's step, of which `fill` writes the parts.
template <class Fill>
py::tuple outcome_of(HeldEpisodes& episodes, const Fill& fill) {
  const std::int64_t count = episodes.size();
  Array<float> observations({count, episodes.observed()});
  Array<double> rewards(count), equity(count);
  Array<bool> terminated(count), truncated(count);
  Array<std::int64_t> bars(count);
  Array<std::int8_t> sides(count);
  fill(Episodes::Outcome{bars.mutable_data(), sides.mutable_data(), equity.mutable_data(),
                         observations.mutable_data(), rewards.mutable_data(),
                         terminated.mutable_data(), truncated.mutable_data()});
  return py::make_tuple(observations, rewards, terminated, truncated,
                        episodes.info(bars, sides, equity));
}

py::tuple step_all(HeldEpisodes& episodes, const Array<std::int64_t>& actions) {
  return outcome_of(episodes, [&](const auto& out) { episodes.step(view(actions), out); });
}

py::tuple observe(HeldEpisodes& episodes) {
  const py::tuple outcome = outcome_of(episodes, [&](const auto& out) { episodes.observe(out); });
  return py::make_tuple(outcome[0], outcome[4]);
}

py::tuple step_one(HeldEpisodes& episodes, py::handle given) {
  const std::int64_t action = PyNumber_AsSsize_t(given.ptr(), nullptr);
  if (action == -1 && PyErr_Occurred()) throw py::error_already_set();
  Array<float> observation(episodes.observed());
  std::int64_t bar;
  std::int8_t side;
  double equity, reward;
  bool terminated, truncated;
  episodes.step({&action, 1}, {&bar, &side, &equity, observation.mutable_data(), &reward,
                               &terminated, &truncated});
  return py::make_tuple(observation, reward, terminated, truncated,
                        episodes.info(py::int_(bar), py::int_(int{side}), py::float_(equity)));
}

void bind_episodes(py::module_& module) {
  py::class_<HeldEpisodes>(module, "Episodes")
      .def(py::init([](Accounts& accounts, const Array<float>& features, std::int64_t history,
                       bool shows_side, std::optional<learning::CandleRule> candle,
                       double reward_unit) {
             const auto matrix = matrix_of(features);
             check_batch(accounts.size(), {history, 0}, matrix.columns);
             return std::make_unique<HeldEpisodes>(accounts, matrix, history, shows_side, candle,
                                                   reward_unit);
           }),
           py::arg(), py::arg().noconvert(), py::arg(), py::arg(), py::arg(), py::arg(),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("restart", &restart)
      .def("ended", [](const HeldEpisodes& episodes) { return to_numpy(episodes.ended()); })
      .def("standing",
           [](const HeldEpisodes& episodes) {
             return py::make_tuple(Array<std::int64_t>(episodes.size(), episodes.bars().data()),
                                   Array<std::int8_t>(episodes.size(), episodes.sides().data()));
           })
      .def("observe", &observe)
      .def("step", &step_all)
      .def("step_one", &step_one);
}

py::tuple standing(const Portfolios& portfolios) {
  const std::int64_t count = portfolios.size();
  Array<std::int64_t> steps(count);
  Array<double> equity(count), weights({count, portfolios.symbols()}),
      profits({count, portfolios.symbols()});
  portfolios.write({steps.mutable_data(), equity.mutable_data(), weights.mutable_data(),
                    profits.mutable_data()});
  return py::make_tuple(steps, equity, weights, profits);
}

void bind_portfolios(py::module_& module) {
  py::class_<Portfolios>(module, "Portfolios")
      .def(py::init<const HeldMarket&, std::int64_t>(), py::keep_alive<1, 2>())
      .def("open", [](Portfolios& self, const Array<std::int64_t>& accounts,
                      const Array<std::int64_t>& steps) { self.open(view(accounts), view(steps)); })
      .def("step", [](Portfolios& self, const Array<double>& targets,
                      const Array<bool>& moving) { self.step(view(targets), view(moving)); })
      .def("standing", &standing);
}

}  // namespace

void bind_learning(py::module_ module) {
  bind_features(module);
  py::class_<Accounts>(module, "Accounts")
      .def(py::init([](const HeldMarket& market, std::int64_t count, unsigned sizing, double size) {
             if (sizing >= std::size(trading::kSizings)) fail("There is no sizing ", sizing, ".");
             return std::make_unique<Accounts>(market, count, trading::Sizing(sizing), size);
           }),
           py::keep_alive<1, 2>())
      .def("reset", &reset)
      .def("step", &step);
  bind_episodes(module);
  bind_portfolios(module);
}

}  // namespace forestep::bindings
