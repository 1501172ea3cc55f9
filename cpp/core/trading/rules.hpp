#pragma once

#include <cstdint>
#include <vector>

#include "core/trading/broker.hpp"

namespace forestep::trading {

// One number for all bars, or one for each.
struct Column {
  const double* values = nullptr;
  double constant = kNone;
  Level::Kind kind = Level::Kind::price;
  bool set = false;

  Level at(int bar) const { return {values ? values[bar] : constant, kind, set}; }
};

// A flag for each bar; null is never.
struct Signal {
  const std::uint8_t* flags = nullptr;
  int upcoming = -1;  // remembered, so that a rare signal is searched for once

  bool at(int bar) const { return flags && flags[bar]; }
  int next(int from, int bars) { return upcoming >= from ? upcoming : search(from, bars); }
  int search(int from, int bars);
};

// One symbol's array strategy.
struct Rules {
  Signal enter, exit, enter_short, exit_short;
  Sizing sizing = Sizing::weight;
  Column size, limit, stop, stop_loss, take_profit, trailing_stop;
  int max_bars = 0, entry_bars = 0;

  // Sends the orders that the bar just closed calls for.
  void decide(Broker& broker, const Book& book) const;
  // The first bar after the current one at which `decide` could do something.
  int next_decision(const Book& book);

  int wanted_side(int bar) const {
    return (enter.at(bar) && !exit.at(bar)) - (enter_short.at(bar) && !exit_short.at(bar));
  }
};

// What a strategy's arrays ask of a broker: rules for each symbol, or a row of weights a step.
struct Script {
  std::vector<Rules> rules;
  const double* weights = nullptr;  // NaN leaves a symbol as it is

  // Sends the orders that the step just closed calls for.
  void decide(Broker& broker) const;
  // Takes the steps before `end`, each followed by its decisions.
  void play(Broker& broker, int end);

 private:
  // The next step at which `decide` could do something, or `last` if that comes first.
  int next_decision(const Broker& broker, int last);
  void decide_those_due(Broker& broker);

  std::vector<int> due_;  // for each symbol without orders, the next bar that needs a decision
};

// Writes the equity of equal shares of the symbols, bought once and held. False where that means
// nothing, because a price is not above zero or a withdrawal cannot be paid.
bool buy_and_hold(const Market& market, std::span<double> equity);

}  // namespace forestep::trading
