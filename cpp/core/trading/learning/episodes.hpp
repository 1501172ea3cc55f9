#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/trading/learning/accounts.hpp"
#include "core/trading/learning/candle.hpp"
#include "core/windows/windows.hpp"

namespace forestep::learning {

// Accounts as an agent meets them: what it sees, what it earns, and when an episode is over.
class Episodes {
 public:
  // Each has a value, or a row, per account.
  struct Outcome {
    std::int64_t* bars;
    std::int8_t* sides;
    double* equity;
    float* observations;
    double* rewards;
    bool *terminated, *truncated;
  };

  // Without `candle`, the reward is the change in equity. It is divided by `reward_unit`.
  Episodes(Accounts& accounts, windows::Matrix<float> features, std::int64_t history,
           bool shows_side, std::optional<CandleRule> candle, double reward_unit);

  std::int64_t size() const { return accounts_.size(); }
  std::int64_t observed() const { return history_ * features_.columns + shows_side_; }
  // Where each account decides next, and what it holds.
  std::span<const std::int64_t> bars() const { return bars_; }
  std::span<const std::int8_t> sides() const { return sides_; }
  // The accounts that must be restarted before the next step.
  std::vector<std::int64_t> ended() const;

  // The account's next step takes no action, closes `first_bar` and earns nothing.
  void restart(std::int64_t account, std::int64_t first_bar, std::int64_t last_bar);
  void step(std::span<const std::int64_t> actions, const Outcome& out);
  // Closes the first bar of the restarted accounts, and leaves the others where they stand.
  void observe(const Outcome& out);

 private:
  enum class Stage : std::uint8_t { ended, starting, running };

  void step(std::int64_t account, std::int64_t action, const Outcome& out);
  void show(std::int64_t account, const Outcome& out) const;

  Accounts& accounts_;
  windows::Matrix<float> features_;
  std::int64_t history_;
  bool shows_side_;
  std::optional<CandleRule> candle_;
  double reward_unit_;
  std::vector<Stage> stages_;
  std::vector<std::int64_t> bars_, last_bars_;
  std::vector<std::int8_t> sides_;
  std::vector<double> equity_;
};

}  // namespace forestep::learning
