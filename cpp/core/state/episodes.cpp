#include "core/state/episodes.hpp"

#include <algorithm>
#include <cmath>

namespace forestep::state {

Episodes::Episodes(Accounts& accounts, Matrix<float> features, std::int64_t history,
                   bool shows_side, std::optional<CandleRule> candle)
    : accounts_(accounts),
      features_(features),
      window_(history, 0),
      shows_side_(shows_side),
      candle_(candle),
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
  const auto then = [&](std::int64_t first, std::int64_t stop) {
    settle(actions, first, stop, out);
  };
  accounts_.step(actions, out, std::cref(then));
}

void Episodes::settle(std::span<const std::int64_t> actions, std::int64_t first, std::int64_t stop,
                      const Outcome& out) {
  const std::int64_t width = observed();
  gather(features_, std::span<const std::int64_t>(out.bars + first, out.bars + stop), window_,
         out.observations + first * width, shows_side_);
  const trading::Instrument& candles = accounts_.instrument();
  const std::span open(candles.open, candles.bars), close(candles.close, candles.bars);
  for (std::int64_t at = first; at < stop; ++at) {
    const bool starting = stages_[at] == Stage::starting;
    const std::int64_t decided = bars_[at];
    const double change = out.equity[at] - equity_[at];
    bars_[at] = out.bars[at];
    sides_[at] = out.sides[at];
    equity_[at] = out.equity[at];
    out.terminated[at] = equity_[at] <= 0;
    out.truncated[at] = bars_[at] >= last_bars_[at];
    stages_[at] = out.terminated[at] || out.truncated[at] ? Stage::ended : Stage::running;
    if (shows_side_) out.observations[(at + 1) * width - 1] = sides_[at];
    out.rewards[at] = starting ? 0
                      : candle_
                          ? candle_->reward(open, close, decided, Accounts::kSides[actions[at]])
                          : change;
    if (!std::isfinite(out.rewards[at]))
      fail("The reward is ", out.rewards[at], " at bar ", decided, ".");
  }
}

}  // namespace forestep::state
