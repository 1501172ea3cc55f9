#pragma once

#include <memory>
#include <vector>

#include "bindings/common.hpp"
#include "core/trading/broker.hpp"
#include "core/trading/rules.hpp"

namespace forestep::bindings {

// A market together with the arrays that it borrows. Python knows it as `Market`.
struct HeldMarket : trading::Market {
  std::vector<py::object> arrays;
  bool ongoing = false;  // more bars may follow
};

// One run of a strategy: a broker, and the arrays and callbacks that decide for it.
struct Run {
  explicit Run(std::shared_ptr<HeldMarket> held);

  // Takes up to `steps` steps, each followed by its decisions. False once the run has ended.
  bool advance(int steps, py::handle on_bar, py::handle on_fill, py::handle context);
  // The decisions that follow a step.
  void decide(py::handle on_bar, py::handle on_fill, py::handle context);
  // The broker, for taking orders: only a strategy's own callbacks may.
  trading::Broker& desk();

  std::shared_ptr<HeldMarket> market;
  Array<double> equity;
  trading::Broker broker;
  trading::Script script;
  std::vector<py::object> arrays;
  std::size_t reported_fills = 0;
  bool advancing = false, deciding = false;
};

void bind_trading_external(py::module_& module);
void bind_trading_market(py::module_& module);
void bind_trading_sweeps(py::module_& module);
void bind_trading_views(py::module_& module);

}  // namespace forestep::bindings
