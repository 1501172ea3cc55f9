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

// A flag for each bar from `first` on; null is never.
struct Signal {
  const std::uint8_t* flags = nullptr;
  int first = 0;
  int upcoming = -1;  // remembered, so that a rare signal is searched for once

  bool at(int bar) const { return flags && flags[bar - first]; }
  int next(int from, int bars) { return upcoming >= from ? upcoming : search(from, bars); }
  int search(int from, int bars);
};

// One symbol's array strategy.
struct Rules {
  Signal enter, exit, enter_short, exit_short, reduce;
  Sizing sizing = Sizing::weight;
  Column size, limit, stop, stop_loss, take_profit, trailing_stop, break_even;
  Column reduce_by{.constant = 0.5}, move_stop, move_target;
  std::vector<std::pair<Column, double>> targets;  // each with its fraction
  int max_bars = 0, entry_bars = 0;
  Time flat_by = kNever;
  bool invests_deposits = false;

  // Sends the orders that the bar just closed calls for.
  void decide(Broker& broker, const Book& book) const;
  // The first bar after the current one at which `decide` could do something, or else `bars`.
  int next_decision(const Book& book, int bars);

  // For one symbol: trades what the bar just closed calls for, and takes the step in which it
  // fills. False where there is nothing to trade, or where that takes `decide`. `entry` is room to
  // reuse.
  bool trade_at_once(Broker& broker, const Book& book, Request& entry) const;

  [[gnu::noinline]] void manage(Broker& broker, const Book& book) const;
  [[gnu::noinline]] void send_entry(Broker& broker, const Book& book, int side) const;
  void describe_entry(Request& entry, int bar, int side) const;
  bool leaves(int side, int bar) const {
    return wanted_side(bar) == -side || (side > 0 ? exit : exit_short).at(bar);
  }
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
  // The part of `decide` that sends orders for a deposit which the next step brings.
  [[gnu::noinline]] void invest(Broker& broker) const;

 private:
  // The next step at which `decide` could do something, or `last` if that comes first.
  int next_decision(const Broker& broker, int last);
  void play_alone(Broker& broker, int end);
  void decide_those_due(Broker& broker);

  // The next bar that needs a decision, for a symbol that has no orders and stays on this side.
  struct Due {
    int bar = 0, side = 0;
  };
  std::vector<Due> due_;
};

// Has a fresh broker buy equal shares of the symbols once, hold them, and add to them with each
// deposit. False where that means nothing, because a price is not above zero, a withdrawal cannot
// be paid, or a split may be missing.
bool buy_and_hold(Broker& broker);

}  // namespace forestep::trading
