#include <algorithm>
#include <limits>

#include "bindings/trading/trading.hpp"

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

template <class T>
const T* hold(HeldMarket& market, const py::dict& columns, const char* name, py::ssize_t bars,
              bool optional = false) {
  if (optional && !columns.contains(name)) return nullptr;
  const auto array = Array<T>::ensure(columns[name]);
  if (!array || array.ndim() != 1 || array.size() != bars) fail(name, " needs ", bars, " values.");
  market.arrays.push_back(array);
  return array.data();
}

Instrument read_instrument(HeldMarket& market, const py::tuple& entry) {
  const py::dict columns = entry[1];
  const auto bars = static_cast<py::ssize_t>(py::len(columns["time"]));
  if (bars > market.steps()) fail("The time steps must be the symbols' own times, merged.");
  const auto column = [&](const char* name, bool optional = false) {
    return hold<double>(market, columns, name, bars, optional);
  };
  return {entry[0].cast<std::string>(),
          static_cast<int>(bars),
          hold<Time>(market, columns, "time", bars),
          hold<Time>(market, columns, "local_time", bars),
          column("open"),
          column("high"),
          column("low"),
          column("close"),
          column("volume"),
          column("spread", true),
          column("dividend", true),
          column("split", true),
          read_terms(entry[2])};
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
    market->instruments.push_back(read_instrument(*market, entry.cast<py::tuple>()));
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

}  // namespace

void bind_trading_market(py::module_& module) {
  py::class_<HeldMarket, std::shared_ptr<HeldMarket>>(module, "Market").def(py::init(&make_market));
}

}  // namespace forestep::bindings
