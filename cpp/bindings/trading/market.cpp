#include <algorithm>
#include <limits>

#include "bindings/trading/keywords.hpp"
#include "bindings/trading/trading.hpp"
#include "core/trading/data/bar_flaws.hpp"

namespace forestep::bindings {

namespace {

using namespace trading;

Terms read_terms(py::handle terms) {
  const auto number = [terms](const char* name) { return terms[name].cast<double>(); };
  return {number("commission"),  number("fee_per_unit"), number("fee_flat"),
          number("fee_minimum"), number("slippage"),     number("slippage_points"),
          number("spread"),      number("volume_cap"),   number("borrow_rate"),
          number("swap_long"),   number("swap_short"),   number("lot"),
          number("multiplier"),  number("leverage"),     number("maintenance_margin")};
}

Instrument read_instrument(HeldMarket& market, const py::dict& fields) {
  const auto bars = static_cast<py::ssize_t>(py::len(fields["time"]));
  if (bars > market.steps()) fail("The time steps must be the symbols' own times, merged.");
  const auto column = [&](const char* name) {
    return borrow<double>(fields[name], bars, name, market.arrays);
  };
  const auto optional = [&](const char* name) {
    return fields.contains(name) ? column(name) : nullptr;
  };
  return {.name = fields["name"].cast<std::string>(),
          .bars = static_cast<int>(bars),
          .time = borrow<Time>(fields["time"], bars, "time", market.arrays),
          .local_time = borrow<Time>(fields["local_time"], bars, "local_time", market.arrays),
          .open = column("open"),
          .high = column("high"),
          .low = column("low"),
          .close = column("close"),
          .volume = column("volume"),
          .spread = optional("spread"),
          .dividend = optional("dividend"),
          .split = optional("split"),
          .terms = read_terms(fields["terms"])};
}

std::shared_ptr<HeldMarket> make_market(const Array<Time>& time, const py::list& instruments,
                                        int first_step, double cash, const py::list& deposits,
                                        bool better_path) {
  if (time.size() >= std::numeric_limits<int>::max() - 16) fail("There are too many time steps.");
  if (first_step < 0 || first_step >= time.size()) fail("There is no time step ", first_step, ".");
  if (instruments.empty()) fail("A market needs a symbol.");
  auto market = std::make_shared<HeldMarket>();
  market->arrays.push_back(time);
  market->time = view(time);
  market->first_step = first_step;
  market->cash = cash;
  market->better_path = better_path;
  for (const py::handle entry : instruments) {
    market->instruments.push_back(read_instrument(*market, entry.cast<py::dict>()));
  }
  if (instruments.size() == 1 && market->instruments[0].bars != market->steps()) {
    fail("The time steps of one symbol are its own bars.");
  }
  for (const py::handle deposit : deposits) {
    const auto [step, amount] = deposit.cast<std::pair<int, double>>();
    market->deposits.push_back({step, amount});
  }
  std::ranges::stable_sort(market->deposits, {}, &Deposit::step);
  return market;
}

py::tuple bar_flaws(const Array<std::int64_t>& time, const Array<double>& open,
                    const Array<double>& high, const Array<double>& low,
                    const Array<double>& close) {
  for (const auto* prices : {&open, &high, &low, &close}) {
    if (prices->size() != time.size()) fail("The columns differ in length.");
  }
  Array<std::uint8_t> flaws(time.size());
  const BarColumns bars{time.data(), open.data(),  high.data(),
                        low.data(),  close.data(), view(time).size()};
  return py::make_tuple(flaws, find_flaws(bars, flaws.mutable_data()));
}

}  // namespace

void bind_trading_market(py::module_& module) {
  py::class_<HeldMarket, std::shared_ptr<HeldMarket>>(module, "Market").def(py::init(&make_market));
  module.def("bar_flaws", bar_flaws);
}

}  // namespace forestep::bindings
