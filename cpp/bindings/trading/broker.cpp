#include <algorithm>
#include <limits>

#include "bindings/trading/keywords.hpp"
#include "bindings/trading/trading.hpp"
#include "core/trading/totals.hpp"

namespace forestep::bindings {

using namespace trading;
using namespace py::literals;

namespace {

// Sets a flag for a scope, whatever ends it.
struct Raised {
  explicit Raised(bool& raised) : flag(raised) { flag = true; }
  ~Raised() { flag = false; }
  bool& flag;
};

void add_rules(Run& run, const py::dict& keywords) {
  auto& rules = run.script.rules;
  if (run.advancing || rules.size() == run.broker.books().size()) fail("No rules are due.");
  rules.push_back(read_rules(keywords, run.market->instruments[rules.size()].bars, run.arrays));
}

int submit(Run& run, int symbol, int side, const py::dict& keywords) {
  Request request = read_request(keywords);
  if (request.sizes_given != 1) {
    fail("An order takes exactly one of qty=, value=, weight= and risk=, ",
         run.broker.where(symbol), ".");
  }
  request.side = side > 0 ? 1 : -1;
  return run.desk().submit(symbol, request);
}

void continue_on(Run& run, std::shared_ptr<HeldMarket> longer) {
  if (run.advancing || !longer) fail("The run cannot change its market now.");
  Array<double> equity = run.equity;
  if (const py::ssize_t needed = longer->steps() - longer->first_step; needed > equity.size()) {
    equity = Array<double>(needed + needed / 2);
    std::copy_n(run.equity.data(), run.equity.size(), equity.mutable_data());
  }
  run.broker.continue_on(*longer, {equity.mutable_data(), static_cast<std::size_t>(equity.size())});
  run.equity = equity;
  run.market = std::move(longer);
  run.script = {};
  run.arrays.clear();
}

py::tuple as_tuple(const Totals& of) {
  return py::make_tuple(of.equity, of.cash, of.fees, of.spread, of.slippage, of.carry, of.funding,
                        of.interest, of.dividends, of.deposits, of.sized_by_equity,
                        of.ambiguous_bars, of.exposed_steps, of.refusals, of.open_trades,
                        of.closed_trades, of.wins, of.won, of.lost, of.best, of.worst,
                        of.steps_held);
}

py::tuple as_tuple(const CurveStatistics& of) {
  return py::make_tuple(of.growth, of.mean, of.deviation, of.downside, of.max_drawdown,
                        of.longest_drawdown);
}

// Making an array takes as long as ten fills do, so all runs share the empty one of each type.
template <class Rows>
py::object table(Rows rows) {
  static const py::handle empty = to_numpy(Rows()).release();
  return rows.empty() ? py::reinterpret_borrow<py::object>(empty) : to_numpy(std::move(rows));
}

// The fields of Python's `Records`: copies while the run may go on, and else the records
// themselves.
py::tuple records(Run& run) {
  if (run.advancing) fail("The run is advancing.");
  Broker& broker = run.broker;
  Ledger& ledger = broker.ledger();
  std::vector<Trade> open;
  for (const Book& book : broker.books()) {
    if (book.position.qty != 0)
      open.push_back(Ledger::marked_trade(book.position, broker.current_step()));
  }
  const py::ssize_t steps = broker.current_step() + 1 - run.market->first_step;
  const Totals totals = totals_of(broker, steps ? run.equity.data()[steps - 1] : run.market->cash);
  const py::object pending = table(broker.pending());
  const bool ended = broker.done() && !run.market->ongoing;
  const auto take = [ended]<class Rows>(Rows& rows) {
    return table(ended ? Rows(std::move(rows)) : Rows(rows));
  };
  return py::make_tuple(
      ended && steps == run.equity.size() ? run.equity : Array<double>(steps, run.equity.data()),
      as_tuple(totals), take(ledger.fills), take(ledger.trades), table(std::move(open)),
      take(ledger.refusals), take(ledger.exit_levels), pending);
}

py::tuple names(std::span<const char* const> all) {
  py::list list;
  for (const char* name : all) list.append(name);
  return py::tuple(list);
}

}  // namespace

Run::Run(std::shared_ptr<HeldMarket> held)
    : market(held ? std::move(held) : throw InputError("A run needs a market.")),
      equity(market->steps() - market->first_step),
      broker(*market, {equity.mutable_data(), static_cast<std::size_t>(equity.size())}) {}

Broker& Run::desk() {
  if (!deciding) fail("Orders can be sent only from on_bar and on_fill, while the run lasts.");
  return broker;
}

bool Run::advance(int steps, py::handle on_bar, py::handle on_fill, py::handle context) {
  if (advancing) fail("The run is already advancing.");
  const Raised advance_scope(advancing);
  const int next = broker.current_step() + 1;
  const int end = next + std::clamp(steps, 0, market->steps() - next);
  if (on_bar.is_none() && on_fill.is_none()) {
    py::gil_scoped_release release;
    script.play(broker, end);
    return !broker.done();
  }

  while (broker.current_step() + 1 < end) {
    broker.step();
    decide(on_bar, on_fill, context);
  }
  return !broker.done();
}

void Run::decide(py::handle on_bar, py::handle on_fill, py::handle context) {
  const Raised decide_scope(deciding);
  const auto& fills = broker.ledger().fills;
  while (!on_fill.is_none() && reported_fills < fills.size()) {
    Fill fill = fills[reported_fills++];
    fill.price = broker.books()[fill.symbol].as_seen(fill.price);
    on_fill(fill);
  }
  if (script.weights || !script.rules.empty()) script.decide(broker);
  if (on_bar.is_none()) return;
  // Calling a method's function spares every bar the step through the method.
  PyObject* call = on_bar.ptr();
  const bool is_method = PyMethod_Check(call);
  PyObject* arguments[] = {is_method ? PyMethod_GET_SELF(call) : nullptr, context.ptr()};
  PyObject* answer = is_method
                         ? PyObject_Vectorcall(PyMethod_GET_FUNCTION(call), arguments, 2, nullptr)
                         : PyObject_Vectorcall(call, arguments + 1, 1, nullptr);
  if (!answer) throw py::error_already_set();
  Py_DECREF(answer);
}

void bind_trading(py::module_ module) {
  PYBIND11_NUMPY_DTYPE(Fill, step, symbol, qty, price, fee, order, reason, value, position);
  PYBIND11_NUMPY_DTYPE(ExitLevels, step, symbol, order, part, stop, target);
  PYBIND11_NUMPY_DTYPE(PendingOrder, symbol, order, role, reason, group, sent_step, on_close,
                       reduce_only, qty, limit, stop, stop_loss, take_profit, trailing_stop);
  PYBIND11_NUMPY_DTYPE(Refusal, step, symbol, wanted, filled, order, obstacle);
  PYBIND11_NUMPY_DTYPE(Trade, symbol, order, entry_step, exit_step, qty, entry_value, exit_value,
                       stake, pnl, fees, carry, dividends, exit_reason, exit_order);
  module.attr("SIZINGS") = names(kSizings);
  module.attr("VALIDITIES") = names(kValidities);
  module.attr("REASONS") = names(kReasons);
  module.attr("OBSTACLES") = names(kObstacles);
  module.attr("ROLES") = names(kRoles);
  module.attr("SESSION_CLOSE") = kSessionClose;
  bind_trading_market(module);

  py::class_<Fill>(module, "Fill")
      .def_readonly("step", &Fill::step)
      .def_readonly("symbol", &Fill::symbol)
      .def_readonly("qty", &Fill::qty)
      .def_readonly("price", &Fill::price)
      .def_readonly("fee", &Fill::fee)
      .def_readonly("order", &Fill::order)
      .def_readonly("reason", &Fill::reason);
  py::class_<Run>(module, "Run")
      .def(py::init<std::shared_ptr<HeldMarket>>())
      .def("add_rules", &add_rules)
      .def("set_weights",
           [](Run& run, py::handle weights) {
             if (run.advancing) fail("The run is already advancing.");
             const auto cells = run.market->steps() * std::ssize(run.broker.books());
             run.script.weights = borrow<double>(weights, cells, "weights", run.arrays);
             // Pages that no fill reaches are never touched.
             run.broker.ledger().fills.reserve(std::min<py::ssize_t>(cells, 1 << 23));
           })
      .def("clear_decisions",
           [](Run& run) {
             if (run.advancing) fail("The run is already advancing.");
             run.script = {};
             run.arrays.clear();
           })
      .def("advance", &Run::advance)
      .def("continue_on", &continue_on)
      .def("invest", [](Run& run) { run.script.invest(run.broker); })
      .def("records", &records)
      .def("pending", [](Run& run) { return to_numpy(run.broker.pending()); })
      .def("fills_since",
           [](Run& run, std::size_t first) {
             const auto& fills = run.broker.ledger().fills;
             return to_numpy(
                 std::vector(fills.begin() + std::min(first, fills.size()), fills.end()));
           })
      .def("submit", &submit)
      .def("modify",
           [](Run& run, int symbol, int id, const py::dict& changes) {
             return run.desk().modify(symbol, id, read_request(changes));
           })
      .def("is_waiting",
           [](const Run& run, int symbol, int id) { return run.broker.is_waiting(symbol, id); })
      .def("waiting",
           [](const Run& run, int symbol) {
             py::list ids;
             for (const int id : run.broker.waiting(symbol)) ids.append(id);
             return ids;
           })
      .def("move_exits",
           [](Run& run, int symbol, const py::dict& exits) {
             run.desk().move_exits(symbol, read_request(exits).exits);
           })
      .def("cancel", [](Run& run, int symbol, int id) { run.desk().cancel(symbol, id); })
      .def(
          "close_position",
          [](Run& run, int symbol, bool on_close, py::handle fraction) {
            return run.desk().close_position(symbol, on_close, read_number(fraction, "fraction"));
          },
          "symbol"_a, "on_close"_a, "fraction"_a = 1.0)
      .def("set_exits",
           [](Run& run, int symbol, const py::dict& exits) {
             return run.desk().set_exits(symbol, read_request(exits).exits);
           })
      .def("set_target", [](Run& run, int symbol, py::handle amount, bool is_weight) {
        run.desk().set_target(symbol, read_number(amount, is_weight ? "weight" : "qty"), is_weight);
      });

  module.def("buy_and_hold", [](const HeldMarket& market) {
    Array<double> equity(market.steps() - market.first_step);
    const std::span<double> curve(equity.mutable_data(), equity.size());
    {
      py::gil_scoped_release release;
      Broker broker(market, curve);
      if (!buy_and_hold(broker)) std::ranges::fill(curve, kNone);
    }
    return equity;
  });
  module.def("measure_buy_and_hold", [](const HeldMarket& market, double floor) {
    CurveMeter meter(floor);
    bool meaningful = false;
    {
      py::gil_scoped_release release;
      std::array<double, CurveMeter::kBestPiece> equity;
      Broker broker(market, equity, &meter);
      if ((meaningful = buy_and_hold(broker))) broker.measure();
    }
    return py::make_tuple(meaningful ? meter.last() : kNone, as_tuple(meter.statistics()));
  });
  module.def("measure_curve", [](const Array<double>& curve, double floor) {
    if (curve.size() >= std::numeric_limits<int>::max() - 64) fail("The curve is too long.");
    CurveMeter meter(floor);
    {
      py::gil_scoped_release release;
      meter.add(view(curve));
    }
    return as_tuple(meter.statistics());
  });
  bind_trading_sweeps(module);
  bind_trading_views(module);
  bind_trading_external(module);
}

}  // namespace forestep::bindings
