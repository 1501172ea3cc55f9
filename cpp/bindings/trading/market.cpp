#include <algorithm>

#include "bindings/trading/arrow.hpp"
#include "bindings/trading/keywords.hpp"
#include "bindings/trading/trading.hpp"
#include "core/trading/data/bar_flaws.hpp"

namespace forestep::bindings {

namespace {

using namespace trading;

constexpr std::pair<std::string_view, double Terms::*> kNumbers[] = {
    {"commission", &Terms::commission},
    {"fee_per_unit", &Terms::fee_per_unit},
    {"fee_flat", &Terms::fee_flat},
    {"fee_minimum", &Terms::fee_minimum},
    {"slippage", &Terms::slippage},
    {"slippage_points", &Terms::slippage_points},
    {"spread", &Terms::spread},
    {"volume_cap", &Terms::volume_cap},
    {"swap_long", &Terms::swap_long},
    {"swap_short", &Terms::swap_short},
    {"lot", &Terms::lot},
    {"tick", &Terms::tick},
    {"multiplier", &Terms::multiplier},
    {"leverage", &Terms::leverage},
    {"maintenance_margin", &Terms::maintenance_margin},
    {"contract_margin", &Terms::contract_margin},
    {"contract_maintenance", &Terms::contract_maintenance},
    {"delisting_haircut", &Terms::delisting_haircut}};

constexpr std::pair<std::string_view, const double* Instrument::*> kColumns[] = {
    {"open", &Instrument::open},
    {"high", &Instrument::high},
    {"low", &Instrument::low},
    {"close", &Instrument::close},
    {"volume", &Instrument::volume},
    {"seen_volume", &Instrument::seen_volume},
    {"scale", &Instrument::scale},
    {"offset", &Instrument::offset},
    {"spread", &Instrument::spread},
    {"dividend", &Instrument::dividend},
    {"split", &Instrument::split},
    {"real_shares", &Instrument::real_shares},
    {"roll_gap", &Instrument::roll_gap},
    {"open_rate", &Instrument::open_rate},
    {"close_rate", &Instrument::close_rate},
    {"borrow", &Instrument::borrow},
    {"funding_before", &Instrument::funding_before},
    {"funding_inside", &Instrument::funding_inside},
    {"member", &Instrument::member}};

constexpr std::pair<std::string_view, const Time * Instrument::*> kTimes[] = {
    {"time", &Instrument::time},
    {"local_time", &Instrument::local_time},
    {"start", &Instrument::start},
    {"end", &Instrument::end},
    {"session_close", &Instrument::session_close},
    {"finer_first", &Instrument::finer_first},
    {"finer_end", &Instrument::finer_end}};

Terms read_terms(const py::dict& fields) {
  Terms terms;
  for_each(fields, [&](std::string_view name, py::handle value) {
    if (PyFloat_CheckExact(value.ptr()) && PyFloat_AS_DOUBLE(value.ptr()) == 0) return;
    for (const auto& [known, number] : kNumbers) {
      // The spread may be the word "file", and then it comes as a column.
      if (name == known && !py::isinstance<py::str>(value))
        terms.*number = read_number(value, name.data());
    }
    if (name == "derivative") terms.derivative = value.cast<bool>();
    if (name == "is_own_rate") terms.is_own_rate = value.cast<bool>();
    if (name == "gaps") terms.refuses_gaps = value.cast<std::string_view>() == "refuse";
  });
  return terms;
}

// Microsecond times, or any other whole numbers of their size.
std::span<const Time> borrow_times(py::handle values, HeldMarket& market) {
  const bool is_array = py::isinstance<py::array>(values);
  auto array = is_array ? py::reinterpret_borrow<py::array>(values) : py::array();
  if (!is_array || !(array.flags() & py::array::c_style)) {
    array = py::array::ensure(values, py::array::c_style);
  }
  const char kind = array ? array.dtype().kind() : '?';
  if ((kind != 'M' && kind != 'i') || array.itemsize() != sizeof(Time)) fail("Those are no times.");
  market.arrays.push_back(array);
  return {static_cast<const Time*>(array.data()), static_cast<std::size_t>(array.size())};
}

Prices read_prices(const py::dict& fields, py::ssize_t count, HeldMarket& market) {
  const auto column = [&](const char* name) {
    return borrow<double>(fields[name], count, name, market.arrays);
  };
  return {column("open"), column("high"), column("low"), column("close")};
}

Instrument read_instrument(const py::dict& fields, HeldMarket& market) {
  Instrument bars;
  const auto count = static_cast<py::ssize_t>(py::len(fields["time"]));
  if (count > market.steps()) fail("The time steps must be the ends of the symbols' bars, merged.");
  bars.bars = static_cast<int>(count);
  py::ssize_t finer_bars = 0;
  for_each(fields, [&](std::string_view name, py::handle value) {
    for (const auto& [known, column] : kColumns) {
      if (name != known) continue;
      bars.*column = borrow<double>(value, count, name.data(), market.arrays);
      return;
    }
    for (const auto& [known, column] : kTimes) {
      if (name != known) continue;
      const auto times = borrow_times(value, market);
      if (std::ssize(times) != count) fail(name, " needs ", count, " values.");
      bars.*column = times.data();
      return;
    }
    if (name == "name") bars.name = value.cast<std::string>();
    if (name == "terms") bars.terms = read_terms(value.cast<py::dict>());
    if (name == "delisted_step") bars.delisted_step = value.cast<int>();
    if (name == "seen") bars.seen = read_prices(value.cast<py::dict>(), count, market);
    if (name == "finer") {
      finer_bars = static_cast<py::ssize_t>(py::len(value["close"]));
      bars.finer = read_prices(value.cast<py::dict>(), finer_bars, market);
    }
    if (name == "real_moves") {
      for (const py::handle bar : value) bars.real_moves.push_back(bar.cast<int>());
    }
  });
  // Only their order matters for the bars of one symbol.
  if (!bars.start && !bars.end) bars.start = bars.end = bars.time;
  const bool complete = bars.open && bars.high && bars.low && bars.close && bars.volume &&
                        bars.local_time && bars.start && bars.end &&
                        !bars.finer_first == !bars.finer_end && !bars.open_rate == !bars.close_rate;
  if (!complete) fail("A column of ", bars.name, " is missing.");
  for (int bar = 0; bars.finer_first && bar < bars.bars; ++bar) {
    if (bars.finer_first[bar] < 0 || bars.finer_end[bar] > finer_bars)
      fail("There is no such finer bar.");
  }
  if (!bars.seen.close) bars.seen = bars;
  if (!bars.seen_volume) bars.seen_volume = bars.volume;
  return bars;
}

std::shared_ptr<HeldMarket> make_market(const py::dict& fields) {
  auto market = std::make_shared<HeldMarket>();
  market->arrays.reserve(16);
  market->end = borrow_times(fields["end"], *market);
  if (std::ssize(market->end) >= kNoBar - 128) fail("There are too many time steps.");
  for_each(fields, [&](std::string_view name, py::handle value) {
    const auto per_step = [&] {
      return borrow<double>(value, market->steps(), name.data(), market->arrays);
    };
    if (name == "first_step") market->first_step = value.cast<int>();
    if (name == "cash") market->cash = read_number(value, "cash");
    if (name == "better_path") market->better_path = value.cast<bool>();
    if (name == "staggered") market->staggered = value.cast<bool>();
    if (name == "ongoing") market->ongoing = value.cast<bool>();
    if (name == "cash_interest") market->cash_interest = per_step();
    if (name == "loan_interest") market->loan_interest = per_step();
    if (name == "deposits") {
      for (const py::handle deposit : value) {
        const auto [step, amount] = deposit.cast<std::pair<int, double>>();
        market->deposits.push_back({step, amount});
      }
    }
    if (name == "instruments") {
      market->instruments.reserve(py::len(value));
      for (const py::handle one : value)
        market->instruments.push_back(read_instrument(one.cast<py::dict>(), *market));
    }
  });
  auto& instruments = market->instruments;
  if (market->first_step < 0 || market->first_step >= market->steps()) {
    fail("There is no time step ", market->first_step, ".");
  }
  if (instruments.empty()) fail("A market needs a symbol.");
  if (!market->cash_interest != !market->loan_interest) fail("Interest needs both of its rates.");
  if (instruments.size() == 1 && instruments[0].bars != market->steps()) {
    fail("The time steps of one symbol are its own bars.");
  }
  std::ranges::stable_sort(market->deposits, {}, &Deposit::step);
  market->has_funding = std::ranges::any_of(instruments, &Instrument::funding_inside);
  // A market that goes on is made anew for each bar, which must not cost a pass over all of them.
  if (market->ongoing) return market;
  for (Instrument& instrument : instruments) {
    instrument.survey(instrument.bars_ended_by(market->end[market->first_step] - 1));
  }
  market->above_zero = std::ranges::all_of(instruments, &Instrument::above_zero);
  return market;
}

Array<double> apparent_splits(const Array<double>& open, const Array<double>& close,
                              const Array<double>& volume) {
  if (open.size() != close.size() || open.size() != volume.size() || open.size() >= kNoBar) {
    fail("The columns differ in length.");
  }
  Instrument bars;
  bars.bars = static_cast<int>(open.size());
  bars.open = open.data();
  bars.close = close.data();
  bars.volume = volume.data();
  Array<double> ratios(open.size());
  for (int bar = 0; bar < open.size(); ++bar) ratios.mutable_data()[bar] = bars.apparent_split(bar);
  return ratios;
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
  module.def("arrow_table", arrow_table);
  module.def("apparent_splits", apparent_splits);
  module.def("bar_flaws", bar_flaws);
}

}  // namespace forestep::bindings
