#include <algorithm>
#include <limits>

#include "bindings/trading/trading.hpp"
#include "core/trading/statistics.hpp"

namespace forestep::bindings {

using namespace trading;

namespace {

// Sets a flag for a scope, whatever ends it.
struct Raised {
  explicit Raised(bool& raised) : flag(raised) { flag = true; }
  ~Raised() { flag = false; }
  bool& flag;
};

double read_number(py::handle value, const char* name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    fail(name, " must be a number, not ", py::repr(value).cast<std::string>().substr(0, 80), ".");
  }
  return number;
}

int read_bars(py::handle value, const char* name) {
  if (value.is_none()) return 0;
  const double bars = read_number(value, name);
  if (!(bars >= 1) || bars != std::floor(bars))
    fail(name, " must be 1 or more bars, not ", bars, ".");
  return static_cast<int>(std::min<double>(bars, std::numeric_limits<int>::max()));
}

// Python's Distance is a tuple (amount, is_fraction); anything else is the amount itself.
std::pair<py::object, Level::Kind> unwrap(py::handle value, Level::Kind plain) {
  if (!PyTuple_Check(value.ptr()) || py::len(value) != 2) {
    return {py::reinterpret_borrow<py::object>(value), plain};
  }
  const auto distance = py::reinterpret_borrow<py::tuple>(value);
  return {distance[0], py::bool_(distance[1]) ? Level::Kind::fraction : Level::Kind::points};
}

Level read_level(py::handle value, const char* name, Level::Kind plain = Level::Kind::price) {
  if (value.is_none()) return {};
  const auto [amount, kind] = unwrap(value, plain);
  return {read_number(amount, name), kind, true};
}

Exits read_exits(const py::tuple& exits) {
  return {read_level(exits[0], "stop_loss"), read_level(exits[1], "take_profit"),
          read_level(exits[2], "trailing_stop", Level::Kind::points),
          read_bars(exits[3], "max_bars")};
}

template <class T>
const T* hold(Run& run, py::handle values, py::ssize_t length, const char* name) {
  const auto array = Array<T>::ensure(values);
  if (!array || array.size() != length) fail(name, " needs ", length, " values.");
  run.arrays.push_back(array);
  return array.data();
}

void add_rules(Run& run, const py::tuple& signals, int sizing, const py::tuple& columns,
               py::handle max_bars, py::handle entry_bars) {
  if (run.advancing || run.script.rules.size() == run.broker.books().size())
    fail("No rules are due.");
  if (sizing < 0 || sizing >= std::ssize(kSizings)) fail("There is no sizing ", sizing, ".");
  const int bars = run.market->instruments[run.script.rules.size()].bars;
  const auto signal = [&](int place) -> Signal {
    if (signals[place].is_none()) return {};
    return {
        reinterpret_cast<const std::uint8_t*>(hold<bool>(run, signals[place], bars, "A signal"))};
  };
  const auto column = [&](int place, Level::Kind plain = Level::Kind::price) -> Column {
    if (columns[place].is_none()) return {};
    const auto [amount, kind] = unwrap(columns[place], plain);
    if (PyFloat_Check(amount.ptr())) return {nullptr, PyFloat_AsDouble(amount.ptr()), kind, true};
    return {hold<double>(run, amount, bars, "A column"), kNone, kind, true};
  };
  run.script.rules.push_back(
      {signal(0), signal(1), signal(2), signal(3), static_cast<Sizing>(sizing), column(0),
       column(1), column(2), column(3), column(4), column(5, Level::Kind::points),
       read_bars(max_bars, "max_bars"), read_bars(entry_bars, "entry_bars")});
}

int submit(Run& run, int symbol, int side, int sizing, py::handle size, py::handle limit,
           py::handle stop, py::handle trail, const py::tuple& exits, bool on_close, int validity,
           Time until, int oco) {
  if (sizing < 0 || sizing >= std::ssize(kSizings)) fail("There is no sizing ", sizing, ".");
  return run.desk().submit(symbol, {.side = side > 0 ? 1 : -1,
                                    .sizing = static_cast<Sizing>(sizing),
                                    .size = read_number(size, kSizings[sizing]),
                                    .limit = read_level(limit, "limit"),
                                    .stop = read_level(stop, "stop"),
                                    .trail = read_level(trail, "trail", Level::Kind::points),
                                    .exits = read_exits(exits),
                                    .on_close = on_close,
                                    .validity = static_cast<Validity>(validity),
                                    .until = until,
                                    .oco = oco});
}

bool modify(Run& run, int symbol, int id, py::handle qty, py::handle limit, py::handle stop,
            const py::tuple& exits) {
  const double size = qty.is_none() ? kNone : read_number(qty, "qty");
  if (!qty.is_none() && !given(size)) fail("qty is nan at step ", run.broker.current_step(), ".");
  return run.desk().modify(symbol, id,
                           {.size = size,
                            .limit = read_level(limit, "limit"),
                            .stop = read_level(stop, "stop"),
                            .exits = read_exits(exits)});
}

py::list waiting(const Run& run, int symbol) {
  py::list ids;
  for (const Order& order : run.broker.books().at(symbol).orders) {
    if (order.role == Role::entry || order.reason == Reason::exit) ids.append(order.id);
  }
  return ids;
}

// Moves the records out: (equity, fills, closed trades, open trades, refusals, totals).
py::tuple finish(Run& run) {
  if (run.advancing || !run.broker.done()) fail("The run has not ended.");
  Ledger& ledger = run.broker.ledger();
  std::vector<Trade> open;
  for (const Book& book : run.broker.books()) {
    if (book.position.qty == 0) continue;
    open.push_back(Ledger::marked_trade(book.position, run.broker.current_step()));
  }
  const Account& account = ledger.account;
  const TradeStatistics closed = measure_trades(ledger.trades);
  const py::tuple totals = py::make_tuple(
      account.cash, account.fees, account.spread, account.slippage, account.carry,
      account.dividends, account.deposits, run.broker.ambiguous_bars(), run.broker.exposed_steps(),
      closed.wins, closed.won, closed.lost, closed.best, closed.worst, closed.steps);
  return py::make_tuple(run.equity, to_numpy(std::move(ledger.fills)),
                        to_numpy(std::move(ledger.trades)), to_numpy(std::move(open)),
                        to_numpy(std::move(ledger.refusals)), totals);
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
    const Fill fill = fills[reported_fills++];
    on_fill(fill.step, fill.symbol, fill.qty, fill.price, fill.fee, fill.order, fill.reason);
  }
  script.decide(broker);
  if (on_bar.is_none()) return;
  PyObject* arguments[] = {nullptr, context.ptr()};
  PyObject* answer =
      PyObject_Vectorcall(on_bar.ptr(), arguments + 1, 1 | PY_VECTORCALL_ARGUMENTS_OFFSET, nullptr);
  if (!answer) throw py::error_already_set();
  Py_DECREF(answer);
}

void bind_trading(py::module_ module) {
  PYBIND11_NUMPY_DTYPE(Fill, step, symbol, qty, price, fee, order, reason);
  PYBIND11_NUMPY_DTYPE(Refusal, step, symbol, wanted, filled, order, obstacle, times);
  PYBIND11_NUMPY_DTYPE(Trade, symbol, order, entry_step, exit_step, qty, entry_value, exit_value,
                       pnl, fees, carry, dividends, exit_reason, exit_order);
  module.attr("SIZINGS") = names(kSizings);
  module.attr("VALIDITIES") = names(kValidities);
  module.attr("REASONS") = names(kReasons);
  module.attr("OBSTACLES") = names(kObstacles);
  bind_trading_market(module);

  py::class_<Run>(module, "Run")
      .def(py::init<std::shared_ptr<HeldMarket>>())
      .def("add_rules", &add_rules)
      .def("set_weights",
           [](Run& run, py::handle weights) {
             if (run.advancing) fail("The run is already advancing.");
             const auto cells = run.market->steps() * std::ssize(run.broker.books());
             run.script.weights = hold<double>(run, weights, cells, "weights");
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
      .def("finish", &finish)
      .def("submit", &submit)
      .def("modify", &modify)
      .def("waiting", &waiting)
      .def("cancel", [](Run& run, int symbol, int id) { run.desk().cancel(symbol, id); })
      .def("close_position",
           [](Run& run, int symbol, bool on_close) {
             return run.desk().close_position(symbol, on_close);
           })
      .def("set_exits",
           [](Run& run, int symbol, const py::tuple& exits) {
             return run.desk().set_exits(symbol, read_exits(exits));
           })
      .def("set_target", [](Run& run, int symbol, py::handle amount, bool is_weight) {
        run.desk().set_target(symbol, read_number(amount, is_weight ? "weight" : "qty"), is_weight);
      });

  module.def("buy_and_hold", [](const HeldMarket& market) {
    Array<double> equity(market.steps() - market.first_step);
    const std::span<double> curve(equity.mutable_data(), equity.size());
    {
      py::gil_scoped_release release;
      if (!buy_and_hold(market, curve)) std::ranges::fill(curve, kNone);
    }
    return equity;
  });
  module.def("measure_curve", [](const Array<double>& curve, double floor) {
    if (curve.size() >= std::numeric_limits<int>::max() - 16) fail("The curve is too long.");
    const CurveStatistics found = [&, values = view(curve)] {
      py::gil_scoped_release release;
      return measure_curve(values, floor);
    }();
    return py::make_tuple(found.mean, found.deviation, found.downside, found.max_drawdown,
                          found.longest_drawdown);
  });
  bind_trading_views(module);
  bind_trading_external(module);
}

}  // namespace forestep::bindings
