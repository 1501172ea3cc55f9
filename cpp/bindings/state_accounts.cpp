#include "bindings/state.hpp"
#include "bindings/trading.hpp"
#include "core/state/accounts.hpp"

namespace forestep::bindings {
namespace {

using state::Accounts;

void reset(Accounts& accounts, const Array<std::int64_t>& chosen, const Array<std::int64_t>& bars) {
  if (chosen.size() != bars.size()) fail("Each account needs one first bar.");
  for (py::ssize_t i = 0; i < chosen.size(); ++i) accounts.reset(chosen.data()[i], bars.data()[i]);
}

py::tuple step(Accounts& accounts, const Array<std::int64_t>& actions) {
  const std::int64_t count = accounts.size();
  if (actions.size() != count) fail(count, " action(s) are needed, not ", actions.size(), ".");
  Array<std::int64_t> bars(count);
  Array<std::int8_t> sides(count);
  Array<double> equity(count);
  accounts.step(view(actions), {bars.mutable_data(), sides.mutable_data(), equity.mutable_data()});
  return py::make_tuple(bars, sides, equity);
}

}  // namespace

void bind_accounts(py::module_& module) {
  py::class_<Accounts>(module, "Accounts")
      .def(py::init([](const HeldMarket& market, std::int64_t count, unsigned sizing, double size) {
             if (sizing >= std::size(trading::kSizings)) fail("There is no sizing ", sizing, ".");
             return std::make_unique<Accounts>(market, count, trading::Sizing(sizing), size);
           }),
           py::keep_alive<1, 2>())
      .def("reset", &reset)
      .def("step", &step);
}

}  // namespace forestep::bindings
