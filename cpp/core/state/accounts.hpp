#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "core/trading/rules.hpp"

namespace forestep::state {

// Independent accounts in one symbol's market, each told bar by bar to buy, sell or be flat. The
// orders are those of an array strategy's `Rules`, so a backtest of the same actions ends the same.
class Accounts {
 public:
  static constexpr int kActions = 3;  // buy, sell, flat
  static constexpr std::array<std::int8_t, kActions> kSides{1, -1, 0};

  struct Readings {
    std::int64_t* bars;
    std::int8_t* sides;
    double* equity;
  };

  Accounts(const trading::Market& market, std::int64_t count, trading::Sizing sizing, double size);
  Accounts(const Accounts&) = delete;

  const trading::Instrument& instrument() const { return *seats_[0].broker.books()[0].instrument; }
  std::int64_t size() const { return std::ssize(seats_); }
  // A fresh account. Its next step ignores the action, and ends at the close of `first_bar`.
  void reset(std::int64_t account, std::int64_t first_bar);
  // Takes an action for each account, and writes where each stands once its next bar has closed.
  // `then(first, stop)` follows each stretch of accounts, on the thread that stepped them.
  void step(std::span<const std::int64_t> actions, Readings out,
            const std::function<void(std::int64_t, std::int64_t)>& then = {});

 private:
  struct Seat {
    trading::Broker broker;
    bool has_seen_a_bar = false;
  };

  void step_stretch(std::span<const std::int64_t> actions, std::int64_t first, std::int64_t stop,
                    Readings out);

  std::vector<std::uint8_t> always_;
  std::array<trading::Rules, kActions> rules_;
  std::vector<Seat> seats_;
};

}  // namespace forestep::state
