#include "core/trading/learning/episodes.hpp"

#include <algorithm>
#include <cmath>

namespace forestep::learning {

Episodes::Episodes(Accounts& accounts, windows::Matrix<float> features, std::int64_t history,
                   bool shows_side, std::optional<CandleRule> candle, double reward_unit)
    : accounts_(accounts),
      features_(features),
      history_(history),
      shows_side_(shows_side),
      candle_(candle),
      reward_unit_(reward_unit),
      stages_(size(), Stage::ended),
      bars_(size()),
      last_bars_(size()),
      sides_(size()),
      equity_(size()) {}

std::vector<std::int64_t> Episodes::ended() const {
  std::vector<std::int64_t> found;
  for (std::int64_t account = 0; account < size(); ++account) {
    if (stages_[account] == Stage::ended) found.push_back(account);
  }
  return found;
}

void Episodes::restart(std::int64_t account, std::int64_t first_bar, std::int64_t last_bar) {
  if (last_bar >= accounts_.instrument().bars) fail("There is no bar ", last_bar, ".");
  accounts_.reset(account, first_bar);
  stages_[account] = Stage::starting;
  bars_[account] = first_bar;
  last_bars_[account] = last_bar;
  sides_[account] = 0;
}

void Episodes::step(std::span<const std::int64_t> actions, const Outcome& out) {
  if (std::ranges::count(stages_, Stage::ended))
    fail("No episode is running: call reset() before step().");
  accounts_.for_each(actions, [&](std::int64_t at) { step(at, actions[at], out); });
}

void Episodes::observe(const Outcome& out) {
  constexpr std::int64_t kFlat = 2;
  for (std::int64_t at = 0; at < size(); ++at) {
    if (stages_[at] == Stage::starting) {
      step(at, kFlat, out);
    } else if (bars_[at] < history_ - 1 || bars_[at] >= features_.rows) {
      fail("Account ", at, " has had no episode.");
    } else {
      show(at, out);
    }
  }
}

void Episodes::show(std::int64_t at, const Outcome& out) const {
  float* observation = out.observations + at * observed();
  observation = std::copy_n(features_.row(bars_[at] + 1 - history_), history_ * features_.columns,
                            observation);
  if (shows_side_) *observation = sides_[at];
  out.bars[at] = bars_[at];
  out.sides[at] = sides_[at];
  out.equity[at] = equity_[at];
}

void Episodes::step(std::int64_t at, std::int64_t action, const Outcome& out) {
  const bool starting = stages_[at] == Stage::starting;
  const std::int64_t decided = bars_[at], next = decided + !starting;
  if (next < history_ - 1 || next >= features_.rows) fail("Bar ", next, " has no state.");
  // The window is fetched while the broker works.
  const std::int64_t size = history_ * features_.columns;
  const float* window = features_.row(next + 1 - history_);
  for (std::int64_t value = 0; value < std::min<std::int64_t>(size, 256); value += 16)
    __builtin_prefetch(window + value);
  const Accounts::Standing now = accounts_.step(at, action);

  double reward = starting ? 0 : now.equity - equity_[at];
  if (candle_ && !starting) {
    const trading::Instrument& candles = accounts_.instrument();
    reward =
        candle_->reward(std::span(candles.open, candles.bars),
                        std::span(candles.close, candles.bars), decided, Accounts::kSides[action]);
  }
  out.rewards[at] = reward / reward_unit_;
  bars_[at] = now.bar;
  sides_[at] = now.side;
  equity_[at] = now.equity;
  show(at, out);
  out.terminated[at] = now.equity <= 0;
  out.truncated[at] = now.bar >= last_bars_[at];
  stages_[at] = out.terminated[at] || out.truncated[at] ? Stage::ended : Stage::running;
  if (!std::isfinite(reward)) fail("The reward is ", reward, " at bar ", decided, ".");
}

}  // namespace forestep::learning
