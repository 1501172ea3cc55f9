#include <algorithm>

#include "bindings/trading/keywords.hpp"
#include "bindings/trading/trading.hpp"
#include "core/trading/sweeps/trials.hpp"
#include "core/trading/totals.hpp"

namespace forestep::bindings {

using namespace trading;
using Places = Array<std::ptrdiff_t>;

namespace {

constexpr py::ssize_t kBlocks = 16;

// `table` is a list of distinct values, and the place in it of each trial's.
template <class Value, class Read>
ByTrial<Value> read_table(py::handle table, py::ssize_t trials, std::vector<py::object>& arrays,
                          Read read) {
  ByTrial<Value> found;
  for (const py::handle value : table.attr("values")) {
    auto& own = found.values.emplace_back();
    try {
      if (!value.is_none()) own = read(value);
    } catch (const InputError&) {  // Its trials fail.
    }
  }
  found.places = {borrow<std::ptrdiff_t>(table.attr("places"), trials, "A table", arrays),
                  std::size_t(trials)};
  return found;
}

Series read_series(py::handle value, std::vector<py::object>& arrays) {
  if (!py::isinstance<py::array>(value)) return {.constant = read_number(value, "An operand")};
  const py::ssize_t size = py::reinterpret_borrow<py::array>(value).size();
  if (py::isinstance<py::array_t<bool>>(value)) {
    const bool* flags = borrow<bool>(value, size, "An operand", arrays);
    return {.flags = reinterpret_cast<const std::uint8_t*>(flags), .size = std::size_t(size)};
  }
  if (!py::isinstance<py::array_t<double>>(value)) fail("An operand holds numbers or flags.");
  return {.numbers = borrow<double>(value, size, "An operand", arrays), .size = std::size_t(size)};
}

Trials read_trials(const py::list& registers, const py::list& symbols, py::ssize_t count,
                   std::vector<py::object>& arrays) {
  Trials trials;
  for (const py::handle given : registers) {
    Register& one = trials.registers.emplace_back();
    if (py::hasattr(given, "places")) {
      one.given = read_table<Series>(given, count, arrays,
                                     [&](py::handle value) { return read_series(value, arrays); });
      continue;
    }
    const auto operation = given.attr("operation").cast<std::size_t>();
    one.operation = static_cast<Operation>(operation);
    one.left = given.attr("left").cast<std::size_t>();
    one.right = given.attr("right").cast<std::size_t>();
    if (operation >= std::size(kOperations) ||
        std::max(one.left, one.right) + 1 >= trials.registers.size()) {
      fail("An operation must be known, and read earlier registers.");
    }
  }
  for (const py::handle symbol : symbols) {
    const int bars = symbol.attr("bars").cast<int>();
    const auto read = [&](py::handle rules) {
      return read_rules(rules.cast<py::dict>(), bars, arrays);
    };
    const auto signal = [&](const char* name) { return symbol.attr(name).cast<int>(); };
    trials.symbols.push_back(
        {std::size_t(bars), read_table<Rules>(symbol.attr("rules"), count, arrays, read),
         signal("enter"), signal("exit"), signal("enter_short"), signal("exit_short")});
  }
  return trials;
}

std::span<const std::ptrdiff_t> checked_steps(const Places& steps, py::ssize_t length) {
  const auto inside = [length](std::ptrdiff_t step) { return 0 <= step && step < length; };
  if (!steps.size() || !std::ranges::all_of(view(steps), inside) ||
      !std::ranges::is_sorted(view(steps)))
    fail("The steps must lie in the curve, in order.");
  return view(steps);
}

// What one market's runs are measured by, and the figures of each trial on it.
struct Measures {
  double floor;
  Places steps;
  Array<Totals> totals;
  Array<CurveStatistics> curves;
  Array<double> blocks;
  Array<bool> ended;
};

py::list run_trials(const py::list& markets, const py::list& registers, const py::list& symbols,
                    const Array<bool>& due) {
  const py::ssize_t count = due.size();
  std::vector<py::object> arrays;
  Trials trials = read_trials(registers, symbols, count, arrays);
  std::vector<Measures> measures;
  std::vector<const Market*> natives;
  std::vector<CurveMeter> meters;
  for (const py::handle given : markets) {
    const Market* market = natives.emplace_back(&given.attr("native").cast<const HeldMarket&>());
    const auto within = [](const Instrument& one, const SymbolRules& own) {
      return std::size_t(one.bars) <= own.bars;
    };
    if (!std::ranges::equal(market->instruments, trials.symbols, within))
      fail("The rules do not fit the market.");
    Measures& own = measures.emplace_back(
        Measures{given.attr("floor").cast<double>(), given.attr("sampled_steps").cast<Places>(),
                 Array<Totals>(count), Array<CurveStatistics>(count),
                 Array<double>({count, py::ssize_t{2}, kBlocks}), Array<bool>(count)});
    meters.emplace_back(own.floor, checked_steps(own.steps, market->steps() - market->first_step));
    std::fill_n(own.ended.mutable_data(), count, false);
  }
  if (natives.empty()) fail("Trials need a market.");
  {
    py::gil_scoped_release release;
    trials.run(
        natives, meters, view(due),
        [&](std::size_t trial, std::size_t place, const Broker& broker, const CurveMeter& meter) {
          Measures& own = measures[place];
          own.totals.mutable_data()[trial] = totals_of(broker, meter.last());
          own.curves.mutable_data()[trial] = meter.statistics();
          sum_blocks(meter.samples(), view(own.steps), own.floor,
                     {own.blocks.mutable_data() + trial * 2 * kBlocks, 2 * kBlocks});
          own.ended.mutable_data()[trial] = true;
        });
  }
  py::list outcomes;
  for (const Measures& own : measures) {
    using namespace py::literals;
    outcomes.append(py::dict("totals"_a = own.totals, "curves"_a = own.curves,
                             "blocks"_a = own.blocks, "ended"_a = own.ended));
  }
  return outcomes;
}

}  // namespace

void bind_trading_sweeps(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Totals, equity, cash, fees, spread, slippage, carry, funding, interest,
                       dividends, deposits, sized_by_equity, ambiguous_bars, exposed_steps,
                       refusals, open_trades, closed_trades, wins, won, lost, best, worst,
                       steps_held);
  PYBIND11_NUMPY_DTYPE(CurveStatistics, growth, mean, deviation, downside, max_drawdown,
                       longest_drawdown);
  py::list operations;
  for (const char* name : kOperations) operations.append(name);
  module.attr("OPERATIONS") = py::tuple(operations);
  module.attr("BLOCKS") = kBlocks;
  module.def("run_trials", &run_trials);
  module.def("sum_blocks", [](const Array<double>& curve, const Places& steps, double floor) {
    Array<double> sums({py::ssize_t{2}, kBlocks});
    std::vector<double> samples;
    for (const auto step : checked_steps(steps, curve.size()))
      samples.push_back(curve.data()[step]);
    sum_blocks(samples, view(steps), floor, {sums.mutable_data(), 2 * kBlocks});
    return sums;
  });
}

}  // namespace forestep::bindings
