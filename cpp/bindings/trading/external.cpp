#include "core/trading/external.hpp"

#include "bindings/trading/trading.hpp"

namespace forestep::bindings {

namespace {

using namespace trading;
using namespace py::literals;

struct HeldExternal : External {
  explicit HeldExternal(Run& driven) : External(driven.broker), run(driven) {}
  Run& run;
};

py::object level(double price) { return given(price) ? py::object(py::float_(price)) : py::none(); }

// The fields of Python's `Ticket`.
py::list open_step(HeldExternal& external) {
  py::list tickets;
  for (const auto& [symbol, has_bar, order] : external.open()) {
    tickets.append(py::dict("symbol"_a = symbol, "order"_a = order.id,
                            "bracket"_a = order.role == Role::bracket, "side"_a = order.side,
                            "qty"_a = level(order.id ? kNone : order.size),
                            "limit"_a = level(order.limit), "stop"_a = level(order.stop),
                            "trails"_a = order.trail.set, "on_close"_a = order.on_close,
                            "ioc"_a = order.validity == Validity::ioc, "has_bar"_a = has_bar));
  }
  return tickets;
}

}  // namespace

void bind_trading_external(py::module_& module) {
  py::class_<HeldExternal>(module, "External")
      .def(py::init<Run&>(), py::keep_alive<1, 2>())
      .def("open", &open_step)
      .def("count_spread", &External::count_spread)
      .def("can_trade", &External::can_trade)
      .def("cash",
           [](const HeldExternal& external) { return external.run.broker.ledger().account.cash; })
      .def("position",
           [](const HeldExternal& external, int symbol) {
             return external.run.broker.books().at(symbol).position.qty;
           })
      .def("size", &External::size)
      .def("fill", &External::fill)
      .def("book",
           [](HeldExternal& external, int symbol, int id, int reason, double qty, double price,
              double quoted, double fee) {
             if (reason < 0 || reason >= std::ssize(kReasons))
               fail("There is no reason ", reason, ".");
             external.book(symbol, id, static_cast<Reason>(reason), qty, price, quoted, fee);
           })
      .def("refuse",
           [](HeldExternal& external, int symbol, int id, double wanted, double filled,
              bool for_cash) {
             external.refuse(symbol, id, wanted, filled,
                             for_cash ? Obstacle::cash : Obstacle::rejected);
           })
      .def("close",
           [](HeldExternal& external, py::handle on_bar, py::handle on_fill, py::handle context) {
             external.close();
             external.run.decide(on_bar, on_fill, context);
             return external.run.broker.ledger().account.equity();
           });
}

}  // namespace forestep::bindings
