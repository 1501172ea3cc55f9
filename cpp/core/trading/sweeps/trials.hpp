// Many trials of one strategy, each through the same broker as a backtest, with no Python between.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/error.hpp"
#include "core/trading/rules.hpp"
#include "core/trading/sweeps/signals.hpp"

namespace forestep::trading {

// A value for each trial. Many share one, and a trial that has none fails.
template <class Value>
struct ByTrial {
  std::vector<std::optional<Value>> values;
  std::span<const std::ptrdiff_t> places;

  const Value& operator[](std::size_t trial) const {
    const auto& value = values.at(places[trial]);
    if (!value) fail("The trial has no value.");
    return *value;
  }
};

// A series that is given for each trial, or else the result of an operation on earlier registers.
struct Register {
  std::optional<ByTrial<Series>> given;
  Operation operation = Operation::add;
  std::size_t left = 0, right = 0;
  Workspace workspace;
  Series series;
};

struct SymbolRules {
  std::size_t bars;
  ByTrial<Rules> rules;
  // The registers that hold these signals, in place of those in `rules`; -1 for none.
  int enter, exit, enter_short, exit_short;
};

struct Trials {
  // Told of each run that ended well, with the trial's and the market's place.
  using Finish = std::function<void(std::size_t, std::size_t, const Broker&, const CurveMeter&)>;

  std::vector<Register> registers;
  std::vector<SymbolRules> symbols;

  // Runs each trial that is `due` on every market. Their bars must be the first of the series' own.
  // Each market has a meter of its own. A trial that fails is left for the caller to run by itself.
  void run(std::span<const Market* const> markets, std::span<CurveMeter> meters,
           std::span<const bool> due, const Finish& finish);

 private:
  bool work_out(std::size_t trial, std::size_t first, std::size_t end);
  void prepare(std::size_t trial, std::size_t first, std::size_t end, std::vector<Rules>& rules);
  void run_abreast(const Market& market, const CurveMeter& meter,
                   std::span<const std::size_t> trials, const Finish& finish);
};

// Cuts the returns between a curve's `samples`, taken at `steps`, into equal blocks. Writes each
// block's sum of returns over `floor` a step into the first half of `sums`, and of their squares
// into the second.
void sum_blocks(std::span<const double> samples, std::span<const std::ptrdiff_t> steps,
                double floor, std::span<double> sums);

}  // namespace forestep::trading
