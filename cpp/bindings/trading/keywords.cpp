#include "bindings/trading/keywords.hpp"

#include <algorithm>
#include <limits>
#include <optional>

namespace forestep::bindings {

using namespace trading;

namespace {

std::optional<Sizing> sizing_named(std::string_view name) {
  const auto found = std::ranges::find(kSizings, name);
  if (found == std::end(kSizings)) return std::nullopt;
  return static_cast<Sizing>(found - kSizings);
}

int read_bars(py::handle value, const char* name) {
  const double bars = read_number(value, name);
  if (!(bars >= 1) || bars != std::floor(bars)) {
    fail(name, " must be 1 or more bars, not ", bars, ".");
  }
  return static_cast<int>(std::min<double>(bars, std::numeric_limits<int>::max()));
}

// Python's Distance is a tuple (amount, is_fraction); anything else is the amount itself.
std::pair<py::object, Level::Kind> unwrap(py::handle value, std::string_view name) {
  if (!PyTuple_Check(value.ptr()) || py::len(value) != 2) {
    const auto kind = name.starts_with("trail") ? Level::Kind::points : Level::Kind::price;
    return {py::reinterpret_borrow<py::object>(value), kind};
  }
  const auto distance = py::reinterpret_borrow<py::tuple>(value);
  return {distance[0], py::bool_(distance[1]) ? Level::Kind::fraction : Level::Kind::points};
}

}  // namespace

double read_number(py::handle value, const char* name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number == -1 && PyErr_Occurred()) {
    PyErr_Clear();
    fail(name, " must be a number, not ", py::repr(value).cast<std::string>().substr(0, 80), ".");
  }
  return number;
}

Request read_request(const py::dict& keywords) {
  Request request;
  for_each(keywords, [&](std::string_view name, py::handle value) {
    const auto level_of = [&](py::handle given) -> Level {
      const auto [amount, kind] = unwrap(given, name);
      return {read_number(amount, name.data()), kind, true};
    };
    const auto level = [&] { return level_of(value); };
    const auto flag = [&]() -> bool {
      return py::bool_(py::reinterpret_borrow<py::object>(value));
    };
    if (const auto sizing = sizing_named(name)) {
      request.sizing = *sizing;
      request.size = read_number(value, name.data());
      ++request.sizes_given;
    }
    if (name == "limit") request.limit = level();
    if (name == "stop") request.stop = level();
    if (name == "trail") request.trail = level();
    if (name == "stop_loss") request.exits.stop_loss = level();
    if (name == "take_profit") request.exits.take_profit = level();
    if (name == "trailing_stop") request.exits.trailing_stop = level();
    if (name == "max_bars") request.exits.max_bars = read_bars(value, "max_bars");
    if (name == "break_even") request.exits.break_even = level();
    if (name == "flat_by") request.exits.flat_by = value.cast<Time>();
    if (name == "targets") {
      for (const py::handle pair : value) {
        request.exits.targets.push_back(
            {level_of(pair[py::int_(0)]), pair[py::int_(1)].cast<double>()});
      }
    }
    if (name == "on_close") request.on_close = flag();
    if (name == "reduce_only") request.reduce_only = flag();
    if (name == "tif") request.validity = static_cast<Validity>(value.cast<int>());
    if (name == "until") request.until = value.cast<Time>();
    if (name == "oco") request.oco = value.cast<int>();
  });
  return request;
}

Rules read_rules(const py::dict& keywords, int bars, std::vector<py::object>& arrays) {
  Rules rules;
  for_each(keywords, [&](std::string_view name, py::handle value) {
    const auto signal = [&]() -> Signal {
      return {
          reinterpret_cast<const std::uint8_t*>(borrow<bool>(value, bars, name.data(), arrays))};
    };
    const auto column_of = [&](py::handle given) -> Column {
      const auto [amount, kind] = unwrap(given, name);
      if (PyFloat_Check(amount.ptr())) return {nullptr, PyFloat_AsDouble(amount.ptr()), kind, true};
      return {borrow<double>(amount, bars, name.data(), arrays), kNone, kind, true};
    };
    const auto column = [&] { return column_of(value); };
    if (const auto sizing = sizing_named(name)) {
      rules.sizing = *sizing;
      rules.size = column();
    }
    if (name == "enter") rules.enter = signal();
    if (name == "exit") rules.exit = signal();
    if (name == "enter_short") rules.enter_short = signal();
    if (name == "exit_short") rules.exit_short = signal();
    if (name == "limit") rules.limit = column();
    if (name == "stop") rules.stop = column();
    if (name == "stop_loss") rules.stop_loss = column();
    if (name == "take_profit") rules.take_profit = column();
    if (name == "trailing_stop") rules.trailing_stop = column();
    if (name == "max_bars") rules.max_bars = read_bars(value, "max_bars");
    if (name == "break_even") rules.break_even = column();
    if (name == "reduce") rules.reduce = signal();
    if (name == "reduce_by") rules.reduce_by = column();
    if (name == "move_stop") rules.move_stop = column();
    if (name == "move_target") rules.move_target = column();
    if (name == "flat_by") rules.flat_by = value.cast<Time>();
    if (name == "invest_deposits") rules.invests_deposits = value.cast<bool>();
    if (name == "targets") {
      for (const py::handle pair : value) {
        rules.targets.emplace_back(column_of(pair[py::int_(0)]), pair[py::int_(1)].cast<double>());
      }
    }
    if (name == "entry_bars") rules.entry_bars = read_bars(value, "entry_bars");
  });
  return rules;
}

}  // namespace forestep::bindings
