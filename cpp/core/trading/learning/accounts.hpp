#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "core/stretches.hpp"
#include "core/trading/rules.hpp"

namespace forestep::learning {

// Independent accounts in one symbol's market, each told bar by bar to buy, sell or be flat. The
// orders are those of an array strategy's `Rules`, so a backtest of the same actions ends the same.
class Accounts {
 public:
  static constexpr int kActions = 3;  // buy, sell, flat
  static constexpr std::array<std::int8_t, kActions> kSides{1, -1, 0};

  struct Standing {
    std::int64_t bar;
    std::int8_t side;
    double equity;
  };

  Accounts(const trading::Market& market, std::int64_t count, trading::Sizing sizing, double size);
  Accounts(const Accounts&) = delete;

  const trading::Instrument& instrument() const { return *seats_[0].broker.books()[0].instrument; }
  std::int64_t size() const { return std::ssize(seats_); }
  // A fresh account. Its next step ignores the action, and ends at the close of `first_bar`.
  void reset(std::int64_t account, std::int64_t first_bar);
  // Takes a checked action, and says where the account stands once its next bar has closed.
  Standing step(std::int64_t account, std::int64_t action);

  // Checks an action for each account. Then calls `visit(account)` for each, perhaps on several
  // threads, in the order in which they are stepped fastest.
  template <class Visit>
  void for_each(std::span<const std::int64_t> actions, Visit visit) const {
    check(actions);
    in_stretches(size(), kStretch, 512, [&](std::int64_t first, std::int64_t stop) {
      std::int64_t order[kStretch];
      arrange(actions, first, stop, order);
      for (std::int64_t at = 0; at < stop - first; ++at) {
        if (at + 1 < stop - first) fetch(order[at + 1]);
        visit(order[at]);
      }
    });
  }

 private:
  struct Seat {
    trading::Broker broker;
    bool has_seen_a_bar = false;
  };

  static constexpr int kStretch = 128;

  void fetch(std::int64_t account) const;
  void check(std::span<const std::int64_t> actions) const;
  void arrange(std::span<const std::int64_t> actions, std::int64_t first, std::int64_t stop,
               std::int64_t* order) const;

  std::vector<std::uint8_t> always_;
  std::array<trading::Rules, kActions> rules_;
  std::vector<Seat> seats_;
};

}  // namespace forestep::learning
