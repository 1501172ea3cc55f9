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
  int next(int from, int bars);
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
  // An account that has run dry is refused its entry on bar after bar. This passes over those
  // before `end` quickly, right after `decide` in a market of one symbol.
  void skip_refusals(Broker& broker, int end) const;

  int wanted_side(int bar) const {
    return (enter.at(bar) && !exit.at(bar)) - (enter_short.at(bar) && !exit_short.at(bar));
  }
};

// Asks for a row of target weights; NaN leaves a symbol as it is.
void target_weights(Broker& broker, const double* weights);

}  // namespace forestep::trading
